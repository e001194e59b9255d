//! Reads of the tables `jobs` and `job_history`.
//!
//! A listing merges ordered index streams, so its cost follows the number of matching queues or
//! job types, not the number of jobs.

use std::time::Duration;

use sqlx::PgConnection;

use super::queue_filter::HistoryKeys;
use crate::{
    db::DbResult,
    model::{JobId, JobStatus, Position, QueueId, ShardGroup, Timestamp, Trigger},
};

#[derive(sqlx::FromRow)]
pub struct JobRow {
    pub id: JobId,
    pub queue_id: QueueId,
    pub status: JobStatus,
    pub trigger: Trigger,
    pub body: String,
    pub run_at: Timestamp,
    pub scheduled_at: Timestamp,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub attempts: i32,
    pub user_sub: Option<String>,
    pub scheduled_by: Option<String>,
    pub order_key: Option<String>,
    pub error_message: Option<String>,
    pub summary: Option<String>,
    pub result: Option<String>,
    /// The stored size of the body, the result, the summary and the error message.
    pub payload_bytes: i64,
}

#[derive(sqlx::FromRow)]
pub struct JobDetailRow {
    #[sqlx(flatten)]
    pub job: JobRow,
    /// `None` if it exceeds the query's `max_log_bytes`.
    pub attempt_log: Option<String>,
    pub attempt_log_bytes: i64,
}

/// Selects ended jobs by status, between two exclusive bounds.
pub struct HistoryFilter {
    pub statuses: Vec<JobStatus>,
    pub after: Timestamp,
    pub before: Position,
}

/// What a page can still take. It ends with the row that reaches either limit.
#[derive(Clone, Copy)]
pub struct PageLimits {
    pub row_count: i64,
    pub byte_count: i64,
    /// If set, bodies are truncated to this many characters and results are omitted.
    pub max_body_chars: Option<i32>,
}

impl PageLimits {
    /// Returns `None` if `rows` fill the page.
    pub fn subtract_rows(self, rows: &[JobRow]) -> Option<Self> {
        let row_count = self.row_count - rows.len() as i64;
        let byte_count = self.byte_count - rows.iter().map(|row| row.payload_bytes).sum::<i64>();
        (row_count > 0 && byte_count > 0).then_some(Self { row_count, byte_count, ..self })
    }
}

macro_rules! metadata_columns {
    () => {
        "id, queue_id, trigger, run_at, scheduled_at, created_at, user_sub, scheduled_by, order_key, error_message, summary"
    };
}

/// `octet_length` reads a value's header, and neither fetches nor decompresses the value.
macro_rules! shared_columns {
    () => {
        concat!(
            metadata_columns!(),
            ", body, result, attempt_log,
             (octet_length(body) + coalesce(octet_length(result), 0) + coalesce(octet_length(summary), 0)
              + coalesce(octet_length(error_message), 0))::bigint AS payload_bytes"
        )
    };
}

macro_rules! select_live {
    () => {
        concat!(
            "SELECT ", shared_columns!(), ", state::text::onegate.job_status AS status,
                    coalesce(claimed_at, started_at) AS started_at, NULL::timestamptz AS finished_at,
                    attempts + (state = 'running')::integer AS attempts FROM "
        )
    };
}

macro_rules! select_ended {
    () => {
        concat!(
            "SELECT ",
            shared_columns!(),
            ", status, started_at, finished_at, attempts FROM onegate.job_history "
        )
    };
}

macro_rules! select_row {
    () => {
        concat!(
            "SELECT ",
            metadata_columns!(),
            ", status, started_at, finished_at, attempts, payload_bytes, "
        )
    };
}

