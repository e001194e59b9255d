//! Which headers may be forwarded.
//!
//! CGI-style servers read `X_One_User` as `X-One-User`, so names are compared in lower case with
//! every non-alphanumeric character read as a hyphen.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONNECTION, CONTENT_LENGTH, InvalidHeaderValue, TRANSFER_ENCODING},
};

const GATEWAY_PREFIX: &str = "x-one-";

const HOP_BY_HOP: &[&str] = &[
    "connection",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The gateway handles `Expect` itself. CGI turns `Proxy` into the variable `HTTP_PROXY`.
const NOT_FORWARDED: &[&str] = &["expect", "proxy"];

/// Some servers route by these instead of by the path that was checked.
const PATH_OVERRIDES: &[&str] = &[
    "x-envoy-original-path",
    "x-forwarded-path",
    "x-forwarded-uri",
    "x-invoke-path",
    "x-matched-path",
    "x-original-uri",
    "x-original-url",
    "x-rewrite-url",
];

const FORWARDING_PREFIX: &str = "x-forwarded";
const FORWARDING: &[&str] = &[
    "cf-connecting-ip",
    "client-ip",
    "fastly-client-ip",
    "forwarded",
    "forwarded-for",
    "true-client-ip",
    "x-client-ip",
    "x-cluster-client-ip",
    "x-host",
    "x-original-forwarded-for",
    "x-original-host",
    "x-real-ip",
];

/// Whether a request's sender is trusted to set the forwarding headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    TrustedProxy,
    Untrusted,
}

/// Removes the headers that must not reach an app or a service. Add the gateway's own afterwards.
pub fn clean_request(headers: &mut HeaderMap, sender: Sender) {
    remove_headers(headers, |name| {
        let is_forwarding = has_prefix(name, FORWARDING_PREFIX) || is_listed(name, FORWARDING);
        // A proxy overwrites the canonical spelling only, and forwards its client's variants.
        let is_trusted =
            || sender == Sender::TrustedProxy && name.bytes().all(|b| normalize_byte(b) == b);
        has_prefix(name, GATEWAY_PREFIX)
            || is_listed(name, PATH_OVERRIDES)
            || is_listed(name, NOT_FORWARDED)
            || (is_forwarding && !is_trusted())
    });
}

/// Removes a response's hop-by-hop headers.
pub fn clean_response(headers: &mut HeaderMap) {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    remove_headers(headers, |_| false);
}

/// Whether the gateway sets this header itself, so that an environment may not.
pub fn is_set_by_gateway(name: &HeaderName) -> bool {
    let name = name.as_str();
    has_prefix(name, GATEWAY_PREFIX)
        || has_prefix(name, "webhook-")
        || is_listed(name, HOP_BY_HOP)
        || is_listed(name, &["host", "content-length", "content-type", "expect"])
}

/// Whether the comma-separated values of the header `name` include `token`, in any case.
pub fn has_token(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    headers
        .get_all(name)
        .iter()
        .flat_map(split_tokens)
        .any(|listed| listed.eq_ignore_ascii_case(token.as_bytes()))
}

/// Joins all fields called `name` into one.
pub fn join_fields(
    headers: &mut HeaderMap,
    name: HeaderName,
    separator: &[u8],
) -> Result<(), InvalidHeaderValue> {
    let fields = headers.get_all(&name);
    if fields.iter().nth(1).is_some() {
        let joined = fields.iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(separator);
        headers.insert(name, joined.try_into()?);
    }
    Ok(())
}

fn split_tokens(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
}

/// Removes the hop-by-hop headers and those for which `should_remove` is true.
fn remove_headers(headers: &mut HeaderMap, should_remove: impl Fn(&str) -> bool) {
    let mut connection_values = Vec::new();
    headers.retain(|name, value| {
        // The usual value names only `Keep-Alive`, which is removed anyway.
        if name == CONNECTION && value != "keep-alive" {
            connection_values.push(value.clone());
        }
        let name = name.as_str();
        !is_listed(name, HOP_BY_HOP) && !should_remove(name)
    });
    if !connection_values.is_empty() {
        let connection_options: Vec<_> = connection_values.iter().flat_map(split_tokens).collect();
        headers.retain(|name, _| {
            !connection_options.iter().any(|token| names_match(name.as_ref(), token))
        });
    }
}

fn normalize_byte(byte: u8) -> u8 {
    if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'-' }
}

fn names_match(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && left.iter().zip(right).all(|(&a, &b)| normalize_byte(a) == normalize_byte(b))
}

fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| names_match(name.as_bytes(), listed.as_bytes()))
}

fn has_prefix(name: &str, prefix: &str) -> bool {
    name.as_bytes().get(..prefix.len()).is_some_and(|start| names_match(start, prefix.as_bytes()))
}
