//! Counts of live jobs.

use foldhash::HashMap;

use super::{InstallationId, QueueId, Timestamp};

/// The live jobs of a queue or an installation.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    /// Whether due or not.
    pub pending: i64,
    pub running: i64,
    /// When the job that has waited longest was due. Unset if none is due.
    pub oldest_due: Option<Timestamp>,
}

impl Backlog {
    pub fn add(&mut self, other: Self) {
        self.pending += other.pending;
        self.running += other.running;
        self.oldest_due = self.oldest_due.into_iter().chain(other.oldest_due).min();
    }
}

/// The whole cluster's live table, as this node last counted it: a second ago if it is small, and
/// minutes ago if it is very large. Whatever has no live job is omitted.
#[derive(Default)]
pub struct BacklogSnapshot {
    /// Zero before the first count.
    pub sequence_number: u64,
    pub counted_at: Option<Timestamp>,
    pub installations: HashMap<InstallationId, Backlog>,
    pub queues: HashMap<QueueId, Backlog>,
    pub open_circuits: Vec<QueueId>,
}

impl BacklogSnapshot {
    pub fn get_installation(&self, id: InstallationId) -> Backlog {
        self.installations.get(&id).copied().unwrap_or_default()
    }
}
