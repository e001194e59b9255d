//! Stores the jobs of enqueue calls, through the batch writer.

mod admission;
mod queries;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub(super) use admission::{Admission, PendingPermit};
use foldhash::{HashMap, HashSet};
pub use queries::NewJob;
use tokio::{sync::oneshot, task::JoinSet};

use self::queries::{EnqueuedBatch, enqueue_batch};
use super::{
    batch_writer::{BatchFailure, BatchItem, BatchStatement, BatchWriter},
    dispatch::{Dispatcher, Reservation},
};
use crate::{
    db::{DbError, DedicatedConnection},
    fairness::{Permit, TenantKey},
    model::{Installation, JobId, QueueId, QueueRef, Timestamp},
    protocol::enqueue::{EnqueueError, EnqueueErrorKind},
    telemetry::metrics::METRICS,
};

/// A call that has not reached a statement by then is rejected, and is never stored.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a call is retried while another transaction locks one of its keys.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Accepted {
    pub id: JobId,
    /// No job was created: an idempotency or debounce key matched the job with this id.
    pub duplicate: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreJobsError {
    #[error(transparent)]
    Rejected(#[from] EnqueueError),
    #[error(transparent)]
    Database(#[from] DbError),
}

pub(super) struct EnqueueWriter {
    admission: Arc<Admission>,
    writer: Arc<BatchWriter<EnqueueCall>>,
}

/// One caller's jobs, which are stored all or none.
struct EnqueueCall {
    installation: Arc<Installation>,
    jobs: Vec<NewJob>,
    byte_count: usize,
    submitted_at: Instant,
    _permits: (Permit, PendingPermit),
    reply: oneshot::Sender<Result<Vec<Accepted>, StoreJobsError>>,
}

struct EnqueueStatement(Dispatcher);

fn reject_as_unavailable(cause: impl ToString) -> StoreJobsError {
    EnqueueErrorKind::DatabaseUnavailable.with_message(cause).into()
}

impl EnqueueWriter {
    pub fn start(
        dispatcher: Dispatcher,
        admission: Arc<Admission>,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let (writer, database) = (BatchWriter::new(), dispatcher.context.database.clone());
        writer.spawn(EnqueueStatement(dispatcher), &database, tasks);
        Self { admission, writer }
    }

    pub async fn write(
        &self,
        installation: Arc<Installation>,
        jobs: Vec<NewJob>,
        memory: Permit,
    ) -> Result<Vec<Accepted>, StoreJobsError> {
        self.admission.check_rate(&installation, jobs.len())?;
        let pending = self.admission.reserve_pending(&installation, jobs.len()).await?;
        let (reply, result) = oneshot::channel();
        self.writer.submit(EnqueueCall {
            installation,
            byte_count: jobs.iter().map(NewJob::byte_count).sum(),
            jobs,
            submitted_at: Instant::now(),
            _permits: (memory, pending),
            reply,
        });
        result.await.unwrap_or_else(|_| {
            let seconds = QUEUE_TIMEOUT.as_secs();
            Err(reject_as_unavailable(format!(
                "write queue timeout after {seconds} s; no job was stored"
            )))
        })
    }
}

impl BatchItem for EnqueueCall {
    fn tenant(&self) -> TenantKey {
        TenantKey::of(&self.installation)
    }

    fn row_count(&self) -> usize {
        self.jobs.len()
    }

    fn byte_count(&self) -> usize {
        self.byte_count
    }

    fn may_conflict(&self) -> bool {
        self.jobs.iter().any(NewJob::may_match_another)
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed() || self.submitted_at.elapsed() > QUEUE_TIMEOUT
    }
}

impl BatchStatement for EnqueueStatement {
    type Item = EnqueueCall;

    const TASK: &'static str = "enqueue";
    const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
    const RETRY_INTERVAL: Duration = Duration::from_millis(50);

    async fn execute(
        &self,
        connection: &mut DedicatedConnection,
        lock_timeout: Duration,
        mut batch: Vec<EnqueueCall>,
    ) -> Result<Duration, BatchFailure<EnqueueCall>> {
        let Self(dispatcher) = self;
        let (node, now) = (dispatcher.context.id, dispatcher.context.clock.now());
        let reservation = self.claim_on_insert(&mut batch, now);
        let jobs: Vec<_> = batch.iter().flat_map(|call| &call.jobs).collect();
        match enqueue_batch(connection, node, lock_timeout, reservation.claim, now, &jobs).await {
            Ok(stored) => self.dispatch_and_reply(batch, stored, reservation),
            Err(error) => {
                dispatcher.cancel_reservation(reservation, &error);
                if error.is_rolled_back() {
                    return Err(BatchFailure { batch, error });
                }
                // The statement may have committed, so it must not be repeated.
                tracing::debug!(%error, "cannot store jobs");
                let cause = "the database is unavailable; the jobs may or may not have been stored";
                batch
                    .into_iter()
                    .for_each(|call| _ = call.reply.send(Err(reject_as_unavailable(cause))));
            }
        }
        Ok(Duration::ZERO)
    }

    fn handle_failure(&self, call: EnqueueCall, error: DbError) -> Option<EnqueueCall> {
        let error = match error {
            DbError::Contended(_) if call.submitted_at.elapsed() < LOCK_TIMEOUT => {
                return Some(call);
            }
            DbError::Contended(_) => reject_as_unavailable(format!(
                "database lock timeout after {} s: another transaction locks a job or key of this call",
                LOCK_TIMEOUT.as_secs()
            )),
            error => error.into(),
        };
        _ = call.reply.send(Err(error));
        None
    }
}

impl EnqueueStatement {
    /// The fast path: marks as claimed the jobs that can be sent straight after the commit.
    fn claim_on_insert(&self, batch: &mut [EnqueueCall], now: Timestamp) -> Reservation {
        let mut requested: HashMap<QueueId, (QueueRef, u32)> = HashMap::default();
        for EnqueueCall { installation, jobs, .. } in &*batch {
            for job in jobs.iter().filter(|job| job.can_start_at(now)) {
                if let Some(queue) = installation.queue(job.queue_id) {
                    let create = || (QueueRef::new(installation, queue), 0);
                    requested.entry(queue.id).or_insert_with(create).1 += 1;
                }
            }
        }
        let reservation = self.0.reserve(requested.into_values().collect());
        let mut capacities: HashMap<QueueId, u32> =
            reservation.granted.iter().map(|(queue, count)| (queue.id(), *count)).collect();
        for job in batch.iter_mut().flat_map(|call| &mut call.jobs) {
            let capacity = capacities.get_mut(&job.queue_id);
            let capacity = capacity.filter(|capacity| **capacity > 0 && job.can_start_at(now));
            job.claimed = capacity.map(|capacity| *capacity -= 1).is_some();
        }
        reservation
    }

    fn dispatch_and_reply(
        &self,
        batch: Vec<EnqueueCall>,
        stored: EnqueuedBatch,
        reservation: Reservation,
    ) {
        let owned_shards: HashSet<_> = stored.owned.into_iter().collect();
        let mut stored_ids = stored.ids.into_iter().flatten();
        let mut claimed = Vec::new();
        let mut first_due: HashMap<QueueId, Timestamp> = HashMap::default();
        let mut replies = Vec::with_capacity(batch.len());
        for EnqueueCall { installation, jobs, reply, .. } in batch {
            let mut accepted = Vec::with_capacity(jobs.len());
            for job in jobs {
                let id = stored_ids.next().unwrap_or(job.id);
                accepted.push(Accepted { id, duplicate: id != job.id });
                if let Some(queue) = installation.queue(job.queue_id).filter(|_| id == job.id) {
                    METRICS.jobs.record_enqueue(&installation, queue);
                }
                if !owned_shards.contains(&job.shard) || job.starts_blocked() {
                    continue;
                }
                if !job.claimed {
                    let first = first_due.entry(job.queue_id).or_insert(job.run_at);
                    *first = job.run_at.min(*first);
                } else if id == job.id {
                    claimed.push(job.into_claimed(reservation.claim));
                }
            }
            replies.push((reply, accepted));
        }
        self.0.commit_reservation(reservation, claimed, first_due);
        if stored.wrote_wakeups {
            self.0.context.announce();
        }
        replies.into_iter().for_each(|(reply, accepted)| _ = reply.send(Ok(accepted)));
    }
}
