//! Decides what to claim and what to start. It does no I/O: it is told what happened, and when,
//! and returns [`Actions`].
//!
//! Claims go round robin over environments, then over their installations. Within an installation,
//! queues go by priority, and equals round robin.

mod capacity;
mod queue;
mod shards;
mod tenant;
#[cfg(test)]
mod tests;
mod throughput;

use std::{collections::BTreeSet, time::Duration};

use foldhash::HashMap;
pub use queue::CircuitState;
pub use shards::ShardStatus;

use self::{
    capacity::{Capacity, MAX_UNCOMMITTED, SlotPool},
    queue::QueueState,
    shards::Shards,
    tenant::TenantState,
};
use super::queries::QueueFlow;
use crate::{
    engine::retry_policy::Health,
    fairness::FairQueue,
    model::{ClaimedJob, InstallationId, Position, QueueId, QueueRef, Shard, Timestamp},
};

/// More makes other tenants wait for the statement; fewer makes a drain pay for more commits.
const MAX_JOBS_PER_CLAIM: u32 = 800;
/// How soon an installation that is over its share is reviewed again, since others may have freed capacity.
const OVER_SHARE_REVIEW_INTERVAL: Duration = Duration::from_millis(250);
const COMMIT_BACKLOG_TIMEOUT: Duration = Duration::from_secs(1);
/// Short, since the slots may be in use by handlers that hang.
const SLOT_TIMEOUT: Duration = Duration::from_millis(50);

pub struct Start {
    pub queue: QueueRef,
    pub job: ClaimedJob,
}

#[derive(Default)]
pub struct Actions {
    pub starts: Vec<Start>,
    pub releases: Vec<(QueueRef, ClaimedJob)>,
    /// [`DispatchState::plan_claim`] may return requests.
    pub should_claim: bool,
    /// [`DispatchState::next_timer`] is earlier than it was.
    pub has_earlier_timer: bool,
}

pub struct ClaimRequest {
    pub queue: QueueRef,
    pub job_count: u32,
    pub from: Position,
}

/// Queues that a rate limit or an open circuit throttles, and when the first may continue.
#[derive(Default)]
pub struct ThrottledQueues {
    pub queues: Vec<QueueId>,
    pub until: Option<Timestamp>,
}

pub struct DispatchState {
    tenants: HashMap<InstallationId, TenantState>,
    pub shards: Shards,
    capacity: Capacity,
    /// By [`SlotPool`]: the installations that have jobs to claim, each at most once.
    claimants: [FairQueue<()>; 2],
    timers: BTreeSet<(Timestamp, InstallationId)>,
    actions: Actions,
}

fn ensure_tenant<'a>(
    tenants: &'a mut HashMap<InstallationId, TenantState>,
    queue: &QueueRef,
) -> &'a mut TenantState {
    tenants.entry(queue.installation.id).or_insert_with(|| TenantState::new(&queue.installation))
}

impl DispatchState {
    pub fn new(max_connections: u32) -> Self {
        let (tenants, shards, claimants, timers, actions) = Default::default();
        Self {
            tenants,
            shards,
            capacity: Capacity::new(max_connections),
            claimants,
            timers,
            actions,
        }
    }

    pub fn take_actions(&mut self) -> Actions {
        self.actions.should_claim = SlotPool::ALL.into_iter().any(|pool| {
            let mut environments = self.claimants[pool as usize].list_environments();
            environments
                .any(|environment| self.capacity.has_environment_allowance(environment, pool))
        });
        std::mem::take(&mut self.actions)
    }

    pub fn is_idle(&self) -> bool {
        self.capacity.is_unused()
    }

    fn ensure_queue(&mut self, queue: &QueueRef) -> &mut QueueState {
        let tenant = ensure_tenant(&mut self.tenants, queue);
        let index = tenant.ensure_queue(queue);
        &mut tenant.queues[index]
    }

