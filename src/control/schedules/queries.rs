//! The table `schedules`, and the history of schedules' runs.

use std::time::Duration;

use sqlx::{PgConnection, types::Json};

use crate::{
    db::DbResult,
    engine::schedules::Timing,
    model::{InstallationId, JobId, JobStatus, QueueId, ScheduleSpec, Timestamp},
};

/// Each day costs an index probe for each queue and status.
const RUN_HISTORY_WINDOW: Duration = Duration::from_hours(32 * 24);

/// What an admin has set on a schedule. Deploys do not change it.
#[derive(sqlx::FromRow)]
pub struct Overrides {
    pub enabled: bool,
    pub cron_override: Option<String>,
    pub time_zone_override: Option<String>,
}

/// The columns that are derived from a schedule's definition and overrides.
#[derive(PartialEq, sqlx::FromRow)]
pub struct Plan {
    #[sqlx(flatten)]
    pub timing: Timing,
    pub suspended: bool,
    pub timed_from: Timestamp,
    pub next_run_at: Option<Timestamp>,
}

/// A plan and its inputs.
#[derive(sqlx::FromRow)]
pub struct PlanRow {
    pub queue_id: QueueId,
    pub name: String,
    /// Whether its queue may send jobs. [`Plan::suspended`] must be the opposite.
    pub delivers: bool,
    pub own_spec: Option<Json<ScheduleSpec>>,
    #[sqlx(flatten)]
    pub overrides: Overrides,
    #[sqlx(flatten)]
    pub plan: Plan,
}

/// A schedule's queue that has no row in `schedules` yet.
#[derive(sqlx::FromRow)]
pub struct UnplannedSchedule {
    pub id: QueueId,
    pub name: String,
    pub delivers: bool,
    pub own_spec: Option<Json<ScheduleSpec>>,
}

#[derive(sqlx::FromRow)]
pub struct ScheduleRow {
    pub queue_id: QueueId,
    pub name: String,
    pub own_spec: Option<Json<ScheduleSpec>>,
    pub own_queue: Option<String>,
    pub body: String,
    #[sqlx(flatten)]
    pub overrides: Overrides,
    #[sqlx(flatten)]
    pub plan: Plan,
    pub running_job: Option<JobId>,
    pub cooldown_until: Option<Timestamp>,
    pub last_run_at: Option<Timestamp>,
    pub last_status: Option<JobStatus>,
    pub consecutive_failures: i32,
}

#[derive(Clone, sqlx::FromRow)]
pub struct RunRow {
    pub queue_id: QueueId,
    pub id: JobId,
    pub status: JobStatus,
    pub finished_at: Timestamp,
}

macro_rules! select_plans {
    () => {
        "SELECT queue_id, name, delivers, own_spec, enabled, cron_override, time_zone_override,
                cron, time_zone, runs_in_gap, catches_up, suspended, timed_from, next_run_at
         FROM onegate.schedules s JOIN onegate.named_queues q ON q.id = s.queue_id WHERE "
    };
}

/// In order of name. Omits removed schedules.
pub async fn list_schedules(
    connection: &mut PgConnection,
    queues: &[QueueId],
) -> DbResult<Vec<ScheduleRow>> {
    let query = "SELECT s.*, t.name, q.own_spec, q.own_queue
                 FROM onegate.schedules s JOIN onegate.tenant_queues q ON q.id = s.queue_id JOIN onegate.job_types t ON t.id = q.type_id
                 WHERE s.queue_id = ANY ($1) AND q.id = ANY ($1) AND q.removed_at IS NULL ORDER BY t.name";
    Ok(sqlx::query_as(query).persistent(false).bind(queues).fetch_all(connection).await?)
}

pub async fn count_body_bytes(connection: &mut PgConnection, queues: &[QueueId]) -> DbResult<i64> {
    let query = "SELECT coalesce(sum(octet_length(body)), 0) FROM onegate.schedules WHERE queue_id = ANY ($1)";
    Ok(sqlx::query_scalar(query).bind(queues).fetch_one(connection).await?)
}

/// Includes removed schedules.
pub async fn list_plans(
    connection: &mut PgConnection,
    installations: &[InstallationId],
) -> DbResult<Vec<PlanRow>> {
    let query = concat!(select_plans!(), "q.installation_id = ANY ($1)");
    Ok(sqlx::query_as(query).bind(installations).fetch_all(connection).await?)
}

/// None of these schedules fires until the transaction ends.
pub async fn lock_plans(
    connection: &mut PgConnection,
    queues: &[QueueId],
) -> DbResult<Vec<PlanRow>> {
    let query =
        concat!(select_plans!(), "s.queue_id = ANY ($1) ORDER BY s.queue_id FOR UPDATE OF s");
    Ok(sqlx::query_as(query).persistent(false).bind(queues).fetch_all(connection).await?)
}

pub async fn list_unplanned_schedules(
    connection: &mut PgConnection,
    installations: &[InstallationId],
) -> DbResult<Vec<UnplannedSchedule>> {
    let query = "SELECT id, name, delivers, own_spec FROM onegate.named_queues q
                 WHERE installation_id = ANY ($1) AND kind = 'schedule'
                   AND (SELECT true FROM onegate.schedules WHERE queue_id = q.id) IS NULL";
    Ok(sqlx::query_as(query).bind(installations).fetch_all(connection).await?)
}

