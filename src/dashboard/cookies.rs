//! The dashboard's two cookies.

use std::time::Duration;

use axum::response::Response;
use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderValue, header};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use crate::protocol::headers::SIGN_IN_COOKIE as SIGN_IN;

/// A flash message for the page that a form redirects to.
pub const NOTICE: &str = "onegate_notice";

pub fn read_cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines =
        headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookie =
        lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(percent_decode_str(cookie.value()).decode_utf8_lossy().into())
}

pub fn set_cookie(
    response: &mut Response,
    name: &str,
    value: &str,
    lifetime: Duration,
    secure: bool,
) {
    let cookie = Cookie::build((name, utf8_percent_encode(value, NON_ALPHANUMERIC).to_string()))
        .path(super::ROOT)
        .http_only(true)
        // Not `Strict`, so that a link in an alert or a chat opens its page.
        .same_site(SameSite::Lax)
        .secure(secure)
        .max_age(lifetime.try_into().unwrap_or_default());
    if let Ok(line) = HeaderValue::try_from(cookie.to_string()) {
        response.headers_mut().append(header::SET_COOKIE, line);
    }
}

pub fn clear_cookie(response: &mut Response, name: &str) {
    set_cookie(response, name, "", Duration::ZERO, false);
}
