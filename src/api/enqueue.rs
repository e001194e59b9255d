//! Enqueueing.

use axum::{
    Json,
    extract::{Request, State},
};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{InstallationPath, NamePath, PathParams},
    request_body::{BufferedBody, default_to_empty_object, read_body},
};
use crate::{
    control::{
        Caller, ControlError,
        enqueue::{EnqueueRequest, EnqueueTarget},
    },
    engine::enqueue::Accepted,
    model::{JobId, Scope},
    protocol::{
        enqueue::{
            EnqueueBatch, EnqueueErrorKind, EnqueueItem, MAX_BATCH_JOBS, MAX_ITEM_BYTES,
            body_too_large,
        },
        headers::{PORTAL_KEY, PortalKeyHeader, TRACEPARENT},
    },
};

pub fn build_app_routes() -> Routes {
    Routes::new().routes(routes!(enqueue)).routes(routes!(enqueue_batch))
}

pub fn build_admin_routes() -> Routes {
    Routes::new()
        .routes(routes!(enqueue_in_installation))
        .routes(routes!(enqueue_batch_in_installation))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AcceptedBatch {
    /// In the order of the request.
    pub ids: Vec<JobId>,
}

/// Enqueue a job
#[utoipa::path(post, path = "/queues/{name}/jobs", tag = "enqueueing", params(NamePath, PortalKeyHeader),
    request_body = EnqueueItem, responses((status = 202, description = "Committed", body = Accepted)))]
async fn enqueue(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(queue): PathParams<NamePath>,
    request: Request,
) -> ApiResult<(StatusCode, Json<Accepted>)> {
    submit_job(&api, &caller, None, &queue.name, request).await
}

/// Enqueue up to 1,000 jobs, all or none
#[utoipa::path(post, path = "/jobs/batch", tag = "enqueueing", params(PortalKeyHeader),
    request_body = EnqueueBatch, responses((status = 202, description = "Committed", body = AcceptedBatch)))]
async fn enqueue_batch(
    State(api): State<ApiState>,
    caller: Caller,
    request: Request,
) -> ApiResult<(StatusCode, Json<AcceptedBatch>)> {
    submit_batch(&api, &caller, None, request).await
}

/// Enqueue a job as an admin
#[utoipa::path(post, path = "/apps/{app}/env/{env}/portals/{portal}/queues/{name}/jobs", tag = "enqueueing",
    params(InstallationPath, NamePath), request_body = EnqueueItem,
    responses((status = 202, description = "Committed", body = Accepted)))]
async fn enqueue_in_installation(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(queue): PathParams<NamePath>,
    request: Request,
) -> ApiResult<(StatusCode, Json<Accepted>)> {
    submit_job(&api, &caller, Some(&path.to_scope()), &queue.name, request).await
}

/// Enqueue up to 1,000 jobs as an admin, all or none
#[utoipa::path(post, path = "/apps/{app}/env/{env}/portals/{portal}/jobs/batch", tag = "enqueueing",
    params(InstallationPath), request_body = EnqueueBatch,
    responses((status = 202, description = "Committed", body = AcceptedBatch)))]
async fn enqueue_batch_in_installation(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    request: Request,
) -> ApiResult<(StatusCode, Json<AcceptedBatch>)> {
    submit_batch(&api, &caller, Some(&path.to_scope()), request).await
}

async fn submit_batch(
    api: &ApiState,
    caller: &Caller,
    installation: Option<&Scope>,
    request: Request,
) -> ApiResult<(StatusCode, Json<AcceptedBatch>)> {
    let accepted = submit_jobs(api, caller, installation, None, request).await?;
    let ids = accepted.iter().map(|job| job.id).collect();
    Ok((StatusCode::ACCEPTED, Json(AcceptedBatch { ids })))
}

async fn submit_job(
    api: &ApiState,
    caller: &Caller,
    installation: Option<&Scope>,
    queue: &str,
    request: Request,
) -> ApiResult<(StatusCode, Json<Accepted>)> {
    let job = submit_jobs(api, caller, installation, Some(queue), request).await?.pop();
    Ok((StatusCode::ACCEPTED, Json(job.ok_or(ControlError::NotFound("job"))?)))
}

/// `installation` is set on an admin's route, and `queue` for a single job.
async fn submit_jobs(
    api: &ApiState,
    caller: &Caller,
    installation: Option<&Scope>,
    queue: Option<&str>,
    request: Request,
) -> ApiResult<Vec<Accepted>> {
    let (head, body) = request.into_parts();
    let portal = head.headers.get(PORTAL_KEY).map(|key| String::from_utf8_lossy(key.as_bytes()));
    let portal_filter = portal.as_deref().map(Scope::portal).unwrap_or_default();
    let tenant =
        api.control.resolver.resolve_tenant(caller, installation.unwrap_or(&portal_filter));

    let max_bytes = MAX_ITEM_BYTES * if queue.is_some() { 1 } else { MAX_BATCH_JOBS };
    let body = read_body(&api.control.request_memory, tenant, body, max_bytes).await?;
    let BufferedBody { bytes, permit } = body.ok_or_else(|| match queue {
        Some(_) => body_too_large(),
        None => EnqueueErrorKind::TooLarge
            .with_message("the batch is larger than 1,000 jobs of 64 KiB can be"),
    })?;
    let request = EnqueueRequest {
        target: installation.map_or(
            EnqueueTarget::Caller { portal: portal.as_deref() },
            EnqueueTarget::Installation,
        ),
        queue,
        json: default_to_empty_object(bytes),
        traceparent: head.headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()),
    };
    Ok(api.control.enqueue.enqueue_jobs(caller, request, permit).await?)
}
