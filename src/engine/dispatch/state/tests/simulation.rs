//! A dispatch state with a table of jobs in place of the database. It executes only the state's
//! actions, so a missing action or timer strands a job, and it checks every start against the limits.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use uuid::Uuid;

use crate::{
    engine::{
        dispatch::state::{
            CircuitState, ClaimRequest, DispatchState, ShardStatus, Start, queue::TIMER_TOLERANCE,
        },
        retry_policy::Health,
    },
    model::*,
};

pub const SLOW: Duration = Duration::from_secs(1);

pub fn queue(flow: Flow) -> QueueRules {
    QueueRules { flow, ..QueueRules::with_defaults(JobKind::Queue, "queue") }
}

pub fn schedule() -> QueueRules {
    let flow = Flow { concurrency: Some(1), circuit_breaker: false, ..Flow::default() };
    QueueRules { flow, ..QueueRules::with_defaults(JobKind::Schedule, "schedule") }
}

fn build_installation(environment: i64, id: i64, concurrency: i32) -> Arc<Installation> {
    let secret = Secret([0; 32]);
    let environment = Environment {
        id: EnvironmentId(environment),
        app: "crm".into(),
        name: "live".into(),
        url: "http://app.test".parse().unwrap(),
        manifest: Manifest::default(),
        headers: Default::default(),
        signing_keys: SigningKeys::new(&secret),
        context_key: MacKey::new(&secret),
        paused: false,
    };
    Arc::new(Installation {
        id: InstallationId(id),
        shard: Shard(0),
        environment: Arc::new(environment),
        portal: Arc::new(Portal { id: PortalId::default(), key: "acme".into(), identity: None }),
        active: true,
        hosts: Vec::new(),
        limits: Limits { concurrency, enqueue_per_second: 1, max_pending: 1 },
        approved_services: Vec::new(),
        queues: Vec::new(),
    })
}

pub struct Simulation {
    pub state: DispatchState,
    pub now: Timestamp,
    /// A queue's id is its index here.
    pub queues: Vec<QueueRef>,
    pub pending: BTreeSet<(QueueId, Position)>,
    pub running: VecDeque<Start>,
    /// The queue and time of every start.
    pub starts: Vec<(usize, Timestamp)>,
    pub enqueued: usize,
    connections: u32,
    is_owner: bool,
    should_claim: bool,
    claiming: Option<Vec<ClaimRequest>>,
    /// Each with whether it was attempted.
    uncommitted: Vec<(QueueRef, ClaimedJob, bool)>,
}

impl Simulation {
    pub fn new(connections: u32) -> Self {
        let mut simulation = Self {
            state: DispatchState::new(connections),
            now: Timestamp::EPOCH + SLOW,
            queues: Vec::new(),
            pending: BTreeSet::new(),
            running: VecDeque::new(),
            starts: Vec::new(),
            enqueued: 0,
            connections,
            is_owner: false,
            should_claim: false,
            claiming: None,
            uncommitted: Vec::new(),
        };
        simulation.set_owner(true);
        simulation
    }

    pub fn add_tenant(&mut self, concurrency: i32, queues: impl IntoIterator<Item = QueueRules>) {
        self.add_tenant_in(self.queues.len() as i64, concurrency, queues);
    }

    pub fn add_tenant_in(
        &mut self,
        environment: i64,
        concurrency: i32,
        queues: impl IntoIterator<Item = QueueRules>,
    ) {
        let installation = build_installation(environment, self.queues.len() as i64, concurrency);
        for rules in queues {
            let (id, type_id) = (QueueId(self.queues.len() as i64), JobTypeId(1));
            let queue =
                TenantQueue { id, type_id, paused: false, removed: false, rules: Arc::new(rules) };
            self.queues.push(QueueRef::new(&installation, &queue));
        }
    }

    /// Taking the shard includes its rescue and reconciliation.
    pub fn set_owner(&mut self, is_owner: bool) {
        self.is_owner = is_owner;
        self.state.set_owned_shards(&[], &[Shard(0)][..usize::from(is_owner)], self.now);
        self.state.shards.advance(ShardStatus::Acquired, ShardStatus::Reconciling);
        for (queue, (run_at, _)) in &self.pending {
            self.state.wake_queue(&self.queues[queue.0 as usize], *run_at, self.now);
        }
        self.state.start_serving(self.now);
        self.execute_actions();
    }

    pub fn set_paused(&mut self, queue: usize, paused: bool) {
        self.queues[queue].queue.paused = paused;
        self.state.apply_configuration(|id| self.queues.get(id.0 as usize).cloned(), self.now);
        self.execute_actions();
    }

    /// Claims on insert as far as the dispatch state allows, and returns for how many jobs it did.
    pub fn enqueue(&mut self, queue: usize, count: u32, delay: Duration) -> u32 {
        let (queue, run_at) = (self.queues[queue].clone(), self.now + delay);
        let granted = if delay.is_zero() { self.state.reserve(&queue, count, self.now) } else { 0 };
        let mut claimed = Vec::new();
        for n in 0..count {
            self.enqueued += 1;
            let position = (run_at, JobId(Uuid::from_u128(self.enqueued as u128)));
            if n < granted {
                claimed.push(build_claimed_job(queue.id(), position));
            } else {
                self.pending.insert((queue.id(), position));
                self.state.wake_queue(&queue, run_at, self.now);
            }
        }
        self.state.commit_reservation(&[(queue, granted)], claimed, self.now);
        self.execute_actions();
        granted
    }