    /// Acts on whatever has changed for an installation. Every event ends here.
    fn review_tenant(&mut self, id: InstallationId, now: Timestamp) {
        let Some(tenant) = self.tenants.get_mut(&id) else { return };
        let is_serving = self.shards.is_serving(tenant.shard);
        tenant.process_buffered_jobs(is_serving, now, &mut self.actions);
        tenant.charge_usage(&mut self.capacity);
        if !is_serving {
            return;
        }

        let mut review_at = None;
        for (index, _) in tenant.allot_claims(None, now) {
            let pool = SlotPool::of(&tenant.queues[index].queue);
            let claimants = &mut self.claimants[pool as usize];
            if claimants.contains(tenant.key) {
                continue;
            }
            // An environment over its share is skipped as a whole, at no cost for each of its installations.
            if self.capacity.get_allowance(tenant.key, pool) > 0
                || !self.capacity.has_environment_allowance(tenant.key.environment, pool)
            {
                claimants.push(tenant.key, ());
            } else {
                review_at = Some(now + OVER_SHARE_REVIEW_INTERVAL);
            }
        }
        // A timer that is too early costs one needless review, so it is never postponed.
        let next_event = tenant.find_next_event(now).into_iter().chain(review_at).min();
        if let Some(time) = next_event.filter(|time| tenant.timer.is_none_or(|timer| *time < timer))
        {
            if let Some(previous) = tenant.timer.replace(time) {
                self.timers.remove(&(previous, id));
            }
            self.timers.insert((time, id));
            self.actions.has_earlier_timer |= self.timers.first() == Some(&(time, id));
        }
    }

    fn review_all_tenants(&mut self, now: Timestamp) {
        for id in self.tenants.keys().copied().collect::<Vec<_>>() {
            self.review_tenant(id, now);
        }
    }

    pub fn apply_configuration(
        &mut self,
        get_queue: impl Fn(QueueId) -> Option<QueueRef>,
        now: Timestamp,
    ) {
        for tenant in self.tenants.values_mut() {
            for state in &mut tenant.queues {
                state.apply_configuration(get_queue(state.queue.id()), now);
            }
            tenant.sort_queues();
        }
        self.review_all_tenants(now);
    }

    /// Returns whether anything changed. See [`Shards::set_owned`].
    pub fn set_owned_shards(&mut self, kept: &[Shard], owned: &[Shard], now: Timestamp) -> bool {
        let has_changed = self.shards.set_owned(kept, owned);
        if has_changed {
            self.review_all_tenants(now);
        }
        has_changed
    }

    /// Lets jobs start in the shards that have been reconciled.
    pub fn start_serving(&mut self, now: Timestamp) {
        if self.shards.advance(ShardStatus::Reconciling, ShardStatus::Serving) {
            self.review_all_tenants(now);
        }
    }

