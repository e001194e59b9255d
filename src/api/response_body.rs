//! Charging a buffered response to its tenant until it has been written or the client has gone.

use axum::{
    body::{Body, HttpBody},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http_body_util::BodyExt;

use super::error::ApiError;
use crate::{
    control::{Control, ControlError, access::CallerSlot},
    fairness::Permit,
};

/// About the size of a connection's write buffer. A response up to this size is not charged.
const CHUNK_BYTES: usize = 64 << 10;

/// A response extension that marks a body as streamed from elsewhere, and so not held in memory.
#[derive(Clone)]
pub struct Streamed;

struct ChargedBytes {
    bytes: Bytes,
    _permit: Permit,
}

impl AsRef<[u8]> for ChargedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// `permit` is released when the last slice of the result is dropped.
pub fn attach_permit(bytes: Bytes, permit: Permit) -> Bytes {
    Bytes::from_owner(ChargedBytes { bytes, _permit: permit })
}

/// Replaces `response` with a 503 if the caller's share of response memory is exhausted.
/// `is_read_only` says whether the request's method is safe.
pub async fn charge_response(
    control: &Control,
    caller: &CallerSlot,
    is_read_only: bool,
    response: Response,
) -> Response {
    let byte_count = response.body().size_hint().lower() as usize;
    if byte_count <= CHUNK_BYTES || response.extensions().get::<Streamed>().is_some() {
        return response;
    }
    let tenant = control.resolver.resolve_request(caller.get());
    let permit = match control.response_memory.try_reserve(tenant, byte_count) {
        Ok(permit) => permit,
        Err(error) if is_read_only => return ApiError::from(error).into_response(),
        Err(error) => {
            let status = response.status();
            let cause =
                format!("the request ended with {status}, but its response was discarded: {error}");
            return ApiError::from(ControlError::unavailable(cause)).into_response();
        }
    };
    let (mut head, body) = response.into_parts();
    let bytes = match body.collect().await {
        Ok(collected) => attach_permit(collected.to_bytes(), permit),
        Err(error) => return ApiError::from(ControlError::unavailable(error)).into_response(),
    };
    head.headers.insert(CONTENT_LENGTH, bytes.len().into());
    // In chunks, because hyper copies a whole frame into its write buffer and drops the original.
    let chunks = (0..bytes.len())
        .step_by(CHUNK_BYTES)
        .map(move |start| Ok::<_, !>(bytes.slice(start..bytes.len().min(start + CHUNK_BYTES))));
    Response::from_parts(head, Body::from_stream(futures_util::stream::iter(chunks)))
}
