//! What the engine's tasks on one node share.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    catalog::CatalogSync,
    clock::Clock,
    db::Database,
    model::{BacklogSnapshot, NodeId},
};

pub struct NodeContext {
    pub id: NodeId,
    pub clock: Clock,
    pub database: Database,
    pub catalog: Arc<CatalogSync>,
    pub backlog: Mutex<Arc<BacklogSnapshot>>,
    pub signals: Signals,
}

/// Each makes one background task run now instead of at its next interval.
#[derive(Default)]
pub struct Signals {
    pub poll: Notify,
    pub notify_other_nodes: Notify,
    pub renew_lease: Notify,
    pub rescue: Notify,
    pub reconcile: Notify,
    pub check_schedules: Notify,
    pub purge: Notify,
}

impl NodeContext {
    pub fn new(clock: Clock, database: Database, catalog: Arc<CatalogSync>) -> Self {
        let (backlog, signals) = Default::default();
        let id = NodeId(rand::random_range(1..i64::MAX));
        Self { id, clock, database, catalog, backlog, signals }
    }

    /// Makes every node poll. Call after committing wake-ups or a change of configuration.
    pub fn announce(&self) {
        self.signals.poll.notify_one();
        self.signals.notify_other_nodes.notify_one();
    }

    /// Call after a statement that may or may not have committed.
    pub fn request_repair(&self) {
        self.signals.rescue.notify_one();
        self.signals.reconcile.notify_one();
    }
}

/// Returns when `signal` is notified or `interval` has passed.
pub async fn wait_for_signal(signal: &Notify, interval: Duration) {
    _ = tokio::time::timeout(interval, signal.notified()).await;
}