    /// `queue` has an unclaimed job that is due at `run_at`.
    pub fn wake_queue(&mut self, queue: &QueueRef, run_at: Timestamp, now: Timestamp) {
        if self.shards.is_owned(queue.installation.shard) {
            self.ensure_queue(queue).rewind_cursor_to_time(run_at);
            self.review_tenant(queue.installation.id, now);
        }
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn run_timers(&mut self, now: Timestamp) {
        while self.next_timer().is_some_and(|time| time <= now)
            && let Some((_, id)) = self.timers.pop_first()
        {
            self.tenants.entry(id).and_modify(|tenant| tenant.timer = None);
            self.review_tenant(id, now);
        }
    }

    /// How many of `job_count` new jobs may be claimed on insert: none if that would overtake pending ones.
    pub fn reserve(&mut self, queue: &QueueRef, job_count: u32, now: Timestamp) -> u32 {
        if !self.shards.is_serving(queue.installation.shard) {
            return 0;
        }
        let tenant = ensure_tenant(&mut self.tenants, queue);
        let index = tenant.ensure_queue(queue);
        // Only a claim stores a queue's rate limit for the next owner.
        if tenant.queues[index].is_due(now) || tenant.queues[index].min_interval().is_some() {
            return 0;
        }
        let allotted =
            tenant.allot_claims(Some(index), now).find(|(allotted_to, _)| *allotted_to == index);
        let granted = tenant.grant(
            &mut self.capacity,
            index,
            allotted.map_or(0, |(_, count)| count.min(job_count)),
        );
        tenant.sort_queues();
        granted
    }

    /// How long, in all, it is worth waiting for capacity to start `run_count` runs. Zero if there is enough.
    pub fn get_schedule_capacity_timeout(&self, run_count: u64) -> Duration {
        let (slots, uncommitted) =
            (self.capacity.get_slots(SlotPool::Schedules), self.capacity.uncommitted_count());
        if uncommitted > 0 && uncommitted + slots.used() + run_count > MAX_UNCOMMITTED * 3 / 4 {
            COMMIT_BACKLOG_TIMEOUT
        } else if slots.used() + run_count > slots.capacity() * 3 / 4 {
            SLOT_TIMEOUT
        } else {
            Duration::ZERO
        }
    }

    /// Fills reserved capacity with `jobs`, and frees the rest.
    pub fn commit_reservation(
        &mut self,
        reserved: &[(QueueRef, u32)],
        jobs: Vec<ClaimedJob>,
        now: Timestamp,
    ) {
        let reserved = reserved.iter().filter(|(_, job_count)| *job_count > 0);
        let queues: HashMap<QueueId, &QueueRef> =
            reserved.clone().map(|(queue, _)| (queue.id(), queue)).collect();
        for job in jobs {
            if let Some(queue) = queues.get(&job.queue_id) {
                self.ensure_queue(queue).buffer_job(job, now);
            }
        }
        for (queue, job_count) in reserved {
            self.ensure_queue(queue).reserved -= job_count;
            self.review_tenant(queue.installation.id, now);
        }
    }

    /// Serves the claimants round robin, until one statement's worth of jobs is reserved.
    pub fn plan_claim(&mut self, now: Timestamp) -> Vec<ClaimRequest> {
        let (mut requests, mut remaining) = (Vec::new(), MAX_JOBS_PER_CLAIM);
        // The pools alternate, so that a burst in one does not starve the other.
        let (mut pools, mut empty_turns) = (SlotPool::ALL.into_iter().cycle(), 0);
        while remaining > 0
            && empty_turns < SlotPool::ALL.len()
            && let Some(pool) = pools.next()
        {
            let has_allowance =
                |environment| self.capacity.has_environment_allowance(environment, pool);
            let Some((key, ())) = self.claimants[pool as usize].pop_if(has_allowance, |_, _| true)
            else {
                empty_turns += 1;
                continue;
            };
            empty_turns = 0;
            let tenant = self.tenants.get_mut(&key.installation);
            let Some(tenant) = tenant.filter(|tenant| self.shards.is_serving(tenant.shard)) else {
                continue;
            };
            for (index, allotted) in tenant.allot_claims(None, now).collect::<Vec<_>>() {
                let job_count = tenant.grant(&mut self.capacity, index, allotted.min(remaining));
                let state = &mut tenant.queues[index];
                if let Some(from) = state.cursor.take_if(|_| job_count > 0) {
                    state.is_claiming = true;
                    remaining -= job_count;
                    requests.push(ClaimRequest { queue: state.queue.clone(), job_count, from });
                }
            }
            tenant.sort_queues();
            self.review_tenant(key.installation, now);
        }
        requests
    }

    /// Ends a planned claim. `cursors` says where each queue that is not empty continues.
    pub fn finish_claim(
        &mut self,
        requests: Vec<ClaimRequest>,
        jobs: Vec<ClaimedJob>,
        cursors: &HashMap<QueueId, Position>,
        now: Timestamp,
    ) {
        for ClaimRequest { queue, .. } in &requests {
            let state = self.ensure_queue(queue);
            state.is_claiming = false;
            if let Some(cursor) = cursors.get(&queue.id()) {
                state.rewind_cursor(*cursor);
            }
        }
        let reserved: Vec<_> =
            requests.into_iter().map(|request| (request.queue, request.job_count)).collect();
        self.commit_reservation(&reserved, jobs, now);
    }

    /// Returns the circuit's new state, if this attempt changed it.
    pub fn finish_attempt(
        &mut self,
        Start { queue, job }: &Start,
        health: Health,
        duration: Duration,
        now: Timestamp,
    ) -> Option<CircuitState> {
        // The circuit is the owner's: if a former owner stored it as open, no node would ever close it.
        let health =
            if self.shards.is_owned(queue.installation.shard) { health } else { Health::Unknown };
        let tenant = ensure_tenant(&mut self.tenants, queue);
        tenant.uncommitted += 1;
        let index = tenant.ensure_queue(queue);
        let circuit_change = tenant.queues[index].finish_attempt(job, health, duration, now);
        self.review_tenant(queue.installation.id, now);
        circuit_change
    }

    /// Counts a transition that follows from no attempt or release of this node.
    pub fn expect_completion(&mut self, queue: &QueueRef) {
        let tenant = ensure_tenant(&mut self.tenants, queue);
        tenant.uncommitted += 1;
        tenant.charge_usage(&mut self.capacity);
    }

    /// `count` transitions of `queue` were committed, `own_attempt_count` of them after attempts of this node.
    pub fn finish_completions(
        &mut self,
        queue: &QueueRef,
        count: u32,
        own_attempt_count: u32,
        now: Timestamp,
    ) {
        ensure_tenant(&mut self.tenants, queue).uncommitted -= count;
        if queue.is_schedule() {
            self.ensure_queue(queue).finish_runs(own_attempt_count);
        }
        self.review_tenant(queue.installation.id, now);
    }

    /// Replaces what is known of other nodes' attempts. `attempts` has one entry for each.
    pub fn set_foreign_attempts(&mut self, attempts: &[QueueRef], now: Timestamp) {
        self.tenants
            .values_mut()
            .flat_map(|tenant| &mut tenant.queues)
            .for_each(|state| state.foreign = 0);
        attempts.iter().for_each(|queue| self.ensure_queue(queue).foreign += 1);
        self.review_all_tenants(now);
    }

    pub fn restore_flow(&mut self, queue: &QueueRef, flow: &QueueFlow, now: Timestamp) {
        if self.shards.get_status(queue.installation.shard) == ShardStatus::Reconciling {
            self.ensure_queue(queue).restore_flow(flow.next_start_at, flow.is_circuit_open, now);
        }
    }

    /// Keeps memory proportional to the queues that have work, not to all that ever had.
    pub fn evict_idle_queues(&mut self, now: Timestamp) {
        self.tenants.retain(|id, tenant| {
            let is_owned = self.shards.is_owned(tenant.shard);
            tenant.queues.retain(|state| !state.is_evictable(is_owned, now));
            let is_idle = tenant.queues.is_empty() && tenant.uncommitted == 0;
            if let Some(timer) = tenant.timer.filter(|_| is_idle) {
                self.timers.remove(&(timer, *id));
            }
            !is_idle
        });
    }

    pub fn list_throttled_queues(&self, now: Timestamp) -> ThrottledQueues {
        let mut throttled = ThrottledQueues::default();
        for state in self
            .tenants
            .values()
            .flat_map(|tenant| &tenant.queues)
            .filter(|state| state.is_enabled())
        {
            if let Some(until) = state.throttled_until(now) {
                throttled.queues.push(state.queue.id());
                throttled.until =
                    Some(throttled.until.map_or(until, |earliest| earliest.min(until)));
            }
        }
        throttled
    }
}
