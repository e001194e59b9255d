//! One queue's cursor, buffered jobs, rate limit and circuit breaker.

use std::{collections::VecDeque, time::Duration};

use super::throughput::Throughput;
use crate::{
    engine::retry_policy::Health,
    model::{ClaimedJob, Delivery, JobId, Position, QueueRef, Timestamp},
    protocol::enqueue::MAX_BODY_BYTES,
};

const FAULTS_TO_OPEN_CIRCUIT: u32 = 20;
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// How far ahead of its start a rate-limited job is claimed. Too little, and claiming lowers the rate.
const CLAIM_LEAD_TIME: Duration = Duration::from_millis(20);
/// How much of a late timer the next start compensates. Too much, and starts come in bursts.
pub const TIMER_TOLERANCE: Duration = Duration::from_millis(3);
/// A claimed job reads as running and cannot be cancelled, so it may not stay unsent for long.
const BUFFER_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CircuitState {
    Open,
    Closed,
}

pub struct QueueState {
    pub queue: QueueRef,
    /// No longer in the catalog.
    pub is_deleted: bool,
    /// No unclaimed job lies before this. Unset while the queue is empty.
    pub cursor: Option<Position>,
    /// A claim has taken the cursor, and will return what is left of it.
    pub is_claiming: bool,
    pub reserved: u32,
    /// Claimed and not yet started, each with the time of its claim.
    buffered: VecDeque<(Timestamp, ClaimedJob)>,
    /// The bodies of the buffered jobs and of the attempts in flight.
    body_bytes: u64,
    running: u32,
    /// Of those running, the schedule's runs whose attempt is over and whose transition is not committed.
    completing: u32,
    /// Attempts that the previous owner is still making.
    pub foreign: u32,
    /// Orders it among queues of the same priority.
    pub last_grant: u64,
    next_start: Timestamp,
    consecutive_faults: u32,
    throughput: Throughput,
}

impl QueueState {
    pub fn new(queue: QueueRef) -> Self {
        Self {
            queue,
            is_deleted: false,
            cursor: None,
            is_claiming: false,
            reserved: 0,
            buffered: VecDeque::new(),
            body_bytes: 0,
            running: 0,
            completing: 0,
            foreign: 0,
            last_grant: 0,
            next_start: Timestamp::EPOCH,
            consecutive_faults: 0,
            throughput: Throughput::default(),
        }
    }

    pub fn apply_configuration(&mut self, current: Option<QueueRef>, now: Timestamp) {
        self.is_deleted = current.is_none();
        if let Some(current) = current {
            self.queue = current;
            self.next_start = self.next_start.min(now + self.min_interval().unwrap_or_default());
        }
    }

    /// Continues from what the previous owner stored.
    pub fn restore_flow(
        &mut self,
        next_start: Option<Timestamp>,
        is_circuit_open: bool,
        now: Timestamp,
    ) {
        // Never closed here: this node may have opened the circuit without having stored that yet.
        if is_circuit_open {
            self.consecutive_faults = FAULTS_TO_OPEN_CIRCUIT;
        }
        let latest = now + self.min_interval().unwrap_or_default() + CLAIM_LEAD_TIME;
        self.next_start = next_start.unwrap_or(now).min(latest).max(self.next_start);
    }

    pub fn is_enabled(&self) -> bool {
        let QueueRef { installation, queue } = &self.queue;
        !self.is_deleted && installation.is_delivering() && !queue.paused && !queue.removed
    }

    pub fn rewind_cursor(&mut self, to: Position) {
        self.cursor = Some(self.cursor.map_or(to, |cursor| cursor.min(to)));
    }

    pub fn rewind_cursor_to_time(&mut self, run_at: Timestamp) {
        self.rewind_cursor((run_at, JobId::default()));
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        self.cursor.is_some_and(|(run_at, _)| run_at <= now)
    }

    pub fn count_in_flight(&self) -> u32 {
        self.running + self.foreign
    }

    fn count_unsent(&self) -> u32 {
        self.reserved + self.buffered.len() as u32
    }

    /// The jobs that this node has claimed or is about to.
    pub fn count_own_jobs(&self) -> u32 {
        self.running + self.count_unsent()
    }

    pub fn count_connections(&self) -> u32 {
        self.count_own_jobs() - self.completing
    }

    /// A reserved job counts with the largest body.
    pub fn count_body_bytes(&self) -> u64 {
        self.body_bytes + u64::from(self.reserved) * MAX_BODY_BYTES as u64
    }

    pub fn priority(&self) -> i32 {
        self.queue.rules().flow.priority
    }

    fn concurrency(&self) -> u32 {
        let installation = self.queue.installation.limits.concurrency.unsigned_abs();
        self.queue.rules().flow.concurrency.map_or(installation, |own| own.min(installation))
    }

    /// Whether it would take every slot that its installation has.
    pub fn can_fill_installation(&self) -> bool {
        self.min_interval().is_none()
            && self.concurrency() == self.queue.installation.limits.concurrency.unsigned_abs()
    }

    fn circuit_state(&self) -> CircuitState {
        let is_open = self.queue.rules().flow.circuit_breaker
            && self.consecutive_faults >= FAULTS_TO_OPEN_CIRCUIT;
        if is_open { CircuitState::Open } else { CircuitState::Closed }
    }

