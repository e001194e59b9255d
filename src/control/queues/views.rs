//! The JSON types of queues.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{QueueSpec, Timestamp};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueView {
    #[serde(flatten)]
    pub spec: QueueSpec,
    pub pending: i64,
    pub running: i64,
    /// When the first pending job is, or was, due.
    pub first_due_at: Option<Timestamp>,
    pub paused: bool,
    /// Whether its circuit breaker is open.
    pub held: bool,
    pub held_since: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QueuePatch {
    pub paused: bool,
}
