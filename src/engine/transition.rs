//! Applying transitions; see `migrations/functions/apply_transitions.sql`.

use std::time::Duration;

use sqlx::{
    PgConnection, Postgres,
    postgres::{PgHasArrayType, PgTypeInfo, types::Oid},
};

use super::{
    enqueue::NewJob,
    state::{Transition, TransitionKind},
};
use crate::{
    db::{DbResult, DedicatedConnection},
    model::{
        ClaimToken, JobId, JobStatus, JobTypeId, NodeId, QueueId, QueueRef, RowHint, Shard,
        ShardGroup, Timestamp,
    },
};

/// The wire form of a [`Transition`]: the SQL type `onegate.transition`.
#[derive(sqlx::Encode)]
pub(super) struct TransitionRow<'a> {
    kind: TransitionKind,
    job_id: JobId,
    claim: ClaimToken,
    row_hint: Option<RowHint>,
    queue_id: QueueId,
    type_id: JobTypeId,
    shard: Shard,
    is_schedule: bool,
    run_at: Option<Timestamp>,
    failures: Option<i16>,
    interruptions: Option<i16>,
    attempt_log_line: Option<&'a String>,
    started_at: Option<Timestamp>,
    error_message: Option<&'a String>,
    summary: Option<&'a String>,
    result: Option<&'a String>,
    cooldown_until: Option<Timestamp>,
    follow_ups: Option<&'a Vec<NewJob>>,
    cancels: Option<&'a Vec<JobId>>,
}

impl sqlx::Type<Postgres> for RowHint {
    fn type_info() -> PgTypeInfo {
        const TID: Oid = Oid(27);
        PgTypeInfo::with_oid(TID)
    }
}

impl sqlx::Type<Postgres> for TransitionRow<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("onegate.transition")
    }
}

impl PgHasArrayType for TransitionRow<'_> {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::array_of("onegate.transition")
    }
}

impl<'a> TransitionRow<'a> {
    pub fn new(
        queue: &QueueRef,
        job: JobId,
        claim: ClaimToken,
        row_hint: Option<RowHint>,
        transition: &'a Transition,
    ) -> Self {
        let (attempt, effects) = (transition.attempt(), transition.effects());
        Self {
            kind: transition.kind(),
            job_id: job,
            claim,
            row_hint,
            queue_id: queue.id(),
            type_id: queue.type_id,
            shard: queue.installation.shard,
            is_schedule: queue.is_schedule(),
            run_at: transition.run_at(),
            failures: attempt.map(|attempt| attempt.counts.failures),
            interruptions: attempt.map(|attempt| attempt.counts.interruptions),
            attempt_log_line: attempt.map(|attempt| &attempt.log_line),
            started_at: attempt.map(|attempt| attempt.entry.started_at),
            error_message: attempt.and_then(|attempt| attempt.entry.error_message.as_ref()),
            summary: attempt.and_then(|attempt| attempt.summary.as_ref()),
            result: attempt.and_then(|attempt| attempt.result.as_ref()),
            cooldown_until: attempt.and_then(|attempt| attempt.cooldown_until),
            follow_ups: effects.map(|effects| &effects.follow_ups),
            cancels: effects.map(|effects| &effects.cancels),
        }
    }
}

/// Idempotent. Returns whether it wrote wake-ups.
pub(super) async fn complete_batch(
    connection: &mut DedicatedConnection,
    node: NodeId,
    lock_timeout: Duration,
    now: Timestamp,
    transitions: &[TransitionRow<'_>],
) -> DbResult<bool> {
    let query = sqlx::query_as("SELECT onegate.complete_batch($1, $2, $3, $4, $5)")
        .bind(ShardGroup::DEFAULT)
        .bind(node)
        .bind(lock_timeout.as_millis() as i32)
        .bind(now)
        .bind(transitions);
    connection.fetch_one(query).await.map(|(wrote_wakeups,)| wrote_wakeups)
}

/// Returns whether the job was pending. It waits for the row's lock, so the caller sets a `lock_timeout`.
pub async fn cancel_pending_job(
    connection: &mut PgConnection,
    id: JobId,
    now: Timestamp,
) -> DbResult<bool> {
    let query = "SELECT onegate.end_pending_jobs($1, ARRAY[$2], NULL, $3, NULL, $4) = 1";
    let query = sqlx::query_scalar(query).bind(ShardGroup::DEFAULT).bind(id);
    Ok(query.bind(TransitionKind::Cancel).bind(now).fetch_one(connection).await?)
}

/// What a statement does about a job whose row another transaction has locked.
#[derive(Clone, Copy, PartialEq)]
pub enum LockedRows {
    Wait,
    Skip,
}

/// Fails up to `limit` pending jobs of those of `queues` that are removed, and returns how many.
pub async fn fail_jobs_of_removed_queues(
    connection: &mut PgConnection,
    queues: &[QueueId],
    limit: i32,
    locked_rows: LockedRows,
    now: Timestamp,
) -> DbResult<i32> {
    let query =
        sqlx::query_scalar("SELECT onegate.fail_jobs_of_removed_queues($1, $2, $3, $4, $5)")
            .bind(ShardGroup::DEFAULT)
            .bind(queues)
            .bind(limit)
            .bind(locked_rows == LockedRows::Skip);
    Ok(query.bind(now).fetch_one(connection).await?)
}

/// Returns whether the job was failed or cancelled, and is now pending.
pub async fn replay_job(
    connection: &mut PgConnection,
    id: JobId,
    queue: QueueId,
    now: Timestamp,
) -> DbResult<bool> {
    let query = "SELECT onegate.replay_jobs($1, ARRAY[$2], $3, '{failed,cancelled}', '-infinity', 'infinity', $4) = 1";
    let query = sqlx::query_scalar(query).bind(ShardGroup::DEFAULT).bind(queue).bind(id);
    Ok(query.bind(now).fetch_one(connection).await?)
}

/// Replays the jobs of `queues` that ended with one of `statuses` in the interval, and returns how many.
pub async fn replay_jobs(
    connection: &mut PgConnection,
    queues: &[QueueId],
    statuses: &[JobStatus],
    after: Timestamp,
    before: Timestamp,
    now: Timestamp,
) -> DbResult<i64> {
    let query = sqlx::query_scalar("SELECT onegate.replay_jobs($1, $2, NULL, $3, $4, $5, $6)")
        .bind(ShardGroup::DEFAULT)
        .bind(queues)
        .bind(statuses);
    Ok(query.bind(after).bind(before).bind(now).fetch_one(connection).await?)
}
