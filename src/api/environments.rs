//! Apps and their environments.

use axum::{Json, extract::State};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{CascadeQuery, EnvironmentPath, PathParams, QueryParams},
    request_body::JsonBody,
    responses::{declare_listing, select_put_status},
};
use crate::{
    control::{
        Caller, ControlError,
        apps::{
            DeployInput, Deployed, EnvironmentPatch, EnvironmentView, RollbackInput, RotateInput,
            Rotated,
        },
    },
    model::Scope,
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_apps))
        .routes(routes!(get_app, delete_app))
        .routes(routes!(list_environments))
        .routes(routes!(get_environment, deploy, patch_environment, delete_environment))
        .routes(routes!(rollback))
        .routes(routes!(rotate_secret))
}

declare_listing!(Apps { apps: App });

#[derive(Serialize, Deserialize, ToSchema)]
pub struct App {
    pub app: String,
    pub environments: Vec<EnvironmentView>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct AppPath {
    app: String,
}

impl AppPath {
    fn into_scope(self) -> Scope {
        Scope { app: Some(self.app), ..Scope::default() }
    }
}

async fn read_apps(api: &ApiState, caller: &Caller, filter: &Scope) -> ApiResult<Vec<App>> {
    let mut apps: Vec<App> = Vec::new();
    for environment in api.control.apps.list_environments(caller, filter).await? {
        match apps.last_mut().filter(|last| last.app == environment.app) {
            Some(app) => app.environments.push(environment),
            None => {
                apps.push(App { app: environment.app.clone(), environments: vec![environment] })
            }
        }
    }
    Ok(apps)
}

/// List apps with their environments
#[utoipa::path(get, path = "/apps", tag = "apps", responses((status = 200, description = "Those in the token's scope", body = Apps)))]
async fn list_apps(State(api): State<ApiState>, caller: Caller) -> ApiResult<Json<Apps>> {
    Ok(Json(Apps { apps: read_apps(&api, &caller, &Scope::default()).await? }))
}

/// Read an app
#[utoipa::path(get, path = "/apps/{app}", tag = "apps", params(AppPath), responses((status = 200, description = "The app", body = App)))]
async fn get_app(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<AppPath>,
) -> ApiResult<Json<App>> {
    Ok(Json(
        read_apps(&api, &caller, &path.into_scope())
            .await?
            .pop()
            .ok_or(ControlError::NotFound("app"))?,
    ))
}

/// List an app's environments
#[utoipa::path(get, path = "/apps/{app}/env", tag = "apps", params(AppPath), responses((status = 200, description = "The app", body = App)))]
async fn list_environments(
    api: State<ApiState>,
    caller: Caller,
    path: PathParams<AppPath>,
) -> ApiResult<Json<App>> {
    get_app(api, caller, path).await
}

/// Delete an app with all its environments
#[utoipa::path(delete, path = "/apps/{app}", tag = "apps", params(AppPath, CascadeQuery), responses((status = 204, description = "Deleted")))]
async fn delete_app(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<AppPath>,
    QueryParams(options): QueryParams<CascadeQuery>,
) -> ApiResult<StatusCode> {
    api.control.apps.delete_environments(&caller, &path.into_scope(), options.cascade).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read an environment
#[utoipa::path(get, path = "/apps/{app}/env/{env}", tag = "apps", params(EnvironmentPath),
    responses((status = 200, description = "The environment", body = EnvironmentView)))]
async fn get_environment(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
) -> ApiResult<Json<EnvironmentView>> {
    Ok(Json(api.control.apps.get_environment(&caller, &path.to_scope()).await?))
}

/// Deploy a manifest
#[utoipa::path(put, path = "/apps/{app}/env/{env}", tag = "apps", params(EnvironmentPath), request_body = DeployInput,
    responses((status = 200, description = "What changed", body = Deployed),
              (status = 201, description = "The first deploy, with the secrets that are shown only once", body = Deployed)))]
async fn deploy(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    JsonBody(input, _permit): JsonBody<DeployInput>,
) -> ApiResult<(StatusCode, Json<Deployed>)> {
    let deployed =
        api.control.deploys.deploy_manifest(&caller, &path.app, &path.env, input).await?;
    Ok((select_put_status(deployed.created && !deployed.dry_run), Json(deployed)))
}

/// Pause or resume an environment, or set its alert URL
#[utoipa::path(patch, path = "/apps/{app}/env/{env}", tag = "apps", params(EnvironmentPath), request_body = EnvironmentPatch,
    responses((status = 200, description = "The environment", body = EnvironmentView)))]
async fn patch_environment(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    JsonBody(patch, _permit): JsonBody<EnvironmentPatch>,
) -> ApiResult<Json<EnvironmentView>> {
    Ok(Json(api.control.apps.patch_environment(&caller, &path.to_scope(), patch).await?))
}

/// Delete an environment
#[utoipa::path(delete, path = "/apps/{app}/env/{env}", tag = "apps", params(EnvironmentPath, CascadeQuery), responses((status = 204, description = "Deleted")))]
async fn delete_environment(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    QueryParams(options): QueryParams<CascadeQuery>,
) -> ApiResult<StatusCode> {
    api.control.apps.delete_environments(&caller, &path.to_scope(), options.cascade).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Roll back to the previous manifest
#[utoipa::path(post, path = "/apps/{app}/env/{env}/rollback", tag = "apps", params(EnvironmentPath), request_body = RollbackInput,
    responses((status = 200, description = "What changed", body = Deployed)))]
async fn rollback(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    JsonBody(input, _permit): JsonBody<RollbackInput>,
) -> ApiResult<Json<Deployed>> {
    Ok(Json(api.control.deploys.roll_back_manifest(&caller, &path.to_scope(), input).await?))
}

/// Replace the signing secret
#[utoipa::path(post, path = "/apps/{app}/env/{env}/secret/rotate", tag = "apps", params(EnvironmentPath), request_body = RotateInput,
    responses((status = 200, description = "The new secrets, shown only once", body = Rotated)))]
async fn rotate_secret(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<EnvironmentPath>,
    JsonBody(input, _permit): JsonBody<RotateInput>,
) -> ApiResult<Json<Rotated>> {
    Ok(Json(api.control.apps.rotate_secret(&caller, &path.to_scope(), input).await?))
}
