//! `/metrics`, for Prometheus.

use axum::{extract::State, response::IntoResponse};
use http::{header, request::Parts};

use super::{
    ApiState,
    auth::{admit_caller, extract_bearer_token},
    error::ApiResult,
};
use crate::{control::Control, telemetry::metrics::CONTENT_TYPE};

pub async fn get_metrics(
    State(api): State<ApiState>,
    request: Parts,
) -> ApiResult<impl IntoResponse> {
    let Control { authenticator, monitoring, .. } = &*api.control;
    let token = extract_bearer_token(&request)?;
    let text = match authenticator.authenticate(token).await {
        Ok(caller) => {
            monitoring.render_metrics(&admit_caller(&api, &request, token, caller)?).await?
        }
        Err(_database_error) => {
            let caller = authenticator.find_cached_caller(token);
            monitoring.render_local_metrics(&admit_caller(&api, &request, token, caller)?)?
        }
    };
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}
