//! Portals.

use axum::{Json, extract::State};
use http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{CascadeQuery, PathParams, QueryParams},
    request_body::JsonBody,
    responses::{declare_listing, select_put_status},
};
use crate::{
    control::{
        Caller, NameQuery,
        portals::{PortalInput, PortalView, SavedPortal},
    },
    model::Scope,
};

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(list_portals)).routes(routes!(
        get_portal,
        put_portal,
        delete_portal
    ))
}

declare_listing!(paged Portals { portals: PortalView });

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct PortalPath {
    key: String,
}

/// List portals
#[utoipa::path(get, path = "/portals", tag = "portals", params(NameQuery), responses((status = 200, description = "A page", body = Portals)))]
async fn list_portals(
    State(api): State<ApiState>,
    caller: Caller,
    QueryParams(query): QueryParams<NameQuery>,
) -> ApiResult<Json<Portals>> {
    Ok(Json(api.control.portals.list_portals(&caller, &Scope::default(), query).await?.into()))
}

/// Read a portal
#[utoipa::path(get, path = "/portals/{key}", tag = "portals", params(PortalPath), responses((status = 200, description = "The portal", body = PortalView)))]
async fn get_portal(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<PortalPath>,
) -> ApiResult<Json<PortalView>> {
    Ok(Json(api.control.portals.get_portal(&caller, &path.key).await?))
}

/// Create or change a portal and its installations, atomically
#[utoipa::path(put, path = "/portals/{key}", tag = "portals", params(PortalPath), request_body = PortalInput,
    responses((status = 200, description = "Changed", body = SavedPortal), (status = 201, description = "Created", body = SavedPortal)))]
async fn put_portal(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<PortalPath>,
    JsonBody(input, _permit): JsonBody<PortalInput>,
) -> ApiResult<(StatusCode, Json<SavedPortal>)> {
    let saved = api.control.portals.put_portal(&caller, &path.key, input).await?;
    Ok((select_put_status(saved.created), Json(saved)))
}

/// Delete a portal
#[utoipa::path(delete, path = "/portals/{key}", tag = "portals", params(PortalPath, CascadeQuery), responses((status = 204, description = "Deleted")))]
async fn delete_portal(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<PortalPath>,
    QueryParams(options): QueryParams<CascadeQuery>,
) -> ApiResult<StatusCode> {
    api.control.portals.delete_portal(&caller, &path.key, options.cascade).await?;
    Ok(StatusCode::NO_CONTENT)
}