pub async fn upsert_plans(
    connection: &mut PgConnection,
    plans: &[(QueueId, Plan)],
) -> DbResult<()> {
    fn collect_column<'a, T>(plans: &'a [(QueueId, Plan)], get: impl Fn(&'a Plan) -> T) -> Vec<T> {
        plans.iter().map(|(_, plan)| get(plan)).collect()
    }
    let query = "INSERT INTO onegate.schedules AS s
                     (shard_group, shard, queue_id, cron, time_zone, runs_in_gap, catches_up, suspended, timed_from, next_run_at)
                 SELECT i.shard_group, i.shard, plan.* FROM unnest($1, $2, $3, $4, $5, $6, $7, $8) plan (queue_id), LATERAL (
                     SELECT shard_group, shard FROM onegate.installations
                     WHERE id = (SELECT installation_id FROM onegate.tenant_queues WHERE id = plan.queue_id) LIMIT 1) i
                 ON CONFLICT (queue_id, shard_group) DO UPDATE
                 SET cron = excluded.cron, time_zone = excluded.time_zone, runs_in_gap = excluded.runs_in_gap,
                     catches_up = excluded.catches_up, suspended = excluded.suspended, timed_from = excluded.timed_from,
                     next_run_at = excluded.next_run_at, revision = s.revision + 1";
    sqlx::query(query)
        .persistent(false)
        .bind(Vec::from_iter(plans.iter().map(|(queue, _)| *queue)))
        .bind(collect_column(plans, |plan| &plan.timing.cron))
        .bind(collect_column(plans, |plan| &plan.timing.time_zone))
        .bind(collect_column(plans, |plan| plan.timing.runs_in_gap))
        .bind(collect_column(plans, |plan| plan.timing.catches_up))
        .bind(collect_column(plans, |plan| plan.suspended))
        .bind(collect_column(plans, |plan| plan.timed_from))
        .bind(collect_column(plans, |plan| plan.next_run_at))
        .execute(connection)
        .await?;
    Ok(())
}

/// Clears the overrides and the last outcome. The run counter and any cooldown are kept.
pub async fn reset_schedule(
    connection: &mut PgConnection,
    queue: QueueId,
    now: Timestamp,
) -> DbResult<()> {
    let query = "UPDATE onegate.schedules
                 SET enabled = true, cron_override = NULL, time_zone_override = NULL, timed_from = greatest(timed_from, $2),
                     last_run_at = NULL, last_status = NULL, consecutive_failures = 0
                 WHERE queue_id = $1";
    sqlx::query(query).bind(queue).bind(now).execute(connection).await?;
    Ok(())
}

/// A schedule that was disabled resumes from `now`, without catching up.
pub async fn update_overrides(
    connection: &mut PgConnection,
    queue: QueueId,
    overrides: &Overrides,
    now: Timestamp,
) -> DbResult<()> {
    let query = "UPDATE onegate.schedules
                 SET enabled = $2, cron_override = $3, time_zone_override = $4,
                     timed_from = CASE WHEN enabled THEN timed_from ELSE greatest(timed_from, $5) END
                 WHERE queue_id = $1";
    sqlx::query(query)
        .bind(queue)
        .bind(overrides.enabled)
        .bind(&overrides.cron_override)
        .bind(&overrides.time_zone_override)
        .bind(now)
        .execute(connection)
        .await?;
    Ok(())
}

pub async fn update_body(
    connection: &mut PgConnection,
    queue: QueueId,
    body: &str,
) -> DbResult<()> {
    let query =
        "UPDATE onegate.schedules SET body = $2, revision = revision + 1 WHERE queue_id = $1";
    sqlx::query(query).bind(queue).bind(body).execute(connection).await?;
    Ok(())
}

/// Stores the `version` of the time zone data, and returns whether it differs from the stored one.
pub async fn update_zone_data_version(
    connection: &mut PgConnection,
    version: &str,
) -> DbResult<bool> {
    let query = "UPDATE onegate.settings SET zone_data = $1 WHERE zone_data IS DISTINCT FROM $1";
    Ok(sqlx::query(query).bind(version).execute(connection).await?.rows_affected() > 0)
}

/// The last `limit` runs of each of `queues`, oldest first.
pub async fn list_recent_runs(
    connection: &mut PgConnection,
    queues: &[QueueId],
    limit: i64,
    now: Timestamp,
) -> DbResult<Vec<RunRow>> {
    let query = "SELECT run.* FROM unnest($1::bigint[]) queue, LATERAL (
                     SELECT ended.* FROM unnest($2) stream_status, LATERAL (
                         SELECT queue_id, id, status, finished_at FROM onegate.job_history
                         WHERE queue_id = queue AND status = stream_status AND finished_at > $4
                         ORDER BY finished_at DESC LIMIT $3) ended
                     ORDER BY finished_at DESC LIMIT $3) run
                 ORDER BY finished_at";
    let query = sqlx::query_as(query).persistent(false).bind(queues).bind(&JobStatus::ENDED[..]);
    Ok(query.bind(limit).bind(now - RUN_HISTORY_WINDOW).fetch_all(connection).await?)
}

/// Enabled schedules whose last run failed.
pub async fn list_failing_schedule_ids(connection: &mut PgConnection) -> DbResult<Vec<QueueId>> {
    let query = "SELECT ARRAY(SELECT queue_id FROM onegate.schedules WHERE consecutive_failures > 0 AND enabled)";
    Ok(sqlx::query_scalar(query).fetch_one(connection).await?)
}

pub async fn list_disabled_schedule_ids(connection: &mut PgConnection) -> DbResult<Vec<QueueId>> {
    let query = "SELECT ARRAY(SELECT queue_id FROM onegate.schedules WHERE NOT enabled)";
    Ok(sqlx::query_scalar(query).fetch_one(connection).await?)
}
