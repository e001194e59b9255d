//! The job state machine. A live job is `pending`, `running` or `waiting` in `jobs.state`, and an
//! ended one is in `job_history`. A claim makes a job `running`; every other change is a transition.

use std::time::Duration;

use super::enqueue::NewJob;
use crate::model::{Attempt, AttemptCounts, JobId, JobStatus, Timestamp};

/// Mirrors the SQL type of the same name.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "onegate.transition_kind", rename_all = "lowercase")]
pub enum TransitionKind {
    Release,
    Retry,
    Suspend,
    Complete,
    Fail,
    Cancel,
}

/// What becomes of a running job. A job that is not running is failed or cancelled by its id, with
/// the functions in [`super::transition`].
pub enum Transition {
    /// Back to `pending` as it was, because it was never sent.
    Release,
    /// Back to `pending`, due at `run_at`.
    Retry { attempt: AttemptRecord, run_at: Timestamp },
    /// To `done`, in one commit with the response's effects.
    Complete { attempt: AttemptRecord, effects: Option<JobEffects> },
    /// To `failed`.
    Fail { attempt: AttemptRecord },
}

/// An attempt, as it is stored and reported.
pub struct AttemptRecord {
    pub entry: Attempt,
    /// `entry` as a line of `attempt_log`.
    pub log_line: String,
    /// The job's counts, including this attempt.
    pub counts: AttemptCounts,
    pub summary: Option<String>,
    pub result: Option<String>,
    /// A schedule's handler may still be running until then.
    pub cooldown_until: Option<Timestamp>,
    pub duration: Duration,
    pub lateness: Duration,
    pub is_deployment_fault: bool,
}

pub struct JobEffects {
    pub follow_ups: Vec<NewJob>,
    pub cancels: Vec<JobId>,
}

impl Transition {
    pub fn kind(&self) -> TransitionKind {
        match self {
            Self::Release => TransitionKind::Release,
            Self::Retry { .. } => TransitionKind::Retry,
            Self::Complete { .. } => TransitionKind::Complete,
            Self::Fail { .. } => TransitionKind::Fail,
        }
    }

    pub fn resulting_status(&self) -> JobStatus {
        match self {
            Self::Release | Self::Retry { .. } => JobStatus::Pending,
            Self::Complete { .. } => JobStatus::Done,
            Self::Fail { .. } => JobStatus::Failed,
        }
    }

    pub fn attempt(&self) -> Option<&AttemptRecord> {
        match self {
            Self::Release => None,
            Self::Retry { attempt, .. }
            | Self::Complete { attempt, .. }
            | Self::Fail { attempt } => Some(attempt),
        }
    }

    pub fn effects(&self) -> Option<&JobEffects> {
        match self {
            Self::Complete { effects, .. } => effects.as_ref(),
            _ => None,
        }
    }

    /// The job's new due time, if the transition changes it.
    pub fn run_at(&self) -> Option<Timestamp> {
        match self {
            Self::Retry { run_at, .. } => Some(*run_at),
            _ => None,
        }
    }
}
