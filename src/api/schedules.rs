//! An installation's schedules.

use axum::{Json, extract::State};
use http::StatusCode;
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{InstallationPath, NamePath, PathParams},
    jobs::Job,
    request_body::JsonBody,
    responses::{declare_listing, select_put_status},
};
use crate::control::{
    Caller,
    schedules::{OwnScheduleInput, RunInput, SchedulePatch, ScheduleView},
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_schedules))
        .routes(routes!(get_schedule, put_schedule, patch_schedule, delete_schedule))
        .routes(routes!(run_schedule))
}

declare_listing!(Schedules { schedules: ScheduleView });

/// List an installation's schedules
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals/{portal}/schedules", tag = "schedules", params(InstallationPath),
    responses((status = 200, description = "The schedules", body = Schedules)))]
async fn list_schedules(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
) -> ApiResult<Json<Schedules>> {
    Ok(Json(Schedules {
        schedules: api.control.schedule_reader.list_schedules(&caller, &path.to_scope()).await?,
    }))
}

/// Read a schedule
#[utoipa::path(get, path = "/apps/{app}/env/{env}/portals/{portal}/schedules/{name}", tag = "schedules", params(InstallationPath, NamePath),
    responses((status = 200, description = "The schedule", body = ScheduleView)))]
async fn get_schedule(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(schedule): PathParams<NamePath>,
) -> ApiResult<Json<ScheduleView>> {
    Ok(Json(
        api.control.schedule_reader.get_schedule(&caller, &path.to_scope(), &schedule.name).await?,
    ))
}

/// Create or replace an admin's own schedule
#[utoipa::path(put, path = "/apps/{app}/env/{env}/portals/{portal}/schedules/{name}", tag = "schedules", params(InstallationPath, NamePath),
    request_body = OwnScheduleInput,
    responses((status = 200, description = "Replaced", body = ScheduleView), (status = 201, description = "Created", body = ScheduleView)))]
async fn put_schedule(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(schedule): PathParams<NamePath>,
    JsonBody(input, _permit): JsonBody<OwnScheduleInput>,
) -> ApiResult<(StatusCode, Json<ScheduleView>)> {
    let schedule = api
        .control
        .schedule_writer
        .put_schedule(&caller, &path.to_scope(), &schedule.name, input)
        .await?;
    Ok((select_put_status(schedule.created), Json(schedule)))
}

/// Enable, disable or override a schedule, which holds across deploys
#[utoipa::path(patch, path = "/apps/{app}/env/{env}/portals/{portal}/schedules/{name}", tag = "schedules", params(InstallationPath, NamePath),
    request_body = SchedulePatch, responses((status = 200, description = "The schedule", body = ScheduleView)))]
async fn patch_schedule(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(schedule): PathParams<NamePath>,
    JsonBody(patch, _permit): JsonBody<SchedulePatch>,
) -> ApiResult<Json<ScheduleView>> {
    Ok(Json(
        api.control
            .schedule_writer
            .patch_schedule(&caller, &path.to_scope(), &schedule.name, patch)
            .await?,
    ))
}

/// Delete an admin's own schedule
#[utoipa::path(delete, path = "/apps/{app}/env/{env}/portals/{portal}/schedules/{name}", tag = "schedules", params(InstallationPath, NamePath),
    responses((status = 204, description = "Deleted")))]
async fn delete_schedule(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(schedule): PathParams<NamePath>,
) -> ApiResult<StatusCode> {
    api.control.schedule_writer.delete_schedule(&caller, &path.to_scope(), &schedule.name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Run a schedule now
#[utoipa::path(post, path = "/apps/{app}/env/{env}/portals/{portal}/schedules/{name}/run", tag = "schedules", params(InstallationPath, NamePath),
    request_body = RunInput, responses((status = 202, description = "The run's job", body = Job)))]
async fn run_schedule(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<InstallationPath>,
    PathParams(schedule): PathParams<NamePath>,
    JsonBody(input, _permit): JsonBody<RunInput>,
) -> ApiResult<(StatusCode, Json<Job>)> {
    let id = api
        .control
        .schedule_writer
        .run_schedule(&caller, &path.to_scope(), &schedule.name, input)
        .await?;
    Ok((StatusCode::ACCEPTED, Json(Job { id })))
}
