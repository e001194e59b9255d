//! From an attempt's result to the transition that awaits its commit.

use std::time::{Duration, Instant};

use super::state::CircuitState;
use crate::{
    engine::{
        batch_writer::BatchItem,
        enqueue::{NewJob, PendingPermit},
        retry_policy::{Exchange, Health, NextStep, classify_health, decide_next_step},
        state::{AttemptRecord, JobEffects, Transition},
    },
    fairness::{Permit, TenantKey},
    model::{
        Attempt, AttemptEnded, AttemptOutcome, ClaimToken, ClaimedJob, JobId, JobOrigin, JobStatus,
        QueueId, QueueRef, RowHint, Timestamp,
    },
    protocol::job_response::{AttemptReport, Effects, ResponseHead},
};

/// After a timeout the handler may still be running, so its schedule starts no run for this long.
const COOLDOWN_AFTER_TIMEOUT: Duration = Duration::from_secs(60);

/// What happened in one attempt.
pub struct AttemptResult {
    pub exchange: Exchange,
    http_status: Option<u16>,
    pub report: AttemptReport,
    pub effects: Option<Effects>,
    pub permits: Permits,
}

/// What a response holds until its transition is committed.
#[derive(Default)]
pub struct Permits {
    memory: Option<Permit>,
    pub pending: Option<PendingPermit>,
}

impl AttemptResult {
    pub fn from_response(
        head: ResponseHead,
        report: AttemptReport,
        memory: Option<Permit>,
    ) -> Self {
        let (exchange, http_status) = (Exchange::Responded(head), Some(head.status.as_u16()));
        Self {
            exchange,
            http_status,
            report,
            effects: None,
            permits: Permits { memory, pending: None },
        }
    }

    pub fn without_response(exchange: Exchange, cause: impl ToString) -> Self {
        let report = AttemptReport { error: Some(cause.to_string()), ..AttemptReport::default() };
        Self { exchange, http_status: None, report, effects: None, permits: Permits::default() }
    }

    pub fn timed_out(timeout_seconds: u32) -> Self {
        let cause =
            format!("the app did not complete its response within {timeout_seconds} seconds");
        Self::without_response(Exchange::TimedOut, cause)
    }

    pub fn interrupted() -> Self {
        Self::without_response(
            Exchange::Interrupted,
            "the gateway stopped before the app had responded",
        )
    }
}

/// A running job's transition, until it is committed.
pub struct PendingCompletion {
    pub queue: QueueRef,
    pub job_id: JobId,
    pub claim: ClaimToken,
    pub row_hint: Option<RowHint>,
    pub transition: Transition,
    /// Whether an attempt of this node, and not a release or a rescue, led to it.
    pub is_own_attempt: bool,
    /// The state into which this attempt switched the queue's circuit.
    pub circuit_change: Option<CircuitState>,
    /// Whether a failure to write it has been logged.
    pub has_logged_failure: bool,
    created_at: Instant,
    run_at: Timestamp,
    traceparent: Option<String>,
    permits: Permits,
}

impl PendingCompletion {
    fn new(queue: QueueRef, job: ClaimedJob, transition: Transition, permits: Permits) -> Self {
        let mut completion = Self {
            queue,
            job_id: job.id,
            claim: job.claim,
            row_hint: job.row_hint,
            run_at: transition.run_at().unwrap_or(job.run_at),
            transition,
            is_own_attempt: false,
            circuit_change: None,
            has_logged_failure: false,
            created_at: Instant::now(),
            traceparent: job.origin.traceparent,
            permits,
        };
        if let Some(mut memory) = completion.permits.memory.take() {
            memory.resize(completion.byte_count() as u64);
            completion.permits.memory = Some(memory);
        }
        completion
    }

    pub fn release(queue: QueueRef, job: ClaimedJob) -> Self {
        Self::new(queue, job, Transition::Release, Permits::default())
    }

