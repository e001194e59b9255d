//! CSRF protection and security headers.

use axum::{
    extract::Request,
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};

use super::error::PageError;

const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would send the dashboard's forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn enforce_security(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || is_same_origin(&request) {
        next.run(request).await
    } else {
        let cause = "this request did not come from one of the dashboard's own pages";
        PageError::new(StatusCode::FORBIDDEN, cause).into_response()
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// `SameSite` is not enough: a tenant's app on another port or subdomain is the same site.
fn is_same_origin(request: &Request) -> bool {
    let get_header = |name: &str| request.headers().get(name)?.to_str().ok();
    if let Some(site) = get_header("sec-fetch-site") {
        return site == "same-origin";
    }
    // Over plain HTTP, browsers send that header to loopback addresses only.
    let host =
        get_header(header::HOST.as_str()).or(request.uri().authority().map(|host| host.as_str()));
    let origin = get_header(header::ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    origin.zip(host).is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
}
