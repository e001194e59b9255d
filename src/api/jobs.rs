//! Reading, cancelling and replaying jobs.

use axum::{Json, extract::State};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::{ApiError, ApiResult},
    extract::{PathParams, QueryParams},
    request_body::JsonBody,
    responses::declare_listing,
};
use crate::{
    control::{
        Caller,
        jobs::{JobQuery, JobView, Replayed},
    },
    model::JobId,
};

pub fn build_app_routes() -> Routes {
    Routes::new().routes(routes!(list_jobs)).routes(routes!(get_job)).routes(routes!(cancel_job))
}

pub fn build_admin_routes() -> Routes {
    Routes::new()
        .routes(routes!(delete_job))
        .routes(routes!(replay_job))
        .routes(routes!(replay_jobs))
}

declare_listing!(paged Jobs { jobs: JobView });

#[derive(Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Path)]
pub struct Job {
    pub id: JobId,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Cancelled {
    pub cancelled: bool,
}

/// List jobs: live ones soonest first, then ended ones newest first
#[utoipa::path(get, path = "/jobs", tag = "jobs", params(JobQuery), responses((status = 200, description = "A page", body = Jobs)))]
async fn list_jobs(
    State(api): State<ApiState>,
    caller: Caller,
    QueryParams(query): QueryParams<JobQuery>,
) -> ApiResult<Json<Jobs>> {
    Ok(Json(api.control.job_reader.list_jobs(&caller, &query).await?.into()))
}

/// Read a job with its attempts
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", params(Job), responses((status = 200, description = "The job", body = JobView)))]
async fn get_job(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(job): PathParams<Job>,
) -> ApiResult<Json<JobView>> {
    Ok(Json(api.control.job_reader.get_job(&caller, job.id).await?))
}

/// Cancel a job if it is pending
#[utoipa::path(post, path = "/jobs/{id}/cancel", tag = "jobs", params(Job),
    responses((status = 200, description = "Whether it will now never be sent", body = Cancelled)))]
async fn cancel_job(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(job): PathParams<Job>,
) -> ApiResult<Json<Cancelled>> {
    Ok(Json(Cancelled { cancelled: api.control.job_writer.cancel_job(&caller, job.id).await? }))
}

/// Delete an ended job from the history
#[utoipa::path(delete, path = "/jobs/{id}", tag = "jobs", params(Job), responses((status = 204, description = "Deleted")))]
async fn delete_job(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(job): PathParams<Job>,
) -> ApiResult<StatusCode> {
    api.control.job_writer.delete_job(&caller, job.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Run a failed or cancelled job again, with the same id and fresh retries
#[utoipa::path(post, path = "/jobs/{id}/replay", tag = "jobs", params(Job), responses((status = 202, description = "Pending", body = Job)))]
async fn replay_job(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(job): PathParams<Job>,
) -> ApiResult<(StatusCode, Json<Job>)> {
    api.control.job_writer.replay_job(&caller, job.id).await?;
    Ok((StatusCode::ACCEPTED, Json(job)))
}

/// Replay every failed job that matches, or with `status` every cancelled one
///
/// The filters may be in the body or in the query.
#[utoipa::path(post, path = "/jobs/replay", tag = "jobs", params(JobQuery), request_body = JobQuery,
    responses((status = 200, description = "How many matched", body = Replayed)))]
async fn replay_jobs(
    State(api): State<ApiState>,
    caller: Caller,
    QueryParams(in_query): QueryParams<JobQuery>,
    JsonBody(in_body, _permit): JsonBody<JobQuery>,
) -> ApiResult<Json<Replayed>> {
    let dry_run = in_query.dry_run.max(in_body.dry_run);
    let mut filters = [in_query, in_body]
        .map(|filter| JobQuery { dry_run: None, ..filter })
        .into_iter()
        .filter(|filter| *filter != JobQuery::default());
    let filter = filters.next().unwrap_or_default();
    if filters.next().is_some() {
        return Err(ApiError::malformed(
            "give the filters in the body or in the query, not in both",
        ));
    }
    Ok(Json(api.control.job_writer.replay_jobs(&caller, &JobQuery { dry_run, ..filter }).await?))
}
