//! Tokens, the audit log, the gateways and the clock.

use axum::{Json, extract::State};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiState, Routes,
    error::ApiResult,
    extract::{PathParams, QueryParams},
    request_body::JsonBody,
    responses::declare_listing,
};
use crate::{
    control::{
        Caller,
        audit::{AuditEntry, AuditQuery},
        dev_clock::ClockInput,
        monitoring::GatewayView,
        tokens::{NewToken, TokenInput, TokenView},
    },
    model::{Timestamp, TokenId},
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(get_token, revoke_token))
        .routes(routes!(read_audit))
        .routes(routes!(list_gateways))
}

pub fn build_clock_routes() -> Routes {
    Routes::new().routes(routes!(read_clock, move_clock))
}

declare_listing!(Tokens { tokens: TokenView });
declare_listing!(paged Audit { entries: AuditEntry });
declare_listing!(Gateways { gateways: GatewayView });

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct TokenPath {
    id: TokenId,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Now {
    pub now: Timestamp,
}

/// List tokens
#[utoipa::path(get, path = "/tokens", tag = "access", responses((status = 200, description = "The tokens, without their text", body = Tokens)))]
async fn list_tokens(State(api): State<ApiState>, caller: Caller) -> ApiResult<Json<Tokens>> {
    Ok(Json(Tokens { tokens: api.control.tokens.list_tokens(&caller).await? }))
}

/// Create a token
#[utoipa::path(post, path = "/tokens", tag = "access", request_body = TokenInput,
    responses((status = 201, description = "The token, whose text is shown only once", body = NewToken)))]
async fn create_token(
    State(api): State<ApiState>,
    caller: Caller,
    JsonBody(input, _permit): JsonBody<TokenInput>,
) -> ApiResult<(StatusCode, Json<NewToken>)> {
    Ok((StatusCode::CREATED, Json(api.control.tokens.create_token(&caller, input).await?)))
}

/// Read a token
#[utoipa::path(get, path = "/tokens/{id}", tag = "access", params(TokenPath),
    responses((status = 200, description = "The token, without its text", body = TokenView)))]
async fn get_token(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<TokenPath>,
) -> ApiResult<Json<TokenView>> {
    Ok(Json(api.control.tokens.get_token(&caller, path.id).await?))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{id}", tag = "access", params(TokenPath), responses((status = 204, description = "Revoked")))]
async fn revoke_token(
    State(api): State<ApiState>,
    caller: Caller,
    PathParams(path): PathParams<TokenPath>,
) -> ApiResult<StatusCode> {
    api.control.tokens.revoke_token(&caller, path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read the audit log, newest first
#[utoipa::path(get, path = "/audit", tag = "access", params(AuditQuery), responses((status = 200, description = "A page", body = Audit)))]
async fn read_audit(
    State(api): State<ApiState>,
    caller: Caller,
    QueryParams(query): QueryParams<AuditQuery>,
) -> ApiResult<Json<Audit>> {
    Ok(Json(api.control.audit.list_entries(&caller, query).await?.into()))
}

/// List the gateways that share the database
#[utoipa::path(get, path = "/gateways", tag = "gateways", responses((status = 200, description = "The gateways", body = Gateways)))]
async fn list_gateways(State(api): State<ApiState>, caller: Caller) -> ApiResult<Json<Gateways>> {
    Ok(Json(Gateways { gateways: api.control.monitoring.list_gateways(&caller).await? }))
}

/// Read the clock
#[utoipa::path(get, path = "/dev/clock", tag = "gateways", responses((status = 200, description = "The time", body = Now)))]
async fn read_clock(State(api): State<ApiState>, _: Caller) -> Json<Now> {
    Json(Now { now: api.control.clock.now() })
}

/// Move the clock forward
#[utoipa::path(post, path = "/dev/clock", tag = "gateways", request_body = ClockInput,
    responses((status = 200, description = "The time, from which the clock continues", body = Now)))]
async fn move_clock(
    State(api): State<ApiState>,
    caller: Caller,
    JsonBody(input, _permit): JsonBody<ClockInput>,
) -> ApiResult<Json<Now>> {
    Ok(Json(Now { now: api.control.dev_clock.move_clock(&caller, input).await? }))
}
