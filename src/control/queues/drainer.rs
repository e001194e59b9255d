//! Failing the pending jobs of removed queues: one batch under the configuration lock, the rest after it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::queries::has_jobs_to_fail;
use crate::{
    control::{
        ControlResult, Dependencies, configuration::ConfigChange,
        lock_retry::begin_with_lock_timeout,
    },
    db::{Database, DbResult},
    engine::{
        Engine,
        backlog::count_queue_depths,
        transition::{LockedRows, fail_jobs_of_removed_queues},
    },
    fairness::TenantKey,
    model::QueueId,
};

const BATCH_SIZE: i32 = 1000;
const LOCKED_ROWS_BACKOFF: Duration = Duration::from_millis(20);
/// Jobs that stay locked for this long are left to the reconciler.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct FirstBatch {
    pub failed_count: i64,
    /// Whether no pending job remains.
    pub is_complete: bool,
}

/// For `queues` that `change` has removed. It fails with a lock timeout if one of the jobs is locked.
pub(in crate::control) async fn fail_first_batch(
    change: &mut ConfigChange,
    queues: &[QueueId],
) -> ControlResult<FirstBatch> {
    let ConfigChange { transaction, now, .. } = change;
    let failed_count = if queues.is_empty() {
        0
    } else {
        fail_jobs_of_removed_queues(transaction, queues, BATCH_SIZE, LockedRows::Wait, *now).await?
    };
    Ok(FirstBatch { failed_count: failed_count.into(), is_complete: failed_count < BATCH_SIZE })
}

pub struct QueueDrainer {
    database: Database,
    engine: Arc<Engine>,
}

impl QueueDrainer {
    pub fn new(Dependencies { database, engine, .. }: &Dependencies) -> Self {
        Self { database: database.clone(), engine: engine.clone() }
    }

    pub async fn count_pending_jobs(&self, tenant: TenantKey, queues: &[QueueId]) -> DbResult<i64> {
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        Ok(count_queue_depths(&mut snapshot, queues).await?.iter().map(|depth| depth.pending).sum())
    }

    /// Call after the commit. It cannot fail the request: the engine's reconciler finishes the work.
    pub async fn fail_remaining_jobs(&self, tenant: TenantKey, queues: &[QueueId]) {
        if !queues.is_empty()
            && let Err(error) = self.drain_queues(tenant, queues).await
        {
            tracing::debug!(%error, "cannot fail the jobs of removed queues");
        }
    }

    async fn drain_queues(&self, tenant: TenantKey, queues: &[QueueId]) -> DbResult<()> {
        let mut last_progress_at = Instant::now();
        while last_progress_at.elapsed() < STALL_TIMEOUT {
            if self.fail_batch(tenant, queues).await? > 0 {
                last_progress_at = Instant::now();
                continue;
            }
            // The next jobs may only be locked, by the reconciler or by an app.
            if !has_jobs_to_fail(&mut *self.database.begin_snapshot(tenant).await?, queues).await? {
                break;
            }
            tokio::time::sleep(LOCKED_ROWS_BACKOFF).await;
        }
        Ok(())
    }

    async fn fail_batch(&self, tenant: TenantKey, queues: &[QueueId]) -> DbResult<i32> {
        let mut transaction = begin_with_lock_timeout(&self.database, tenant).await?;
        let now = self.engine.clock.now();
        let failed_count = fail_jobs_of_removed_queues(
            &mut transaction,
            queues,
            BATCH_SIZE,
            LockedRows::Skip,
            now,
        )
        .await?;
        transaction.commit().await?;
        Ok(failed_count)
    }
}
