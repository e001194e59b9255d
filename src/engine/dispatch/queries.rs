//! The statements for claiming jobs and for flow control.

use std::time::Duration;

use sqlx::{
    FromRow, Row,
    postgres::{PgRow, types::PgInterval},
};

use super::state::ClaimRequest;
use crate::{
    db::{DbResult, DedicatedConnection},
    model::{
        AttemptCounts, ClaimToken, ClaimedJob, JobId, JobOrigin, NodeId, QueueId, Shard,
        ShardGroup, Timestamp,
    },
};

#[derive(sqlx::Type)]
#[sqlx(type_name = "onegate.claim_request")]
struct ClaimRequestRow {
    queue_id: QueueId,
    shard: Shard,
    is_schedule: bool,
    job_count: i32,
    from_run_at: Timestamp,
    from_id: JobId,
    min_interval: Option<PgInterval>,
}

impl From<&ClaimRequest> for ClaimRequestRow {
    fn from(ClaimRequest { queue, job_count, from }: &ClaimRequest) -> Self {
        let to_whole_micros = |interval: Duration| PgInterval {
            microseconds: interval.as_micros() as i64,
            ..PgInterval::default()
        };
        Self {
            queue_id: queue.id(),
            shard: queue.installation.shard,
            is_schedule: queue.is_schedule(),
            job_count: *job_count as i32,
            from_run_at: from.0,
            from_id: from.1,
            min_interval: queue
                .rules()
                .flow
                .rate_limit
                .map(|limit| to_whole_micros(limit.min_interval())),
        }
    }
}

#[derive(Default)]
pub struct ClaimResult {
    /// By queue, and in each queue's order.
    pub jobs: Vec<ClaimedJob>,
    /// For queues that had fewer due jobs than requested: when the next is due.
    pub next_due: Vec<(QueueId, Timestamp)>,
}

impl ClaimResult {
    /// Columns are read by index: looking each up by name shows in a profile of a drain.
    fn add_row(&mut self, row: &PgRow, claim: ClaimToken) -> sqlx::Result<()> {
        let (queue_id, run_at) = (row.try_get(0)?, row.try_get(1)?);
        let Some(id) = row.try_get(2)? else {
            self.next_due.push((queue_id, run_at));
            return Ok(());
        };
        self.jobs.push(ClaimedJob {
            id,
            queue_id,
            claim,
            run_at,
            body: row.try_get(3)?,
            scheduled_at: row.try_get(4)?,
            trigger: row.try_get_unchecked(5)?,
            counts: AttemptCounts {
                attempts: row.try_get(6)?,
                failures: row.try_get(7)?,
                interruptions: row.try_get(8)?,
            },
            origin: JobOrigin {
                user_sub: row.try_get(9)?,
                scheduled_by: row.try_get(10)?,
                traceparent: row.try_get(11)?,
            },
            run_id: row.try_get(12)?,
            row_hint: row.try_get_unchecked(13)?,
        });
        Ok(())
    }
}

pub async fn claim_jobs(
    connection: &mut DedicatedConnection,
    node: NodeId,
    claim: ClaimToken,
    now: Timestamp,
    requests: &[ClaimRequest],
) -> DbResult<ClaimResult> {
    let requests: Vec<ClaimRequestRow> = requests.iter().map(Into::into).collect();
    let query = sqlx::query("SELECT * FROM onegate.claim_jobs($1, $2, $3, $4, $5)")
        .bind(ShardGroup::DEFAULT);
    let mut result = ClaimResult::default();
    for row in connection.fetch_rows(query.bind(node).bind(claim).bind(now).bind(requests)).await? {
        result.add_row(&row, claim)?;
    }
    result.jobs.sort_unstable_by_key(|job| (job.queue_id, job.run_at, job.id));
    Ok(result)
}

/// A queue's flow control, as it is stored for the next owner.
#[derive(FromRow)]
pub struct QueueFlow {
    pub queue_id: QueueId,
    pub next_start_at: Option<Timestamp>,
    pub is_circuit_open: bool,
}

/// The queues that a rate limit or an open circuit throttles.
pub async fn list_queue_flows(
    connection: &mut DedicatedConnection,
    now: Timestamp,
) -> DbResult<Vec<QueueFlow>> {
    let query = "SELECT queue_id, next_start_at, circuit_open_since IS NOT NULL AS is_circuit_open FROM onegate.queue_flow
                 WHERE shard_group = $1 AND (next_start_at > $2 OR circuit_open_since IS NOT NULL)";
    connection.fetch_all(sqlx::query_as(query).bind(ShardGroup::DEFAULT).bind(now)).await
}

/// Opens the circuit because of `cause`, which raises an alert, or closes it if there is none.
pub async fn set_circuit_state(
    connection: &mut DedicatedConnection,
    queue: QueueId,
    cause: Option<&str>,
    now: Timestamp,
) -> DbResult<()> {
    let query =
        sqlx::query("SELECT onegate.set_circuit_state($1, $2, $3, $4)").bind(ShardGroup::DEFAULT);
    connection.execute(query.bind(queue).bind(cause).bind(now)).await
}
