//! Jobs and their attempts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ClaimToken, JobId, QueueId, Timestamp};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    sqlx::Encode,
    sqlx::Decode,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum JobStatus {
    /// Waiting for its time, a slot or a retry.
    Pending,
    Running,
    Done,
    Failed,
    Cancelled,
    /// The record of a schedule's missed times.
    Skipped,
}

impl JobStatus {
    pub const ENDED: [Self; 4] = [Self::Done, Self::Failed, Self::Cancelled, Self::Skipped];

    pub fn has_ended(self) -> bool {
        Self::ENDED.contains(&self)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Encode, sqlx::Decode, ToSchema,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum Trigger {
    Enqueue,
    Schedule,
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AttemptOutcome {
    Done,
    /// The app rejected the job permanently.
    Rejected,
    Error,
    Timeout,
    /// The gateway stopped before the response arrived.
    Interrupted,
}

/// One entry of a job's history. Stored as JSON, so a change to its fields needs a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub attempt: i32,
    pub outcome: AttemptOutcome,
    pub http_status: Option<u16>,
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub logs: Vec<LogLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
}

impl Attempt {
    pub fn to_log_line(&self) -> String {
        // Strings and numbers always serialize.
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }

    pub fn from_log(log: &str) -> serde_json::Result<Vec<Self>> {
        log.lines().map(serde_json::from_str).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    pub level: String,
    pub message: String,
}

/// The user, admin or trace that enqueued a job.
#[derive(Clone, Debug, Default, sqlx::FromRow)]
pub struct JobOrigin {
    pub user_sub: Option<String>,
    pub scheduled_by: Option<String>,
    pub traceparent: Option<String>,
}

/// How often a job has been tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, sqlx::FromRow)]
pub struct AttemptCounts {
    pub attempts: i32,
    /// Attempts since the last replay that used up a retry.
    pub failures: i16,
    pub interruptions: i16,
}

/// A job's position in a queue or a listing: a time, and its id to break ties.
pub type Position = (Timestamp, JobId);

/// Where Postgres stored a job's row: a `tid` in its binary form. The row may have moved since.
#[derive(Clone, Copy, Debug, sqlx::Encode, sqlx::Decode)]
pub struct RowHint(pub [u8; 6]);

/// A job whose row shows a claim.
#[derive(Clone, Debug)]
pub struct ClaimedJob {
    pub id: JobId,
    pub queue_id: QueueId,
    pub claim: ClaimToken,
    /// Unset for a job that was claimed on insert.
    pub row_hint: Option<RowHint>,
    pub run_at: Timestamp,
    pub scheduled_at: Timestamp,
    pub trigger: Trigger,
    pub run_id: Option<i64>,
    pub counts: AttemptCounts,
    pub origin: JobOrigin,
    /// JSON, exactly as it was enqueued.
    pub body: String,
}
