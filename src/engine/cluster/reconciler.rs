//! Finds pending jobs that no wake-up reported: those of newly acquired shards, and those that a lost
//! reply or a rolled-back lock hid from a claim. Its cost follows the number of busy queues, not of jobs.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::queries::{self, QueueHead};
use crate::{
    db::{DbResult, DedicatedConnection, set_lock_timeout},
    engine::{
        adaptive_interval::AdaptiveInterval,
        context::wait_for_signal,
        dispatch::{Dispatcher, ShardStatus, list_queue_flows},
        purge::mark_orphaned_queues,
        transition::{LockedRows, fail_jobs_of_removed_queues},
    },
    fairness::TenantKey,
    model::{EnvironmentId, QueueId},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const ERROR_BACKOFF: Duration = Duration::from_millis(100);
const INTERVAL: AdaptiveInterval =
    AdaptiveInterval::new(200, Duration::from_secs(1), Duration::from_mins(1));
const FAILED_JOBS_PER_ROUND: i32 = 5000;

pub struct Reconciler {
    dispatcher: Dispatcher,
    connection: DedicatedConnection,
    interval: AdaptiveInterval,
}

impl Reconciler {
    pub fn new(dispatcher: Dispatcher) -> Self {
        let connection = dispatcher
            .context
            .database
            .dedicate_connection(STATEMENT_TIMEOUT)
            .with_metrics("reconcile");
        Self { dispatcher, connection, interval: INTERVAL }
    }

    pub async fn run(mut self) {
        loop {
            let interval = self.reconcile_queues().await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot reconcile the queues");
                ERROR_BACKOFF
            });
            wait_for_signal(&self.dispatcher.context.signals.reconcile, interval).await;
        }
    }

    /// Returns the interval until the next round.
    async fn reconcile_queues(&mut self) -> DbResult<Duration> {
        let Self { dispatcher, connection, interval } = self;
        let catalog = &dispatcher.context.catalog;
        dispatcher.update_state(|state, _| {
            state.shards.advance(ShardStatus::Rescued, ShardStatus::Reconciling)
        });
        let flows = list_queue_flows(connection, dispatcher.context.clock.now()).await?;
        let started_at = Instant::now();
        let heads = queries::list_queue_heads(connection).await?;
        let interval = interval.compute_next(started_at.elapsed());
        if heads.iter().any(|head| catalog.read().get_queue(head.queue_id).is_none()) {
            catalog.refresh().await?;
        }

        dispatcher.update_state(|state, now| {
            for flow in &flows {
                if let Some(queue) = catalog.read().get_queue(flow.queue_id) {
                    state.restore_flow(&queue, flow, now);
                }
            }
            let due = heads.iter().filter_map(|head| Some((head.queue_id, head.first_due?)));
            dispatcher.wake_queues(state, due, now);
            state.start_serving(now);
            state.evict_idle_queues(now);
        });
        Ok(if self.clear_dead_queues(&heads).await? { Duration::ZERO } else { interval })
    }

    /// Jobs can arrive in a queue after its removal, from a retry or from a gateway with a stale
    /// catalog. Returns whether more are left to fail.
    async fn clear_dead_queues(&self, heads: &[QueueHead]) -> DbResult<bool> {
        let context = &self.dispatcher.context;
        let mut unknown = Vec::new();
        let mut removed: HashMap<EnvironmentId, Vec<QueueId>> = HashMap::default();
        for head in heads {
            let queue = context.catalog.read().get_queue(head.queue_id);
            match queue {
                None => unknown.push(head.queue_id),
                Some(queue) if queue.removed && self.dispatcher.owns(&queue) => {
                    removed.entry(queue.installation.environment.id).or_default().push(queue.id());
                }
                Some(_) => {}
            }
        }
        if !unknown.is_empty() {
            let mut connection = context.database.acquire(TenantKey::GATEWAY).await?;
            mark_orphaned_queues(&mut connection, &unknown).await?;
            context.signals.purge.notify_one();
        }
        let mut has_more = false;
        for queues in removed.values() {
            // The cause may be this environment's lock, which must not affect the others.
            has_more |= self.fail_removed_jobs(queues).await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot fail the jobs of removed queues");
                false
            });
        }
        Ok(has_more)
    }

    /// Returns whether more are left.
    async fn fail_removed_jobs(&self, queues: &[QueueId]) -> DbResult<bool> {
        let context = &self.dispatcher.context;
        // A failed run updates its schedule's row, which cannot be skipped.
        let mut transaction = context.database.begin(TenantKey::GATEWAY).await?;
        set_lock_timeout(&mut transaction).await?;
        let (limit, now) = (FAILED_JOBS_PER_ROUND, context.clock.now());
        let failed_count =
            fail_jobs_of_removed_queues(&mut transaction, queues, limit, LockedRows::Skip, now)
                .await?;
        transaction.commit().await?;
        Ok(failed_count == limit)
    }
}
