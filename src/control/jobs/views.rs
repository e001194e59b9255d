//! The JSON types of jobs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{
    queries::{HistoryFilter, JobRow},
    queue_filter::QueueFilter,
};
use crate::{
    control::{Caller, ControlError, ControlResult, json_fields::to_raw_json},
    model::{Attempt, JobId, JobKind, JobStatus, PortalId, QueueRef, Scope, Timestamp, Trigger},
    protocol::context::User,
};

/// Allows for another gateway's clock being ahead of this one's.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    pub id: JobId,
    pub kind: JobKind,
    pub name: String,
    pub app: String,
    pub env: String,
    /// The portal's key.
    pub portal: String,
    pub portal_id: PortalId,
    pub status: JobStatus,
    pub trigger: Trigger,
    #[schema(value_type = Value)]
    pub body: Box<RawValue>,
    #[schema(value_type = Option<Object>)]
    pub user: Option<User<'static>>,
    pub order_key: Option<String>,
    /// While the job is pending, the time of its next attempt.
    pub run_at: Timestamp,
    pub scheduled_time: Timestamp,
    /// The enqueuing job's id, else the user's `sub`, else the token's name.
    pub scheduled_by: Option<String>,
    pub created_at: Timestamp,
    /// When the latest attempt started.
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub attempts: i32,
    pub error_message: Option<String>,
    pub summary: Option<String>,
    #[schema(value_type = Option<Value>)]
    pub result: Option<Box<RawValue>>,
    /// The attempts that have ended. Omitted from listings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<Attempt>>,
}

impl JobView {
    pub(super) fn new(job: JobRow, queue: &QueueRef) -> Self {
        let installation = &queue.installation;
        Self {
            id: job.id,
            kind: queue.rules().kind,
            name: queue.rules().name.clone(),
            app: installation.environment.app.clone(),
            env: installation.environment.name.clone(),
            portal: installation.portal.key.clone(),
            portal_id: installation.portal.id,
            status: job.status,
            trigger: job.trigger,
            body: to_raw_json(job.body),
            user: job.user_sub.map(|sub| User { sub: sub.into() }),
            order_key: job.order_key,
            run_at: job.run_at,
            scheduled_time: job.scheduled_at,
            scheduled_by: job.scheduled_by,
            created_at: job.created_at,
            started_at: job.started_at,
            completed_at: job.finished_at,
            attempts: job.attempts,
            error_message: job.error_message,
            summary: job.summary,
            result: job.result.map(to_raw_json),
            history: None,
        }
    }
}

/// A job for a list on the dashboard. Its `view` has neither a body nor a result.
pub struct JobPreview {
    pub view: JobView,
    /// The start of the body's text.
    pub body_prefix: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub count: i64,
    pub dry_run: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, IntoParams, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    pub app: Option<String>,
    pub env: Option<String>,
    /// A portal's key.
    pub portal: Option<String>,
    pub kind: Option<JobKind>,
    pub name: Option<String>,
    pub status: Option<JobStatus>,
    pub ended_after: Option<Timestamp>,
    pub ended_before: Option<Timestamp>,
    /// For a listing: 1 to 1,000, and 50 by default. A page also ends at about 4 MiB.
    pub limit: Option<u32>,
    /// For a listing: the previous page's `nextCursor`.
    pub cursor: Option<String>,
    /// For a replay: only count.
    pub dry_run: Option<bool>,
}

impl JobQuery {
    /// Fails if the filter is outside the caller's scope.
    pub(super) fn to_queue_filter(&self, caller: &Caller) -> ControlResult<QueueFilter> {
        let filter =
            Scope { app: self.app.clone(), env: self.env.clone(), portal: self.portal.clone() };
        let scope =
            caller.scope().intersect(&filter).ok_or(ControlError::NotFound("installation"))?;
        Ok(QueueFilter { scope, kind: self.kind, name: self.name.clone() })
    }

    pub(super) fn to_history_filter(
        &self,
        statuses: Vec<JobStatus>,
        now: Timestamp,
    ) -> HistoryFilter {
        let latest = now + MAX_CLOCK_SKEW;
        let before = self.ended_before.map_or(latest, |before| before.min(latest));
        let after = self.ended_after.unwrap_or(Timestamp::EPOCH);
        HistoryFilter { statuses, after, before: (before, JobId::default()) }
    }
}
