//! Installations and their queues.

use axum::{Json, extract::State};
use http::StatusCode;
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{EnvironmentPath, InstallationPath, NamePath, PathParams, QueryParams},
    request_body::JsonBody,
    responses::{declare_listing, select_put_status},
};
use crate::{
    control::{
        Caller, NameQuery,
        installations::{InstallationInput, InstallationView},
        queues::{QueuePatch, QueueView},
    },
    model::Scope,
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_installations))
        .routes(routes!(list_installations_of_environment))
        .routes(routes!(get_installation, put_installation, uninstall))
        .routes(routes!(list_queues))
        .routes(routes!(get_queue, patch_queue))
}

declare_listing!(paged Installations { installations: InstallationView });
declare_listing!(Queues { queues: QueueView });

/// List every installation in the token's scope
#[utoipa::path(get, path = "/installations", tag = "installations", params(NameQuery),
    responses((status = 200, description = "A page", body = Installations)))]
async fn list_installations(
    State(api): State<ApiState>,
    caller: Caller,
    QueryParams(query): QueryParams<NameQuery>,
) -> ApiResult<Json<Installations>> {
    Ok(Json(
        api.control
            .installations
            .list_installations(&caller, &Scope::default(), query)
            .await?
            .into(),
    ))
}

/// List an environment's installations
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals", tag = "installations", params(EnvironmentPath, NameQuery),
    responses((status = 200, description = "A page", body = Installations)))]
async fn list_installations_of_environment(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    QueryParams(query): QueryParams<NameQuery>,
) -> ApiResult<Json<Installations>> {
    let page =
        api.control.installations.list_installations(&caller, &path.to_scope(), query).await?;
    if page.items.is_empty() {
        // An unknown environment is 404, not an empty page.
        api.control.apps.get_environment(&caller, &path.to_scope()).await?;
    }
    Ok(Json(page.into()))
}

/// Read an installation
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals/{portal}", tag = "installations", params(InstallationPath),
    responses((status = 200, description = "The installation", body = InstallationView)))]
async fn get_installation(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
) -> ApiResult<Json<InstallationView>> {
    Ok(Json(api.control.installations.get_installation(&caller, &path.to_scope()).await?))
}

/// Install an environment in a portal, or change that installation
#[utoipa::path(put, path = "/apps/{app}/env/{env}/portals/{portal}", tag = "installations", params(InstallationPath),
    request_body = InstallationInput,
    responses((status = 200, description = "Changed", body = InstallationView), (status = 201, description = "Installed", body = InstallationView)))]
async fn put_installation(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    JsonBody(input, _permit): JsonBody<InstallationInput>,
) -> ApiResult<(StatusCode, Json<InstallationView>)> {
    let installation =
        api.control.installations.put_installation(&caller, &path.to_scope(), input).await?;
    Ok((select_put_status(installation.created), Json(installation)))
}

/// Uninstall, deleting the installation's jobs and history
#[utoipa::path(delete, path = "/apps/{app}/env/{env}/portals/{portal}", tag = "installations", params(InstallationPath),
    responses((status = 204, description = "Deleted")))]
async fn uninstall(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
) -> ApiResult<StatusCode> {
    api.control.installations.delete_installation(&caller, &path.to_scope()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List an installation's queues
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals/{portal}/queues", tag = "queues", params(InstallationPath),
    responses((status = 200, description = "The queues", body = Queues)))]
async fn list_queues(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
) -> ApiResult<Json<Queues>> {
    Ok(Json(Queues { queues: api.control.queues.list_queues(&caller, &path.to_scope()).await? }))
}

/// Read a queue
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals/{portal}/queues/{name}", tag = "queues", params(InstallationPath, NamePath),
    responses((status = 200, description = "The queue", body = QueueView)))]
async fn get_queue(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(queue): PathParams<NamePath>,
) -> ApiResult<Json<QueueView>> {
    Ok(Json(api.control.queues.get_queue(&caller, &path.to_scope(), &queue.name).await?))
}

/// Pause or resume a queue
#[utoipa::path(patch, path = "/apps/{app}/env/{env}/portals/{portal}/queues/{name}", tag = "queues", params(InstallationPath, NamePath),
    request_body = QueuePatch, responses((status = 200, description = "The queue", body = QueueView)))]
async fn patch_queue(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(queue): PathParams<NamePath>,
    JsonBody(patch, _permit): JsonBody<QueuePatch>,
) -> ApiResult<Json<QueueView>> {
    Ok(Json(api.control.queues.patch_queue(&caller, &path.to_scope(), &queue.name, patch).await?))
}
