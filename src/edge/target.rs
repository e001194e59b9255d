//! A public request's target: its validation, and its translation to the app's URL.

use std::borrow::Cow;

use http::{
    HeaderValue, Method, Uri,
    header::{HOST, TRANSFER_ENCODING},
    request::Parts,
    uri::PathAndQuery,
};

use super::error::ProxyError;
use crate::{
    model::AppUrl,
    protocol::{context::RequestBuildError, path_rule},
};

/// Rejects a request that must not reach any app.
pub fn validate(head: &Parts) -> Result<(), ProxyError> {
    // A response to TRACE echoes the request, with its context and the environment's headers.
    if matches!(head.method, Method::CONNECT | Method::TRACE) {
        return Err(ProxyError::UnsupportedMethod);
    }
    // hyper decodes only `chunked`, and the app would not learn of any other coding.
    let mut codings = head.headers.get_all(TRANSFER_ENCODING).into_iter();
    if codings.any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"chunked")) {
        return Err(ProxyError::TransferCoding);
    }
    Ok(path_rule::check(head.uri.path())?)
}

/// The host and port as the client wrote them. One in the target overrides `Host` (RFC 9112).
pub fn get_authority(head: &Parts) -> Result<HeaderValue, ProxyError> {
    let mut fields = head.headers.get_all(HOST).into_iter();
    match (head.uri.authority(), fields.next(), fields.next()) {
        (Some(target), _, None) => {
            HeaderValue::from_str(target.as_str()).or(Err(ProxyError::BadHost))
        }
        (None, Some(field), None) => Ok(field.clone()),
        _ => Err(ProxyError::BadHost),
    }
}

/// The form in which the catalog keeps hosts: lower case, without a port or a final dot.
pub fn normalize_host(authority: &HeaderValue) -> Result<Cow<'_, str>, ProxyError> {
    let text = authority.to_str().or(Err(ProxyError::BadHost))?;
    let name = match text.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        Some(_) if !text.ends_with(']') => return Err(ProxyError::BadHost),
        _ => text,
    };
    let name = name.trim_suffix('.');
    let has_uppercase = name.bytes().any(|byte| byte.is_ascii_uppercase());
    Ok(if has_uppercase { name.to_ascii_lowercase().into() } else { name.into() })
}

/// Puts the request's own path and query, unchanged, under the app's base path.
pub fn prepend_base_path(app: &AppUrl, uri: &mut Uri) -> Result<(), ProxyError> {
    let (base, path) = (app.base_path(), uri.path());
    if base.is_empty() && uri.authority().is_none() {
        return Ok(());
    }
    // Another environment may use another base path of the same origin.
    if !base.is_empty() && path_rule::may_escape_base(path) {
        return Err(ProxyError::OutsideApp);
    }
    let joined = match uri.query() {
        Some(query) => [base, path, "?", query].concat(),
        None => [base, path].concat(),
    };
    *uri = PathAndQuery::try_from(joined).map_err(RequestBuildError::from)?.into();
    Ok(())
}