/// Applies [`PageLimits::byte_count`] (`$1`) and [`PageLimits::max_body_chars`] (`$2`) to `$rows`.
macro_rules! limit_payload {
    ($order:literal, $rows:expr) => {
        concat!(
            select_row!(),
            "CASE WHEN $2::integer IS NULL THEN body ELSE left(body, $2) END AS body,
                 CASE WHEN $2 IS NULL THEN result END AS result
             FROM (SELECT *, sum(payload_bytes) OVER (ORDER BY ",
            $order,
            " ROWS UNBOUNDED PRECEDING) AS total_bytes
                   FROM (",
            $rows,
            ") job) job
             WHERE total_bytes - payload_bytes < $1 ORDER BY ",
            $order
        )
    };
}

macro_rules! in_stream {
    ($key:literal) => {
        concat!(
            $key,
            " = stream_key AND status = stream_status AND finished_at > $6 AND finished_at <= $7
                AND (finished_at < $7 OR id < $8)"
        )
    };
}

/// The newest rows of the streams of `$key`. Only streams whose newest row is on the page are read further.
macro_rules! select_history_page {
    ($key:literal) => {
        limit_payload!("finished_at DESC, id DESC", concat!(
            "SELECT job.* FROM (
                 SELECT stream_key, stream_status FROM unnest($4::bigint[]) stream_key, unnest($5) stream_status,
                 LATERAL (SELECT finished_at FROM onegate.job_history WHERE ", in_stream!($key), "
                          ORDER BY finished_at DESC LIMIT 1) newest
                 ORDER BY newest.finished_at DESC FETCH FIRST $3 ROWS WITH TIES
             ) stream, LATERAL (", select_ended!(), "WHERE ", in_stream!($key), "
                                ORDER BY finished_at DESC FETCH FIRST $3 ROWS WITH TIES) job
             ORDER BY finished_at DESC, id DESC LIMIT $3"
        ))
    };
}

/// One statement, so that a job which is just ending or being replayed is found exactly once.
pub async fn find_job(
    connection: &mut PgConnection,
    id: JobId,
    max_log_bytes: i64,
) -> DbResult<Option<JobDetailRow>> {
    let query = concat!(
        select_row!(),
        "body, result, octet_length(attempt_log)::bigint AS attempt_log_bytes,
             CASE WHEN octet_length(attempt_log) <= $2 THEN attempt_log END AS attempt_log
         FROM (",
        select_live!(),
        "onegate.get_live_jobs($3, ARRAY[$1])
               UNION ALL ",
        select_ended!(),
        "WHERE id = $1 LIMIT 1) job"
    );
    let build_query =
        || sqlx::query_as(query).bind(id).bind(max_log_bytes).bind(ShardGroup::DEFAULT);
    match build_query().fetch_optional(&mut *connection).await? {
        // A plan is older than its snapshot, so it lacks a partition that was attached in between.
        None => Ok(build_query().fetch_optional(connection).await?),
        found => Ok(found),
    }
}

pub async fn find_queue_of_running_job(
    connection: &mut PgConnection,
    id: JobId,
) -> DbResult<Option<QueueId>> {
    let query = "SELECT queue_id FROM onegate.get_live_jobs($2, ARRAY[$1]) WHERE state = 'running'";
    Ok(sqlx::query_scalar(query)
        .bind(id)
        .bind(ShardGroup::DEFAULT)
        .fetch_optional(connection)
        .await?)
}

/// Soonest first. `is_running` selects running or other jobs; `None` selects both.
pub async fn list_live_jobs(
    connection: &mut PgConnection,
    queues: &[QueueId],
    is_running: Option<bool>,
    after: Position,
    limits: PageLimits,
) -> DbResult<Vec<JobRow>> {
    let query = limit_payload!(
        "run_at, id",
        concat!(select_live!(), "onegate.list_live_jobs($8, $4, $5, $6, $7, $3)")
    );
    let query = sqlx::query_as(query).bind(limits.byte_count).bind(limits.max_body_chars);
    let query = query.bind(limits.row_count).bind(queues).bind(is_running);
    Ok(query.bind(after.0).bind(after.1).bind(ShardGroup::DEFAULT).fetch_all(connection).await?)
}

/// Newest first.
pub async fn list_ended_jobs(
    connection: &mut PgConnection,
    keys: &HistoryKeys,
    filter: &HistoryFilter,
    limits: PageLimits,
) -> DbResult<Vec<JobRow>> {
    // Most pages fill from the last day, and then no older partition is planned or probed.
    let day_start = (filter.before.0 - Duration::from_hours(24)).max(filter.after);
    let last_day = (day_start, filter.before);
    let older_days = (filter.after, (day_start, JobId(uuid::Uuid::max())));
    let mut jobs = Vec::new();
    for (after, before) in [last_day, older_days] {
        let Some(limits) = limits.subtract_rows(&jobs).filter(|_| after < before.0) else {
            continue;
        };
        let bind_limits = |query: &'static str| {
            let query = sqlx::query_as(query).persistent(false).bind(limits.byte_count);
            query.bind(limits.max_body_chars).bind(limits.row_count)
        };
        let query = match keys {
            HistoryKeys::Queues(ids) => bind_limits(select_history_page!("queue_id")).bind(ids),
            HistoryKeys::JobTypes(ids) => bind_limits(select_history_page!("type_id")).bind(ids),
        };
        let query = query.bind(&filter.statuses).bind(after).bind(before.0).bind(before.1);
        jobs.extend(query.fetch_all(&mut *connection).await?);
    }
    Ok(jobs)
}

/// Reads only indexes.
pub async fn count_ended_jobs(
    connection: &mut PgConnection,
    keys: &HistoryKeys,
    filter: &HistoryFilter,
) -> DbResult<i64> {
    macro_rules! count_by {
        ($key:literal) => {
            sqlx::query_scalar(concat!(
                "SELECT count(*) FROM onegate.job_history WHERE ",
                $key,
                " = ANY ($1)
                 AND status = ANY ($2) AND finished_at > $3 AND finished_at < $4"
            ))
        };
    }
    let query = match keys {
        HistoryKeys::Queues(ids) => count_by!("queue_id").bind(ids),
        HistoryKeys::JobTypes(ids) => count_by!("type_id").bind(ids),
    };
    let query = query.persistent(false).bind(&filter.statuses).bind(filter.after);
    Ok(query.bind(filter.before.0).fetch_one(connection).await?)
}

/// Returns whether the job was in the history.
pub async fn delete_ended_job(connection: &mut PgConnection, id: JobId) -> DbResult<bool> {
    let query = sqlx::query("DELETE FROM onegate.job_history WHERE id = $1").bind(id);
    Ok(query.execute(connection).await?.rows_affected() > 0)
}
