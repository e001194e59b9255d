//! Claims due jobs, sends them and completes them.
//!
//! Each installation has one owner at a time, so every limit is plain state in that node's
//! [`DispatchState`]. The cost: one installation's jobs are never spread over several gateways.

mod attempt;
mod claimer;
mod claims;
mod completer;
mod completion;
mod queries;
mod response;
mod state;

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

pub use completion::{AttemptResult, PendingCompletion};
use parking_lot::Mutex;
pub use queries::list_queue_flows;
pub use state::{ShardStatus, ThrottledQueues};
use tokio::{runtime::Handle, sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::{
    claims::ClaimRegistry,
    completer::Completer,
    response::ResponseMemory,
    state::{Actions, DispatchState},
};
use super::{batch_writer::BatchWriter, context::NodeContext, enqueue::Admission};
use crate::{
    db::DbError,
    model::{AttemptObserver, ClaimToken, ClaimedJob, QueueId, QueueRef, Shard, Timestamp},
    net::client::Egress,
};

/// How long a stopping node tries to commit its last transitions. The rest count as interrupted.
const FINAL_WRITES_TIMEOUT: Duration = Duration::from_secs(5);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Dependencies {
    pub context: Arc<NodeContext>,
    pub admission: Arc<Admission>,
    pub egress: Egress,
    pub senders: Handle,
}

#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

pub struct Shared {
    pub context: Arc<NodeContext>,
    pub claims: ClaimRegistry,
    admission: Arc<Admission>,
    egress: Egress,
    senders: Handle,
    guarded: Mutex<Guarded>,
    completions: Arc<BatchWriter<PendingCompletion>>,
    response_memory: ResponseMemory,
    is_draining: AtomicBool,
    grace_period_over: CancellationToken,
    has_claimable_jobs: Notify,
    has_earlier_timer: Notify,
}

struct Guarded {
    state: DispatchState,
    catalog_version: Option<i64>,
    lease_until: Option<Instant>,
}

/// Capacity set aside for jobs that are about to be inserted as claimed.
#[must_use = "the capacity stays in use until the reservation is committed or cancelled"]
pub struct Reservation {
    pub claim: ClaimToken,
    /// How many of each queue's jobs have capacity, in the order requested.
    pub granted: Vec<(QueueRef, u32)>,
}

impl Deref for Dispatcher {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Dispatcher {
    /// Spawns its tasks into `tasks`. It starts no job until it has a lease and shards.
    pub fn start(
        dependencies: Dependencies,
        max_connections: u32,
        observer: AttemptObserver,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let Dependencies { context, admission, egress, senders } = dependencies;
        let state = DispatchState::new(max_connections);
        let dispatcher = Self(Arc::new(Shared {
            context,
            claims: ClaimRegistry::default(),
            admission,
            egress,
            senders,
            guarded: Mutex::new(Guarded { state, catalog_version: None, lease_until: None }),
            completions: BatchWriter::new(),
            response_memory: ResponseMemory::default(),
            is_draining: AtomicBool::new(false),
            grace_period_over: CancellationToken::new(),
            has_claimable_jobs: Notify::new(),
            has_earlier_timer: Notify::new(),
        }));
        tasks.spawn(claimer::run_claimer(dispatcher.clone()));
        tasks.spawn(claimer::run_timers(dispatcher.clone()));
        let completer = Completer { dispatcher: dispatcher.clone(), observer };
        dispatcher.completions.spawn(completer, &dispatcher.context.database, tasks);
        dispatcher
    }

    pub async fn drain(&self, grace_period: Duration) {
        self.is_draining.store(true, Ordering::Relaxed);
        self.update_state(|state, now| state.set_owned_shards(&[], &[], now));
        self.context.signals.renew_lease.notify_one();
        if tokio::time::timeout(grace_period, self.wait_until_idle()).await.is_err() {
            self.grace_period_over.cancel();
            if tokio::time::timeout(FINAL_WRITES_TIMEOUT, self.wait_until_idle()).await.is_err() {
                tracing::warn!("some outcomes could not be stored; their jobs will be retried");
            }
        }
    }

    async fn wait_until_idle(&self) {
        while !self.update_state(|state, _| state.is_idle()) {
            tokio::time::sleep(DRAIN_POLL_INTERVAL).await;
        }
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub fn is_serving(&self) -> bool {
        self.guarded.lock().lease_until.is_some_and(|until| until > Instant::now())
            && !self.is_draining()
    }

    pub fn extend_lease(&self, until: Instant) {
        self.guarded.lock().lease_until = Some(until);
    }

    pub fn list_owned_shards(&self) -> Vec<Shard> {
        self.update_state(|state, _| state.shards.list_owned())
    }

    pub fn owns(&self, queue: &QueueRef) -> bool {
        self.guarded.lock().state.shards.is_owned(queue.installation.shard)
    }

    /// Applies `update` to the state, then executes the actions that result.
    pub fn update_state<T>(&self, update: impl FnOnce(&mut DispatchState, Timestamp) -> T) -> T {
        let (result, actions) = self.compute_actions(update);
        self.execute_actions(actions);
        result
    }

    fn compute_actions<T>(
        &self,
        update: impl FnOnce(&mut DispatchState, Timestamp) -> T,
    ) -> (T, Actions) {
        let now = self.context.clock.now();
        let Guarded { state, catalog_version, lease_until } = &mut *self.guarded.lock();
        // Checked here, and not by a timer, so that a process that was frozen starts nothing when it resumes.
        if lease_until.take_if(|until| *until < Instant::now()).is_some() {
            state.set_owned_shards(&[], &[], now);
        }
        let version = self.context.catalog.version();
        if std::mem::replace(catalog_version, version) != version {
            let catalog = self.context.catalog.read();
            state.apply_configuration(|queue| catalog.get_queue(queue), now);
        }
        (update(state, now), state.take_actions())
    }

    fn execute_actions(&self, actions: Actions) {
        for start in actions.starts {
            self.senders.spawn(attempt::run_attempts(self.clone(), start));
        }
        for (queue, job) in actions.releases {
            self.completions.submit(PendingCompletion::release(queue, job));
        }
        if actions.should_claim {
            self.has_claimable_jobs.notify_one();
        }
        if actions.has_earlier_timer {
            self.has_earlier_timer.notify_one();
        }
    }

    /// Reports pending jobs. By queue id, so that the state always gets a queue's current settings.
    pub fn wake_queues(
        &self,
        state: &mut DispatchState,
        jobs: impl IntoIterator<Item = (QueueId, Timestamp)>,
        now: Timestamp,
    ) {
        let catalog = self.context.catalog.read();
        for (queue, run_at) in jobs {
            if let Some(queue) = catalog.get_queue(queue) {
                state.wake_queue(&queue, run_at, now);
            }
        }
    }

    pub fn reserve(&self, mut requested: Vec<(QueueRef, u32)>) -> Reservation {
        self.update_state(|state, now| {
            let catalog = self.context.catalog.read();
            for (queue, count) in &mut requested {
                *count = catalog
                    .get_queue(queue.id())
                    .map_or(0, |current| state.reserve(&current, *count, now));
            }
        });
        Reservation { claim: self.claims.open_claim(), granted: requested }
    }

    /// Sends the `claimed` jobs, frees the rest of the capacity, and wakes the queues of the `unclaimed` ones.
    pub fn commit_reservation(
        &self,
        reservation: Reservation,
        claimed: Vec<ClaimedJob>,
        unclaimed: impl IntoIterator<Item = (QueueId, Timestamp)>,
    ) {
        self.claims.set_job_count(reservation.claim, claimed.len());
        self.update_state(|state, now| {
            self.wake_queues(state, unclaimed, now);
            state.commit_reservation(&reservation.granted, claimed, now);
        });
    }

    /// Frees the capacity after a statement failed with `error`.
    pub fn cancel_reservation(&self, reservation: Reservation, error: &DbError) {
        self.commit_reservation(reservation, Vec::new(), []);
        if !error.is_rolled_back() {
            self.context.request_repair();
        }
    }

    /// Submits the transition of a job that no attempt of this node accounts for.
    pub fn submit_rescue(&self, completion: PendingCompletion) {
        self.update_state(|state, _| state.expect_completion(&completion.queue));
        self.completions.submit(completion);
    }
}
