//! What the engine reports about an attempt, for logs, metrics and traces.

use std::{sync::Arc, time::Duration};

use super::{Attempt, JobId, JobStatus, QueueRef, Timestamp};

/// An attempt whose transition has just been committed.
pub struct AttemptEnded<'a> {
    pub job: JobId,
    pub queue: &'a QueueRef,
    pub attempt: &'a Attempt,
    /// From when the attempt was due to its start. A schedule's first is due at its scheduled time.
    pub lateness: Duration,
    /// Not rounded to milliseconds.
    pub duration: Duration,
    /// From the end of the attempt to this event.
    pub commit_delay: Duration,
    pub traceparent: Option<&'a str>,
    pub summary: Option<&'a str>,
    /// The job's status now. If it is pending, it is next due at `run_at`.
    pub status: JobStatus,
    pub run_at: Timestamp,
    /// The deployment is at fault, not the job: see the circuit breaker.
    pub deployment_fault: bool,
}

/// It delays the next commit, so it must be quick.
pub type AttemptObserver = Arc<dyn Fn(&AttemptEnded) + Send + Sync>;
