//! How one installation's slots are shared among its queues.

use std::cmp::Reverse;

use super::{
    Actions, Start,
    capacity::{Capacity, SlotPool, Usage},
    queue::QueueState,
};
use crate::{
    fairness::TenantKey,
    model::{Installation, QueueRef, Shard, Timestamp},
};

pub struct TenantState {
    pub key: TenantKey,
    pub shard: Shard,
    /// By priority, and among equals the one that has waited longest first.
    pub queues: Vec<QueueState>,
    pub timer: Option<Timestamp>,
    /// Transitions that have been submitted and not committed.
    pub uncommitted: u32,
    charged: Usage,
    grant_count: u64,
}

impl TenantState {
    pub fn new(installation: &Installation) -> Self {
        Self {
            key: TenantKey::of(installation),
            shard: installation.shard,
            queues: Vec::new(),
            timer: None,
            uncommitted: 0,
            charged: Usage::default(),
            grant_count: 0,
        }
    }

    /// The index of `queue` in [`Self::queues`], where it is inserted if new.
    pub fn ensure_queue(&mut self, queue: &QueueRef) -> usize {
        self.queues.iter().position(|state| state.queue.id() == queue.id()).unwrap_or_else(|| {
            let index =
                self.queues.partition_point(|state| state.priority() > queue.rules().flow.priority);
            self.queues.insert(index, QueueState::new(queue.clone()));
            index
        })
    }

    /// Brings what `capacity` charges this tenant up to date.
    pub fn charge_usage(&mut self, capacity: &mut Capacity) {
        let mut usage = Usage { uncommitted: self.uncommitted.into(), ..Usage::default() };
        for state in &self.queues {
            usage.slots[SlotPool::of(&state.queue) as usize] +=
                u64::from(state.count_connections());
            usage.body_bytes += state.count_body_bytes();
        }
        capacity.adjust(self.key, std::mem::replace(&mut self.charged, usage), usage);
    }

    /// Reserves up to `job_count` jobs in the queue at `index`, and returns how many. That queue
    /// moves behind those of equal priority at the next [`Self::sort_queues`].
    pub fn grant(&mut self, capacity: &mut Capacity, index: usize, job_count: u32) -> u32 {
        let state = &mut self.queues[index];
        let granted = job_count.min(capacity.get_allowance(self.key, SlotPool::of(&state.queue)));
        if granted > 0 {
            self.grant_count += 1;
            state.reserved += granted;
            state.last_grant = self.grant_count;
            self.charge_usage(capacity);
        }
        granted
    }

    pub fn sort_queues(&mut self) {
        self.queues.sort_by_key(|state| (Reverse(state.priority()), state.last_grant));
    }

    /// A schedule has a slot of its own, apart from the installation's concurrency.
    fn iter_without_schedules(&self) -> impl Iterator<Item = &QueueState> {
        self.queues.iter().filter(|state| !state.queue.is_schedule())
    }

    fn concurrency(&self) -> u32 {
        self.iter_without_schedules()
            .find(|state| !state.is_deleted)
            .map_or(0, |state| state.queue.installation.limits.concurrency.unsigned_abs())
    }

    /// How many jobs each queue may claim now, by its index. The queue at `arriving` counts as having due jobs.
    pub fn allot_claims(
        &self,
        arriving: Option<usize>,
        now: Timestamp,
    ) -> impl Iterator<Item = (usize, u32)> {
        let (prefetch, in_use) =
            self.iter_without_schedules().fold((0, 0), |(prefetch, in_use), state| {
                (
                    prefetch + state.get_prefetch(now),
                    in_use + state.count_own_jobs() + state.foreign,
                )
            });
        let mut remaining = (self.concurrency() + prefetch).saturating_sub(in_use);
        let mut min_priority = i32::MIN;
        let has_work = move |(index, state): &(usize, &QueueState)| {
            state.is_enabled()
                && (state.is_claiming || state.is_due(now) || arriving == Some(*index))
        };
        self.queues.iter().enumerate().filter(has_work).filter_map(move |(index, state)| {
            let must_wait =
                state.is_claiming || (arriving != Some(index) && state.has_enough_buffered(now));
            let mut job_count = if must_wait { 0 } else { state.count_claimable(now) };
            if !state.queue.is_schedule() {
                if state.priority() < min_priority {
                    return None;
                }
                if state.can_fill_installation() {
                    min_priority = state.priority();
                }
                job_count = job_count.min(remaining);
                remaining -= job_count;
            }
            (job_count > 0).then_some((index, job_count))
        })
    }

    /// Starts the buffered jobs that may start, and releases those that may not wait.
    pub fn process_buffered_jobs(
        &mut self,
        is_serving: bool,
        now: Timestamp,
        actions: &mut Actions,
    ) {
        let in_flight = self.iter_without_schedules().map(QueueState::count_in_flight).sum();
        let mut free_slots = self.concurrency().saturating_sub(in_flight);
        for state in &mut self.queues {
            let may_send = is_serving && state.is_enabled();
            let needs_slot = !state.queue.is_schedule();
            while may_send
                && (free_slots > 0 || !needs_slot)
                && let Some(job) = state.start_next_job(now)
            {
                free_slots -= u32::from(needs_slot);
                actions.starts.push(Start { queue: state.queue.clone(), job });
            }
            while let Some(job) = state.release_next_job(may_send, now) {
                self.uncommitted += 1;
                actions.releases.push((state.queue.clone(), job));
            }
        }
    }

    pub fn find_next_event(&self, now: Timestamp) -> Option<Timestamp> {
        self.queues
            .iter()
            .filter(|state| state.is_enabled())
            .filter_map(|state| state.find_next_event(now))
            .min()
    }
}
