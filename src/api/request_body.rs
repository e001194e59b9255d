//! Reading request bodies within the gateway's memory limit.

use std::{error::Error, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{
    ApiState,
    error::{ApiError, ApiResult},
};
use crate::{
    control::{ControlError, access::CallerSlot, memory::RequestMemory},
    fairness::{Permit, TenantKey},
    net::server::BodyError,
};

/// The largest manifest plus the other fields of a deploy.
const MAX_JSON_BODY_BYTES: usize = 2 << 20;
/// For a whole body, however steadily it arrives.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

/// A body, and the permit for its memory.
pub struct BufferedBody {
    pub bytes: Vec<u8>,
    pub permit: Permit,
}

/// Returns `None` for a body that is larger than `max_bytes`, without reading it further.
pub async fn read_body(
    memory: &RequestMemory,
    tenant: TenantKey,
    mut body: Body,
    max_bytes: usize,
) -> ApiResult<Option<BufferedBody>> {
    let read = async {
        let mut bytes = Vec::new();
        let capacity = match body.size_hint().exact() {
            Some(length) if length > max_bytes as u64 => return Ok(None),
            Some(length) => length as usize,
            // Most bodies of unknown length are small, and must not reserve `max_bytes`.
            None => {
                let probe_bytes = max_bytes.min(RequestMemory::MAX_SMALL_BODY_BYTES);
                let has_ended = read_until_larger(&mut body, &mut bytes, probe_bytes).await?;
                if bytes.len() > max_bytes {
                    return Ok(None);
                }
                if has_ended { bytes.len() } else { max_bytes }
            }
        };
        let mut permit = match memory.reserve(tenant, capacity).await {
            Ok(permit) => permit,
            Err(error) => {
                tokio::spawn(timeout(BODY_TIMEOUT, discard_body(body, max_bytes)));
                return Err(error.into());
            }
        };
        bytes.reserve_exact(capacity - bytes.len());
        if !read_until_larger(&mut body, &mut bytes, max_bytes).await? {
            return Ok(None);
        }
        if bytes.len() < capacity {
            bytes.shrink_to_fit();
            permit.resize(bytes.len() as u64);
        }
        Ok(Some(BufferedBody { bytes, permit }))
    };
    timeout(BODY_TIMEOUT, read).await.map_err(|_| {
        let detail = "the body took more than 2 minutes to arrive";
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "too-slow", detail)
    })?
}

/// Appends to `bytes` until it exceeds `max_bytes`. Returns whether the body ended first.
async fn read_until_larger(
    body: &mut Body,
    bytes: &mut Vec<u8>,
    max_bytes: usize,
) -> ApiResult<bool> {
    while bytes.len() <= max_bytes {
        let Some(frame) = body.frame().await else { return Ok(true) };
        if let Some(data) = frame.map_err(convert_body_error)?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
    Ok(false)
}

/// Closing the connection instead would reset it, and a client that reads only after it has sent
/// the whole body would lose the response.
async fn discard_body(mut body: Body, max_bytes: usize) {
    let mut byte_count = 0;
    while byte_count <= max_bytes
        && let Some(Ok(frame)) = body.frame().await
    {
        byte_count += frame.data_ref().map_or(0, Bytes::len);
    }
}

fn convert_body_error(error: axum::Error) -> ApiError {
    let mut causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref::<BodyError>()) {
        Some(cause) => ApiError(Box::new(cause.to_problem())),
        None => ApiError::malformed(error),
    }
}

/// An empty body counts as `{}`.
pub fn default_to_empty_object(json: Vec<u8>) -> Bytes {
    if json.is_empty() { Bytes::from_static(b"{}") } else { json.into() }
}

/// A JSON object in the body, and the permit for its memory. Extract the `Caller` first.
pub struct JsonBody<T>(pub T, pub Permit);

impl<T: DeserializeOwned> FromRequest<ApiState> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &ApiState) -> ApiResult<Self> {
        let slot = request.extensions().get::<CallerSlot>();
        let tenant = api.control.resolver.resolve_request(slot.and_then(CallerSlot::get));
        let memory = &api.control.request_memory;
        let body = read_body(memory, tenant, request.into_body(), MAX_JSON_BODY_BYTES).await?;
        let BufferedBody { bytes, permit } =
            body.ok_or_else(|| ApiError::too_large(MAX_JSON_BODY_BYTES))?;
        Ok(Self(parse_object(&default_to_empty_object(bytes))?, permit))
    }
}

fn parse_object<T: DeserializeOwned>(json: &[u8]) -> ApiResult<T> {
    // serde would also deserialize a struct from an array.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(ApiError::malformed("the body must be a JSON object"));
    }
    let syntax_error =
        |error: &serde_json::Error| ApiError::malformed(format!("the body is not JSON: {error}"));
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let object = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        if !error.inner().is_data() {
            return syntax_error(error.inner());
        }
        ControlError::invalid(error.path().to_string().trim_start_matches('.'), error.inner())
            .into()
    })?;
    deserializer.end().map_err(|error| syntax_error(&error))?;
    Ok(object)
}
