//! Finds running jobs that no attempt of this node accounts for. It reads `claims`, never the backlog.
//!
//! Rescue and handover are one mechanism. A live node's job in a shard of this node counts against
//! the limits until it ends, and a dead node's is interrupted. This node's own untracked job was
//! claimed by a statement whose reply was lost, so it was never sent and is released.

use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::queries::{self, RunningJob};
use crate::{
    db::{DbResult, DedicatedConnection},
    engine::{
        context::wait_for_signal,
        dispatch::{AttemptResult, Dispatcher, PendingCompletion, ShardStatus},
    },
    model::{ClaimToken, ClaimedJob, JobId, QueueRef},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// While other nodes run jobs in this node's shards, and after an error.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// While claims are being finished. Until a claim is deleted, a listing of running jobs looks its jobs up.
const BUSY_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// Dead rows under an old snapshot slow an inspection, so the interval is at least this multiple of it.
const INTERVAL_PER_DURATION: u32 = 20;
const MAX_INTERVAL: Duration = Duration::from_secs(2);

pub struct Rescuer {
    dispatcher: Dispatcher,
    connection: DedicatedConnection,
    /// Rescued jobs whose transition has not been committed yet.
    submitted: HashSet<(JobId, ClaimToken)>,
    had_foreign_attempts: bool,
}

impl Rescuer {
    pub fn new(dispatcher: Dispatcher) -> Self {
        let connection = dispatcher
            .context
            .database
            .dedicate_connection(STATEMENT_TIMEOUT)
            .with_metrics("rescue");
        Self { dispatcher, connection, submitted: HashSet::default(), had_foreign_attempts: false }
    }

    pub async fn run(mut self) {
        loop {
            let started_at = Instant::now();
            let interval = self.inspect_claims().await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot inspect claims");
                WATCH_INTERVAL
            });
            let interval =
                (started_at.elapsed() * INTERVAL_PER_DURATION).clamp(interval, MAX_INTERVAL);
            wait_for_signal(&self.dispatcher.context.signals.rescue, interval).await;
        }
    }

    /// Returns the interval until the next inspection.
    async fn inspect_claims(&mut self) -> DbResult<Duration> {
        let dispatcher = self.dispatcher.clone();
        let context = &dispatcher.context;
        let shards = dispatcher.update_state(|state, _| {
            state.shards.advance(ShardStatus::Acquired, ShardStatus::Rescuing);
            state.shards.list_owned()
        });
        let (tracked, finished) =
            (dispatcher.claims.list_tracked(), dispatcher.claims.take_finished());
        let mut jobs =
            queries::inspect_claims(&mut self.connection, context.id, &shards, &tracked, &finished)
                .await?;
        // A claim that was opened during the statement is tracked by now.
        jobs.retain(|job| !dispatcher.claims.is_tracked(job.claim));
        if jobs.iter().any(|job| context.catalog.read().get_queue(job.queue_id).is_none()) {
            context.catalog.refresh().await?;
        }

        let previously_submitted = std::mem::take(&mut self.submitted);
        let mut foreign_attempts = Vec::new();
        for job in jobs {
            let is_own = job.claimed_by == context.id;
            let queue = context.catalog.read().get_queue(job.queue_id);
            let Some(queue) = queue.filter(|queue| is_own || dispatcher.owns(queue)) else {
                continue;
            };
            let key = (job.id, job.claim);
            if is_own || !job.is_claimant_alive {
                self.submitted.insert(key);
                if !previously_submitted.contains(&key) {
                    self.rescue_job(job, queue.clone(), is_own);
                }
            }
            foreign_attempts.push(queue);
        }

        let has_foreign_attempts = !foreign_attempts.is_empty();
        let had_foreign_attempts =
            std::mem::replace(&mut self.had_foreign_attempts, has_foreign_attempts);
        let has_new_shards = dispatcher.update_state(|state, now| {
            if has_foreign_attempts || had_foreign_attempts {
                state.set_foreign_attempts(&foreign_attempts, now);
            }
            state.shards.advance(ShardStatus::Rescuing, ShardStatus::Rescued)
        });
        if has_new_shards {
            context.signals.reconcile.notify_one();
        }
        Ok(match (has_foreign_attempts, finished.is_empty()) {
            (true, _) => WATCH_INTERVAL,
            (false, false) => BUSY_INTERVAL,
            (false, true) => IDLE_INTERVAL,
        })
    }

    fn rescue_job(&self, job: RunningJob, queue: QueueRef, is_own: bool) {
        let (claimed_at, job) = (job.claimed_at, ClaimedJob::from(job));
        let completion = if is_own {
            PendingCompletion::release(queue, job)
        } else {
            let now = self.dispatcher.context.clock.now();
            let result = AttemptResult::interrupted();
            PendingCompletion::after_attempt(
                queue,
                job,
                result,
                claimed_at,
                now.since(claimed_at),
                now,
            )
        };
        self.dispatcher.submit_rescue(completion);
    }
}
