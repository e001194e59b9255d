//! Probes for load balancers and orchestrators.

use axum::{Json, Router, extract::State, routing::get};
use http::StatusCode;
use serde_json::{Value, json};

use super::{
    ApiState,
    error::{ApiError, ApiResult},
};

pub fn build_routes() -> Router<ApiState> {
    Router::new()
        .route("/healthz", get(async || Json(json!({ "status": "alive" }))))
        .route("/readyz", get(get_readiness))
}

async fn get_readiness(State(api): State<ApiState>) -> ApiResult<Json<Value>> {
    match api.control.monitoring.check_readiness() {
        Ok(()) => Ok(Json(json!({ "status": "ready" }))),
        Err(cause) => Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "not-ready", cause)),
    }
}