    /// Plans a claim if one was requested, or ends the one under way.
    pub fn step_claim(&mut self, succeeds: bool) {
        match self.claiming.take() {
            None if std::mem::take(&mut self.should_claim) => {
                self.claiming = Some(self.state.plan_claim(self.now));
            }
            None => {}
            Some(requests) => {
                let (mut jobs, mut cursors) = (Vec::new(), HashMap::default());
                for request in &requests {
                    let cursor = if succeeds {
                        self.take_due(request, &mut jobs)
                    } else {
                        Some(request.from)
                    };
                    cursors.extend(cursor.map(|position| (request.queue.id(), position)));
                }
                self.state.finish_claim(requests, jobs, &cursors, self.now);
            }
        }
        self.execute_actions();
    }

    fn take_due(&mut self, request: &ClaimRequest, jobs: &mut Vec<ClaimedJob>) -> Option<Position> {
        let (queue, mut from) = (request.queue.id(), request.from);
        for _ in 0..request.job_count {
            (_, from) =
                *self.pending.range((queue, from)..).next().filter(|(of, _)| *of == queue)?;
            if from.0 > self.now {
                break;
            }
            self.pending.remove(&(queue, from));
            jobs.push(build_claimed_job(queue, from));
        }
        Some(from)
    }

    /// Returns the circuit's new state.
    pub fn end_attempt(
        &mut self,
        index: usize,
        health: Health,
        duration: Duration,
    ) -> Option<CircuitState> {
        let start = self.running.remove(index)?;
        let change = self.state.finish_attempt(&start, health, duration, self.now);
        self.uncommitted.push((start.queue, start.job, true));
        self.execute_actions();
        change
    }

    pub fn commit(&mut self) {
        for (queue, job, was_attempted) in std::mem::take(&mut self.uncommitted) {
            if !was_attempted {
                self.pending.insert((queue.id(), (job.run_at, job.id)));
                self.state.wake_queue(&self.queues[queue.id().0 as usize], job.run_at, self.now);
            }
            self.state.finish_completions(&queue, 1, was_attempted.into(), self.now);
        }
        self.execute_actions();
    }

    pub fn advance_time(&mut self, time: Duration) {
        self.now = self.now + time;
        self.state.run_timers(self.now);
        self.execute_actions();
    }

    /// Claims and commits until only time or a response would bring more.
    pub fn quiesce(&mut self) {
        while self.should_claim || self.claiming.is_some() || !self.uncommitted.is_empty() {
            self.step_claim(true);
            self.commit();
        }
    }

    /// Ends every attempt in order, and advances the time whenever there is none.
    pub fn drain(&mut self, health: Health) {
        loop {
            self.quiesce();
            match self.state.next_timer() {
                _ if !self.running.is_empty() => _ = self.end_attempt(0, health, SLOW),
                Some(at) => self.advance_time(at.since(self.now)),
                None => return,
            }
        }
    }

    pub fn list_started_queues(&self) -> Vec<usize> {
        self.starts.iter().map(|(queue, _)| *queue).collect()
    }

    fn execute_actions(&mut self) {
        let actions = self.state.take_actions();
        self.should_claim |= actions.should_claim;
        self.uncommitted
            .extend(actions.releases.into_iter().map(|(queue, job)| (queue, job, false)));
        for start in actions.starts {
            self.assert_allowed(&start);
            self.starts.push((start.queue.id().0 as usize, self.now));
            self.running.push_back(start);
        }
    }

    fn assert_allowed(&self, Start { queue, job }: &Start) {
        let (index, flow) = (queue.id().0 as usize, queue.rules().flow);
        assert!(self.is_owner && !self.queues[index].queue.paused && job.run_at <= self.now);
        assert!(self.running.len() < self.connections as usize);
        let running = || self.running.iter().map(|start| &start.queue);
        let in_queue = running().filter(|other| other.id() == queue.id()).count();
        assert!(flow.concurrency.is_none_or(|limit| in_queue < limit as usize));
        let in_queues = running()
            .filter(|other| other.installation.id == queue.installation.id && !other.is_schedule());
        let limit = queue.installation.limits.concurrency as usize;
        assert!(queue.is_schedule() || in_queues.count() < limit);
        let last_start = self.starts.iter().rfind(|(other, _)| *other == index);
        if let (Some(limit), Some((_, last))) = (flow.rate_limit, last_start) {
            assert!(self.now.since(*last) + TIMER_TOLERANCE >= limit.min_interval());
        }
    }
}

fn build_claimed_job(queue_id: QueueId, (run_at, id): Position) -> ClaimedJob {
    ClaimedJob {
        id,
        queue_id,
        claim: ClaimToken::default(),
        run_at,
        scheduled_at: run_at,
        trigger: Trigger::Enqueue,
        run_id: None,
        row_hint: None,
        counts: AttemptCounts::default(),
        origin: JobOrigin::default(),
        body: String::new(),
    }
}
