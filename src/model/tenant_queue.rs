//! A tenant queue is one queue or schedule of one installation: the unit that jobs wait in.

use std::{ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Flow, Installation, JobPolicy, JobTypeId, QueueId, QueueSpec, ScheduleSpec};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    sqlx::Encode,
    sqlx::Decode,
    utoipa::ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum JobKind {
    Schedule,
    Queue,
}

impl JobKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Schedule => "schedule",
            Self::Queue => "queue",
        }
    }
}

#[derive(Clone, Debug)]
pub struct TenantQueue {
    pub id: QueueId,
    pub type_id: JobTypeId,
    pub paused: bool,
    /// No longer declared. It is kept for its history, and a job that is still found in it fails.
    pub removed: bool,
    /// Shared by every installation of one manifest.
    pub rules: Arc<QueueRules>,
}

#[derive(Debug, PartialEq)]
pub struct QueueRules {
    pub kind: JobKind,
    pub name: String,
    pub policy: JobPolicy,
    pub flow: Flow,
    pub handler: Option<String>,
    /// An admin's schedule may send its requests to this queue's handler.
    pub queue: Option<String>,
}

impl QueueRules {
    pub fn from_queue_spec(spec: &QueueSpec) -> Self {
        Self {
            policy: spec.policy.clone(),
            flow: spec.flow,
            ..Self::with_defaults(JobKind::Queue, &spec.name)
        }
    }

    pub fn from_schedule_spec(spec: &ScheduleSpec, queue: Option<String>) -> Self {
        Self {
            policy: spec.policy.clone(),
            flow: Flow { concurrency: Some(1), circuit_breaker: false, ..Flow::default() },
            handler: spec.handler.clone(),
            queue,
            ..Self::with_defaults(JobKind::Schedule, &spec.name)
        }
    }

    /// Default rules, for a removed queue.
    pub fn with_defaults(kind: JobKind, name: &str) -> Self {
        let (policy, flow) = Default::default();
        Self { kind, name: name.to_owned(), policy, flow, handler: None, queue: None }
    }

    /// The kind and name of the handler that gets this queue's requests.
    pub fn target(&self) -> (JobKind, &str) {
        match &self.queue {
            Some(queue) => (JobKind::Queue, queue),
            None => (self.kind, &self.name),
        }
    }
}

/// A queue together with the installation that it belongs to.
#[derive(Clone)]
pub struct QueueRef {
    pub installation: Arc<Installation>,
    pub queue: TenantQueue,
}

impl QueueRef {
    pub fn new(installation: &Arc<Installation>, queue: &TenantQueue) -> Self {
        Self { installation: installation.clone(), queue: queue.clone() }
    }

    pub fn id(&self) -> QueueId {
        self.queue.id
    }

    pub fn rules(&self) -> &QueueRules {
        &self.queue.rules
    }

    pub fn is_schedule(&self) -> bool {
        self.rules().kind == JobKind::Schedule
    }
}

impl Deref for QueueRef {
    type Target = TenantQueue;

    fn deref(&self) -> &TenantQueue {
        &self.queue
    }
}
