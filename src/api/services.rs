//! Registering services, and calling them from jobs.

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    response::Response,
    routing::any,
};
use http::{StatusCode, Uri};
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::{ApiError, ApiResult},
    extract::{NamePath, PathParams},
    request_body::{BufferedBody, JsonBody, read_body},
    response_body::{Streamed, attach_permit},
    responses::{declare_listing, select_put_status},
};
use crate::control::{
    Caller,
    services::{ServiceInput, ServiceView},
};

pub const CALL_ROUTE: &str = "/services/{name}/call";
const MAX_CALL_BODY_BYTES: usize = 32 << 20;

pub fn build_app_routes() -> Routes {
    let paths = ["", "/", "/{*path}"].map(|subpath| format!("{CALL_ROUTE}{subpath}"));
    paths.iter().fold(Routes::new(), |routes, path| routes.route(path, any(call_service)))
}

pub fn build_admin_routes() -> Routes {
    Routes::new().routes(routes!(list_services)).routes(routes!(
        get_service,
        put_service,
        delete_service
    ))
}

declare_listing!(Services { services: ServiceView });

/// Call a service from a running job, with the job's context token
#[utoipa::path(method(get, post, put, patch, delete), path = "/services/{name}/call/{path}", tag = "services",
    params(NamePath, ("path" = String, Path, description = "Relative to the service's URL; it may contain slashes")),
    responses((status = "default", description = "The service's response, or the gateway's error")))]
pub async fn call_service(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(service): PathParams<NamePath>,
    request: Request,
) -> ApiResult<Response> {
    let (mut head, body) = request.into_parts();
    // Taken from the raw URI, since the path parameter has been decoded.
    let subpath = head.uri.path().splitn(5, '/').nth(4).unwrap_or_default();
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    head.uri = Uri::try_from(format!("/{subpath}{query}")).map_err(ApiError::malformed)?;
    head.extensions.clear();

    let tenant = api.control.resolver.resolve_caller(&caller);
    let body = read_body(&api.control.request_memory, tenant, body, MAX_CALL_BODY_BYTES).await?;
    let BufferedBody { bytes, permit } =
        body.ok_or_else(|| ApiError::too_large(MAX_CALL_BODY_BYTES))?;
    let request = Request::from_parts(head, attach_permit(bytes.into(), permit));
    let mut response =
        api.control.service_proxy.call_service(&caller, &service.name, request).await?;
    response.extensions_mut().insert(Streamed);
    Ok(response.map(Body::new))
}

/// List services
#[utoipa::path(get, path = "/services", tag = "services", responses((status = 200, description = "The services", body = Services)))]
async fn list_services(State(api): State<ApiState>, caller: Caller) -> ApiResult<Json<Services>> {
    Ok(Json(Services { services: api.control.service_registry.list_services(&caller).await? }))
}

/// Read a service
#[utoipa::path(get, path = "/services/{name}", tag = "services", params(NamePath), responses((status = 200, description = "The service", body = ServiceView)))]
async fn get_service(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<NamePath>,
) -> ApiResult<Json<ServiceView>> {
    Ok(Json(api.control.service_registry.get_service(&caller, &path.name).await?))
}

/// Register or change a service
#[utoipa::path(put, path = "/services/{name}", tag = "services", params(NamePath), request_body = ServiceInput,
    responses((status = 200, description = "Changed", body = ServiceView),
              (status = 201, description = "Registered, with the secret that is shown only once", body = ServiceView)))]
async fn put_service(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<NamePath>,
    JsonBody(input, _permit): JsonBody<ServiceInput>,
) -> ApiResult<(StatusCode, Json<ServiceView>)> {
    let service = api.control.service_registry.put_service(&caller, &path.name, input).await?;
    Ok((select_put_status(service.signing_secret.is_some()), Json(service)))
}

/// Delete a service
#[utoipa::path(delete, path = "/services/{name}", tag = "services", params(NamePath), responses((status = 204, description = "Deleted")))]
async fn delete_service(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<NamePath>,
) -> ApiResult<StatusCode> {
    api.control.service_registry.delete_service(&caller, &path.name).await?;
    Ok(StatusCode::NO_CONTENT)
}