    /// The minimum time between two starts.
    pub fn min_interval(&self) -> Option<Duration> {
        let of_rate_limit = self.queue.rules().flow.rate_limit.map(|limit| limit.min_interval());
        of_rate_limit.max((self.circuit_state() == CircuitState::Open).then_some(PROBE_INTERVAL))
    }

    /// A crash fails every job that an at-most-once queue has claimed, so that does not prefetch.
    fn may_prefetch(&self) -> bool {
        self.queue.rules().policy.delivery == Delivery::AtLeastOnce && !self.queue.is_schedule()
    }

    fn claim_lead_time(&self) -> Duration {
        if self.may_prefetch() { CLAIM_LEAD_TIME } else { Duration::ZERO }
    }

    /// How many jobs beyond its slots it will start within one throughput window.
    pub fn get_prefetch(&self, now: Timestamp) -> u32 {
        if self.may_prefetch() { self.throughput.get_recent_count(now) } else { 0 }
    }

    /// Claiming in few large statements costs less than refilling after each attempt.
    pub fn has_enough_buffered(&self, now: Timestamp) -> bool {
        self.buffered.len() as u32 > self.get_prefetch(now) / 2
    }

    /// How many more jobs its own limits allow it to claim.
    pub fn count_claimable(&self, now: Timestamp) -> u32 {
        let slots = (self.concurrency() + self.get_prefetch(now))
            .saturating_sub(self.count_own_jobs() + self.foreign);
        let Some(min_interval) = self.min_interval() else { return slots };
        let horizon = now + self.claim_lead_time();
        if self.next_start > horizon {
            return 0;
        }
        let starts = horizon
            .since(self.next_start.max(now - TIMER_TOLERANCE))
            .div_duration_f64(min_interval) as u32
            + 1;
        slots.min(starts.saturating_sub(self.count_unsent()))
    }

    /// When its minimum interval lets it claim the job that is due, if that is not now.
    pub fn throttled_until(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.next_start - self.claim_lead_time())
            .filter(|time| self.is_due(now) && *time > now)
    }

    pub fn buffer_job(&mut self, job: ClaimedJob, now: Timestamp) {
        self.body_bytes += job.body.len() as u64;
        self.buffered.push_back((now, job));
    }

    /// The next job, if the queue's own limits let one start.
    pub fn start_next_job(&mut self, now: Timestamp) -> Option<ClaimedJob> {
        let min_interval = self.min_interval();
        if self.count_in_flight() >= self.concurrency()
            || (min_interval.is_some() && self.next_start > now)
        {
            return None;
        }
        let (_, job) = self.buffered.pop_front()?;
        if let Some(min_interval) = min_interval {
            self.next_start = self.next_start.max(now - TIMER_TOLERANCE) + min_interval;
        }
        self.running += 1;
        Some(job)
    }

    /// A job that must be released: any unless the queue `may_send`, else one that has been buffered too long.
    pub fn release_next_job(&mut self, may_send: bool, now: Timestamp) -> Option<ClaimedJob> {
        let (_, job) =
            self.buffered.pop_front_if(|(since, _)| !may_send || *since + BUFFER_TIMEOUT <= now)?;
        self.body_bytes -= job.body.len() as u64;
        self.throughput = Throughput::default();
        Some(job)
    }

    /// Returns the circuit's new state, if this attempt changed it.
    pub fn finish_attempt(
        &mut self,
        job: &ClaimedJob,
        health: Health,
        duration: Duration,
        now: Timestamp,
    ) -> Option<CircuitState> {
        self.body_bytes -= job.body.len() as u64;
        // A schedule's next run must see any cooldown that this attempt starts, so its slot waits for the commit.
        if self.queue.is_schedule() {
            self.completing += 1;
        } else {
            self.running -= 1;
        }
        let before = self.circuit_state();
        match health {
            Health::Healthy => {
                self.consecutive_faults = 0;
                self.throughput.count_attempt(duration, now);
            }
            Health::Faulty => {
                self.consecutive_faults = self.consecutive_faults.saturating_add(1);
                self.throughput = Throughput::default();
            }
            Health::Unknown => {}
        }
        (self.circuit_state() != before).then(|| {
            self.next_start = now + self.min_interval().unwrap_or_default();
            self.circuit_state()
        })
    }

    /// Frees the slots of a schedule's runs whose transitions have been committed.
    pub fn finish_runs(&mut self, run_count: u32) {
        self.running -= run_count;
        self.completing -= run_count;
    }

    /// When time alone will next give it something to do.
    pub fn find_next_event(&self, now: Timestamp) -> Option<Timestamp> {
        let oldest_buffered = self.buffered.front().map(|(since, _)| *since);
        let events = [
            self.cursor.map(|(run_at, _)| run_at),
            self.throttled_until(now),
            oldest_buffered.map(|_| self.next_start),
            oldest_buffered.map(|since| since + BUFFER_TIMEOUT),
        ];
        events.into_iter().flatten().filter(|time| *time > now).min()
    }

    /// Whether a new state would be equivalent. An owned queue has more to remember.
    pub fn is_evictable(&self, is_owned: bool, now: Timestamp) -> bool {
        let has_history = self.cursor.is_some()
            || self.foreign + self.consecutive_faults + self.get_prefetch(now) > 0
            || self.next_start > now;
        self.count_own_jobs() == 0 && !(is_owned && !self.is_deleted && has_history)
    }
}
