//! Stores, claims, sends and completes jobs. It knows nothing of the API, the dashboard or the CLI.
//!
//! `docs/architecture.md` has the state diagram, the background tasks and the invariants.

mod adaptive_interval;
pub mod backlog;
mod batch_writer;
pub mod cluster;
mod context;
mod dispatch;
pub mod enqueue;
pub mod purge;
mod retry_policy;
pub mod schedules;
mod state;
pub mod transition;

use std::{sync::Arc, time::Duration};

pub use dispatch::ThrottledQueues;
use tokio::{runtime::Handle, task::JoinSet};

use self::{
    backlog::BacklogCounter,
    context::NodeContext,
    dispatch::Dispatcher,
    enqueue::{Accepted, Admission, EnqueueWriter, NewJob, StoreJobsError},
};
use crate::{
    catalog::CatalogSync,
    clock::Clock,
    db::{Database, DbResult},
    fairness::Permit,
    model::{AttemptObserver, BacklogSnapshot, Installation, Shard},
    net::client::Egress,
};

pub struct EngineConfig {
    /// Shown in the list of gateways.
    pub node_name: String,
    pub lease_duration: Duration,
    /// How many connections to apps may be open at once.
    pub max_connections: u32,
}

pub struct Dependencies {
    pub clock: Clock,
    pub database: Database,
    pub catalog: Arc<CatalogSync>,
    pub egress: Egress,
    /// The runtime on which attempts run.
    pub senders: Handle,
    pub observer: AttemptObserver,
}

/// The engine's interface to the layers above it.
pub struct Engine {
    pub clock: Clock,
    context: Arc<NodeContext>,
    dispatcher: Dispatcher,
    enqueue_writer: EnqueueWriter,
}

impl Engine {
    /// Joins the cluster, and spawns the background tasks into `tasks`.
    pub async fn start(
        config: EngineConfig,
        dependencies: Dependencies,
        tasks: &mut JoinSet<()>,
    ) -> DbResult<Self> {
        let Dependencies { clock, database, catalog, egress, senders, observer } = dependencies;
        let context = Arc::new(NodeContext::new(clock.clone(), database, catalog));
        let admission = Arc::new(Admission::new(context.clone()));
        let dependencies = dispatch::Dependencies {
            context: context.clone(),
            admission: admission.clone(),
            egress,
            senders,
        };
        let dispatcher = Dispatcher::start(dependencies, config.max_connections, observer, tasks);
        cluster::join(&dispatcher, config.node_name, config.lease_duration, tasks).await?;
        tasks.spawn(BacklogCounter::new(context.clone()).run());
        tasks.spawn(purge::run_purger(context.clone()));
        let enqueue_writer = EnqueueWriter::start(dispatcher.clone(), admission, tasks);
        Ok(Self { clock, context, dispatcher, enqueue_writer })
    }

    /// Call once the schedules' next times follow this program's time zone rules.
    pub fn start_scheduler(&self, tasks: &mut JoinSet<()>) {
        tasks.spawn(schedules::Scheduler::new(self.dispatcher.clone()).run());
    }

    /// Stores all of `jobs` or none, and returns after the commit. `memory` is held until then.
    pub async fn enqueue(
        &self,
        installation: Arc<Installation>,
        jobs: Vec<NewJob>,
        memory: Permit,
    ) -> Result<Vec<Accepted>, StoreJobsError> {
        self.enqueue_writer.write(installation, jobs, memory).await
    }

    /// Call after committing wake-ups or a change of configuration.
    pub fn announce(&self) {
        self.context.announce();
    }

    pub fn notify_other_nodes(&self) {
        self.context.signals.notify_other_nodes.notify_one();
    }

    /// Call when a schedule may be due earlier than the scheduler expects.
    pub fn wake_scheduler(&self) {
        self.context.signals.check_schedules.notify_one();
    }

    pub fn list_owned_shards(&self) -> Vec<Shard> {
        self.dispatcher.list_owned_shards()
    }

    pub fn list_throttled_queues(&self) -> ThrottledQueues {
        self.dispatcher.update_state(|state, now| state.list_throttled_queues(now))
    }

    pub fn get_backlog(&self) -> Arc<BacklogSnapshot> {
        self.context.backlog.lock().clone()
    }

    /// Whether this node holds a lease and is not shutting down.
    pub fn is_serving(&self) -> bool {
        self.dispatcher.is_serving()
    }

    /// Hands the shards over at once, and gives attempts in flight `grace_period` to end.
    pub async fn drain(&self, grace_period: Duration) {
        self.dispatcher.drain(grace_period).await;
    }

    /// Call once the tasks have stopped. Without it, the other nodes wait for this one's lease to expire.
    pub async fn leave_cluster(&self) -> DbResult<()> {
        cluster::leave(&self.context).await
    }
}
