//! Inserting jobs; see `migrations/functions/insert_jobs.sql`.

use std::time::Duration;

use sqlx::{
    PgConnection,
    postgres::{PgHasArrayType, PgTypeInfo},
};

use crate::{
    db::{DbResult, DedicatedConnection},
    model::{
        ClaimToken, ClaimedJob, InstallationId, JobId, JobOrigin, NodeId, QueueId, Shard,
        ShardGroup, Timestamp, Trigger,
    },
    protocol::enqueue::ValidatedJob,
};

#[derive(Debug, sqlx::Type)]
#[sqlx(type_name = "onegate.new_job", no_pg_array)]
pub struct NewJob {
    pub id: JobId,
    pub queue_id: QueueId,
    pub shard: Shard,
    pub claimed: bool,
    pub run_at: Timestamp,
    pub body: String,
    user_sub: Option<String>,
    scheduled_by: Option<String>,
    traceparent: Option<String>,
    idempotency_key: Option<String>,
    debounce_key: Option<String>,
    order_key: Option<String>,
}

/// The derived one builds this name anew for every transition, which shows in a profile of a drain.
impl PgHasArrayType for NewJob {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("onegate.new_job[]")
    }
}

impl NewJob {
    /// Roughly what a job takes in memory and in a statement, apart from its texts.
    pub const OVERHEAD_BYTES: usize = 256;

    pub fn new(id: JobId, job: ValidatedJob, origin: JobOrigin) -> Self {
        Self {
            id,
            queue_id: job.queue.id(),
            shard: job.queue.installation.shard,
            claimed: false,
            run_at: job.run_at,
            body: job.body,
            user_sub: origin.user_sub,
            scheduled_by: origin.scheduled_by,
            traceparent: origin.traceparent,
            idempotency_key: job.idempotency_key,
            debounce_key: job.debounce_key,
            order_key: job.order_key,
        }
    }

    /// Debounce and order keys are decided from rows, so such a job has to be claimed from its row.
    pub fn can_start_at(&self, now: Timestamp) -> bool {
        self.run_at <= now && self.debounce_key.is_none() && self.order_key.is_none()
    }

    pub fn byte_count(&self) -> usize {
        let Self {
            user_sub,
            scheduled_by,
            traceparent,
            idempotency_key,
            debounce_key,
            order_key,
            ..
        } = self;
        let texts = [user_sub, scheduled_by, traceparent, idempotency_key, debounce_key, order_key];
        self.body.len()
            + texts.into_iter().flatten().map(String::len).sum::<usize>()
            + Self::OVERHEAD_BYTES
    }

    pub fn may_match_another(&self) -> bool {
        self.idempotency_key.is_some() || self.debounce_key.is_some()
    }

    /// Whether the queue needs no wake-up for this job until its order key unblocks it.
    pub fn starts_blocked(&self) -> bool {
        self.order_key.is_some() && self.debounce_key.is_none()
    }

    pub fn into_claimed(self, claim: ClaimToken) -> ClaimedJob {
        let Self { id, queue_id, run_at, body, user_sub, scheduled_by, traceparent, .. } = self;
        ClaimedJob {
            id,
            queue_id,
            claim,
            run_at,
            scheduled_at: run_at,
            trigger: Trigger::Enqueue,
            run_id: None,
            row_hint: None,
            counts: Default::default(),
            origin: JobOrigin { user_sub, scheduled_by, traceparent },
            body,
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct EnqueuedBatch {
    /// Each job's id, which is another job's where a key matched. Unset if no job has such a key.
    pub ids: Option<Vec<JobId>>,
    /// A job is claimed only if its shard is among these.
    pub owned: Vec<Shard>,
    pub wrote_wakeups: bool,
}

pub async fn enqueue_batch(
    connection: &mut DedicatedConnection,
    node: NodeId,
    lock_timeout: Duration,
    claim: ClaimToken,
    now: Timestamp,
    jobs: &[&NewJob],
) -> DbResult<EnqueuedBatch> {
    let query = sqlx::query_as("SELECT * FROM onegate.enqueue_batch($1, $2, $3, $4, $5, $6)")
        .bind(ShardGroup::DEFAULT)
        .bind(node)
        .bind(lock_timeout.as_millis() as i32);
    connection.fetch_one(query.bind(claim).bind(now).bind(jobs)).await
}

pub async fn count_pending_jobs(
    connection: &mut PgConnection,
    installation: InstallationId,
    limit: i64,
) -> DbResult<i64> {
    let query = sqlx::query_scalar("SELECT onegate.count_pending_jobs($1, $2, $3)");
    Ok(query.bind(ShardGroup::DEFAULT).bind(installation).bind(limit).fetch_one(connection).await?)
}
