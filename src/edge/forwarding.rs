//! The headers that tell an app where a request came from.

use http::{HeaderMap, HeaderName, HeaderValue, header::InvalidHeaderValue};

use crate::{net::server::Peer, protocol::header_rule::join_fields};

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// Extends the headers that the header rule kept: none, unless the peer is a trusted proxy.
pub fn write_headers(
    headers: &mut HeaderMap,
    peer: &Peer,
    authority: &HeaderValue,
) -> Result<(), InvalidHeaderValue> {
    if headers.append(FOR, peer.ip_text.clone()) {
        join_fields(headers, FOR, b", ")?;
    }
    // Many proxies forward their client's value, so only the host that selected the app is reliable.
    headers.insert(HOST, authority.clone());
    let scheme = if peer.tls { "https" } else { "http" };
    headers.entry(PROTO).or_insert(HeaderValue::from_static(scheme));
    Ok(())
}