    /// Counts an attempt, and decides what follows from it.
    pub fn after_attempt(
        queue: QueueRef,
        job: ClaimedJob,
        result: AttemptResult,
        started_at: Timestamp,
        duration: Duration,
        now: Timestamp,
    ) -> Self {
        let AttemptResult { exchange, http_status, report, effects, permits } = result;
        let policy = &queue.rules().policy;
        let decision = decide_next_step(policy, job.counts, exchange, rand::random());
        let cooldown_until = match decision.outcome {
            _ if !queue.is_schedule() => None,
            AttemptOutcome::Timeout => Some(now + COOLDOWN_AFTER_TIMEOUT),
            AttemptOutcome::Interrupted => Some(started_at + policy.timeout()),
            _ => None,
        };
        // A schedule's run is late from its scheduled time on, however much later its job was inserted.
        let is_first_of_run = queue.is_schedule() && job.counts.attempts == 0;
        let entry = Attempt {
            attempt: decision.counts.attempts,
            outcome: decision.outcome,
            http_status,
            started_at,
            duration_ms: duration.as_millis() as u64,
            logs: report.logs,
            error_message: report.error,
        };
        let attempt = AttemptRecord {
            log_line: entry.to_log_line(),
            entry,
            counts: decision.counts,
            summary: report.summary,
            result: report.data,
            cooldown_until,
            duration,
            lateness: started_at.since(if is_first_of_run { job.scheduled_at } else { job.run_at }),
            is_deployment_fault: classify_health(exchange) == Health::Faulty,
        };
        let after_cooldown = |time: Timestamp| cooldown_until.map_or(time, |until| time.max(until));
        let transition = match decision.next {
            NextStep::Done => Transition::Complete {
                attempt,
                effects: effects.map(|effects| build_effects(&job, effects)),
            },
            NextStep::Failed => Transition::Fail { attempt },
            NextStep::RetryIn(delay) => {
                Transition::Retry { attempt, run_at: after_cooldown(now + delay) }
            }
            NextStep::Resume => Transition::Retry { attempt, run_at: after_cooldown(job.run_at) },
        };
        Self::new(queue, job, transition, permits)
    }

    /// The queue and due time of each claimable job that the commit leaves.
    pub fn list_claimable_jobs(&self) -> impl Iterator<Item = (QueueId, Timestamp)> {
        let follow_ups =
            self.transition.effects().into_iter().flat_map(|effects| &effects.follow_ups);
        let is_requeued = self.transition.resulting_status() == JobStatus::Pending;
        follow_ups
            .filter(|job| !job.starts_blocked())
            .map(|job| (job.queue_id, job.run_at))
            .chain(is_requeued.then(|| (self.queue.id(), self.run_at)))
    }

    pub fn to_event(&self, committed_at: Instant) -> Option<AttemptEnded<'_>> {
        self.transition.attempt().map(|attempt| AttemptEnded {
            job: self.job_id,
            queue: &self.queue,
            attempt: &attempt.entry,
            lateness: attempt.lateness,
            duration: attempt.duration,
            commit_delay: committed_at.saturating_duration_since(self.created_at),
            traceparent: self.traceparent.as_deref(),
            summary: attempt.summary.as_deref(),
            status: self.transition.resulting_status(),
            run_at: self.run_at,
            deployment_fault: attempt.is_deployment_fault,
        })
    }
}

/// Follow-ups inherit the user and the trace.
fn build_effects(parent: &ClaimedJob, Effects { enqueue, cancel }: Effects) -> JobEffects {
    let origin = JobOrigin { scheduled_by: Some(parent.id.to_string()), ..parent.origin.clone() };
    let build_job =
        |(index, job)| NewJob::new(parent.id.derive_follow_up_id(index), job, origin.clone());
    JobEffects {
        follow_ups: enqueue.into_iter().enumerate().map(build_job).collect(),
        cancels: cancel,
    }
}

impl BatchItem for PendingCompletion {
    fn tenant(&self) -> TenantKey {
        TenantKey::of(&self.queue.installation)
    }

    fn row_count(&self) -> usize {
        1 + self
            .transition
            .effects()
            .map_or(0, |effects| effects.follow_ups.len() + effects.cancels.len())
    }

    fn byte_count(&self) -> usize {
        // The logs are in memory twice: as entries and as a line.
        let attempt_bytes = self.transition.attempt().map_or(0, |attempt| {
            2 * attempt.log_line.len() + attempt.result.as_ref().map_or(0, String::len)
        });
        let effect_bytes = self.transition.effects().map_or(0, |effects| {
            effects.follow_ups.iter().map(NewJob::byte_count).sum::<usize>()
                + size_of_val(&effects.cancels[..])
        });
        attempt_bytes + effect_bytes
    }

    fn may_conflict(&self) -> bool {
        let may_conflict = |effects: &JobEffects| {
            !effects.cancels.is_empty() || effects.follow_ups.iter().any(NewJob::may_match_another)
        };
        self.queue.is_schedule() || self.transition.effects().is_some_and(may_conflict)
    }

    fn is_abandoned(&self) -> bool {
        false
    }
}
