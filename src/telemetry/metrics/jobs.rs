//! Jobs that came in, and the outcomes of their attempts.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::{
    job_types::{ByJobType, Labels},
    register,
};
use crate::model::{
    AttemptEnded, AttemptOutcome, Installation, JobKind, JobStatus, QueueRef, TenantQueue,
};

const BUCKETS: [f64; 14] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1., 2.5, 10., 30., 60., 300., 900.];
/// In the order of [`AttemptOutcome`].
const OUTCOMES: [&str; 5] = ["done", "rejected", "error", "timeout", "interrupted"];
const KINDS: [JobKind; 2] = [JobKind::Schedule, JobKind::Queue];

pub struct JobMetrics {
    types: ByJobType<Series>,
    lateness: [Histogram; 2],
    handler_time: [Histogram; 2],
}

struct Series {
    labels: Labels,
    enqueued: Counter,
    attempts: [Counter; 5],
    failed: Counter,
}

type LabelsAndOutcome = (Labels, [(&'static str, &'static str); 1]);

impl JobMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let mut counter =
            |name, help| register(registry, name, help, Family::<Labels, Counter>::default());
        let enqueued = counter("jobs_enqueued", "Jobs stored through the API, without duplicates");
        let failed = counter("jobs_failed", "Jobs whose last attempt failed");
        let attempts: Family<LabelsAndOutcome, Counter> =
            register(registry, "attempts", "Attempts that have ended", Family::default());
        let types = ByJobType::new(move |labels| Series {
            enqueued: enqueued.get_or_create_owned(&labels),
            failed: failed.get_or_create_owned(&labels),
            attempts: OUTCOMES.map(|outcome| {
                attempts.get_or_create_owned(&(labels.clone(), [("outcome", outcome)]))
            }),
            labels,
        });
        let mut by_kind = |name, help| {
            let family: Family<[(&str, &str); 1], Histogram> =
                Family::new_with_constructor(|| Histogram::new(BUCKETS));
            let family = register(registry, name, help, family);
            KINDS.map(|kind| family.get_or_create_owned(&[("kind", kind.as_str())]))
        };
        Self {
            types,
            lateness: by_kind("attempt_lateness_seconds", "Time from due to started"),
            handler_time: by_kind("attempt_duration_seconds", "Duration of the app's response"),
        }
    }

    pub fn record_enqueue(&self, installation: &Installation, queue: &TenantQueue) {
        self.types.with(installation, queue, |series| series.enqueued.inc());
    }

    pub(super) fn labels(&self, queue: &QueueRef) -> Labels {
        self.types.with(&queue.installation, &queue.queue, |series| series.labels.clone())
    }

    pub fn record_attempt(&self, ended: &AttemptEnded) {
        let outcome = ended.attempt.outcome;
        self.types.with(&ended.queue.installation, &ended.queue.queue, |series| {
            series.attempts[outcome as usize].inc();
            if ended.status == JobStatus::Failed {
                series.failed.inc();
            }
        });
        let kind = ended.queue.rules().kind as usize;
        self.lateness[kind].observe(ended.lateness.as_secs_f64());
        // An interrupted attempt's duration says nothing of its handler.
        if outcome != AttemptOutcome::Interrupted {
            self.handler_time[kind].observe(ended.duration.as_secs_f64());
        }
    }
}
