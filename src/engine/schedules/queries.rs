//! The statements that turn schedules into jobs.

use sqlx::PgConnection;

use crate::{
    cron::{CronError, Recurrence},
    db::{DbResult, DedicatedConnection},
    model::{
        CatchUp, ClaimToken, DstGap, EnvironmentId, JobId, JobTypeId, NodeId, QueueId, Shard,
        ShardGroup, Timestamp,
    },
};

/// What decides when a schedule runs.
#[derive(Clone, Default, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Timing {
    pub cron: String,
    pub time_zone: String,
    pub runs_in_gap: bool,
    pub catches_up: bool,
}

impl Timing {
    pub fn recurrence(&self) -> Result<Recurrence, CronError> {
        let dst_gap = if self.runs_in_gap { DstGap::Run } else { DstGap::Skip };
        Recurrence::new(&self.cron, &self.time_zone, dst_gap)
    }

    pub fn catch_up(&self) -> CatchUp {
        if self.catches_up { CatchUp::Once } else { CatchUp::Skip }
    }
}

#[derive(sqlx::FromRow)]
pub struct DueSchedule {
    pub queue_id: QueueId,
    pub revision: i64,
    #[sqlx(flatten)]
    pub timing: Timing,
    pub next_run_at: Timestamp,
    pub body: String,
}

#[derive(sqlx::Type)]
#[sqlx(type_name = "onegate.firing")]
pub struct Firing {
    pub queue_id: QueueId,
    pub type_id: JobTypeId,
    pub revision: i64,
    pub next_run_at: Option<Timestamp>,
    pub job_id: Option<JobId>,
    pub scheduled_at: Option<Timestamp>,
    pub claimed: bool,
    pub skipped_id: Option<JobId>,
    pub skipped_from: Option<Timestamp>,
    pub skipped_reason: Option<String>,
}

pub async fn list_due_schedules(
    connection: &mut DedicatedConnection,
    shards: &[Shard],
    now: Timestamp,
    limit: usize,
    skipped_environments: &[EnvironmentId],
) -> DbResult<Vec<DueSchedule>> {
    let query =
        "SELECT queue_id, revision, cron, time_zone, runs_in_gap, catches_up, next_run_at, body
                 FROM onegate.list_due_schedules($1, $2, $3, $4, $5)";
    let query = sqlx::query_as(query).bind(ShardGroup::DEFAULT).bind(shards).bind(now);
    connection.fetch_all(query.bind(limit as i32).bind(skipped_environments)).await
}

/// When the first schedule that is due by `until` may fire.
pub async fn find_next_fire_time(
    connection: &mut DedicatedConnection,
    shards: &[Shard],
    until: Timestamp,
) -> DbResult<Option<Timestamp>> {
    let query =
        sqlx::query_as("SELECT min(fire_at) FROM onegate.list_due_schedules($1, $2, $3, 1)");
    connection
        .fetch_one(query.bind(ShardGroup::DEFAULT).bind(shards).bind(until))
        .await
        .map(|(time,)| time)
}

/// Returns the schedules that it advanced, each with its run's number.
pub async fn fire_schedules_if_unchanged(
    connection: &mut DedicatedConnection,
    node: NodeId,
    claim: ClaimToken,
    now: Timestamp,
    firings: &[Firing],
) -> DbResult<Vec<(QueueId, i64)>> {
    let query =
        sqlx::query_as("SELECT * FROM onegate.fire_schedules_if_unchanged($1, $2, $3, $4, $5)");
    let query = query.bind(ShardGroup::DEFAULT).bind(node).bind(claim).bind(now).bind(firings);
    let (queue_ids, run_ids): (Vec<QueueId>, Vec<i64>) = connection.fetch_one(query).await?;
    Ok(queue_ids.into_iter().zip(run_ids).collect())
}

/// Inserts a manual run, unless one is in progress or the schedule is in its cooldown. Returns whether it did.
pub async fn run_schedule_if_idle(
    connection: &mut PgConnection,
    queue: QueueId,
    job: JobId,
    body: Option<&str>,
    scheduled_by: &str,
    now: Timestamp,
) -> DbResult<bool> {
    let query = sqlx::query_scalar("SELECT onegate.run_schedule_if_idle($1, $2, $3, $4, $5, $6)");
    let query = query.bind(ShardGroup::DEFAULT).bind(queue).bind(job).bind(body);
    Ok(query.bind(scheduled_by).bind(now).fetch_one(connection).await?)
}
