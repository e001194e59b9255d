//! Authenticating a request by its bearer token.

use axum::extract::FromRequestParts;
use http::{StatusCode, header, request::Parts};

use super::{
    ApiState, Audience,
    error::{ApiError, ApiResult},
};
use crate::{
    control::{Caller, access::CallerSlot},
    model::Role,
    net::server::Peer,
    protocol::enqueue::EnqueueErrorKind,
};

impl FromRequestParts<ApiState> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &ApiState) -> ApiResult<Self> {
        let token = extract_bearer_token(request)?;
        admit_caller(api, request, token, api.control.authenticator.authenticate(token).await?)
    }
}

pub fn extract_bearer_token(request: &Parts) -> ApiResult<&str> {
    let credentials = request
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Err(EnqueueErrorKind::BadToken
            .with_message("send a token, as in Authorization: Bearer <token>")
            .into());
    };
    Ok(token.trim())
}

/// Applies the listener's audience and its limit on failed authentications to the `caller` of `token`.
pub fn admit_caller(
    api: &ApiState,
    request: &Parts,
    token: &str,
    caller: Option<Caller>,
) -> ApiResult<Caller> {
    let caller =
        caller.filter(|caller| api.audience != Audience::Apps || caller.role() == Role::Enqueue);

    let address = request.extensions.get::<Peer>().map(|peer| peer.addr.ip());
    if address
        .is_some_and(|address| !api.auth_limiter.record_attempt(address, token, caller.is_some()))
    {
        return Err(ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too-many-failed-sign-ins",
            "too many invalid tokens from this address",
        ));
    }
    caller.inspect(|caller| CallerSlot::record(&request.extensions, caller)).ok_or_else(|| {
        EnqueueErrorKind::BadToken
            .with_message("the token is unknown, revoked or expired, or not for this listener")
            .into()
    })
}
