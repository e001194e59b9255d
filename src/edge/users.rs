//! Authenticating a portal's user by a JWT. A request with no valid one is anonymous, not rejected.

use http::{HeaderMap, header::AUTHORIZATION};
use jsonwebtoken::{AlgorithmFamily, Validation};
use serde_json::Value;

use super::{cookies, error::ProxyError, jwks::KeySets, signing_key::SigningKey};
use crate::{fairness::TenantKey, model::Identity};

/// These two keep `X-One-Context` under the 8 KiB that many servers allow a header.
const MAX_SUB_BYTES: usize = 512;
const MAX_PERMISSIONS_BYTES: usize = 4096;
/// These two bound the signature checks that one request can cause.
const MAX_TOKENS_TRIED: usize = 3;
const MAX_KEYS_TRIED: usize = 4;
/// How far the issuer's clock may be ahead, for `nbf`.
const CLOCK_SKEW_SECONDS: u64 = 60;

pub struct AuthenticatedUser {
    pub sub: String,
    pub acting: bool,
    pub permissions: Vec<String>,
}

pub async fn identify(
    headers: &HeaderMap,
    identity: &Identity,
    key_sets: &KeySets,
    tenant: TenantKey,
) -> Result<Option<AuthenticatedUser>, ProxyError> {
    for token in find_tokens(headers, identity) {
        let Some(jwt) = verify_token(token, identity, key_sets, tenant).await else { continue };
        let Some(sub) = jwt["sub"].as_str().filter(|sub| is_valid_sub(sub)) else { continue };
        let permissions = read_permissions(&jwt, identity)?;
        return Ok(Some(AuthenticatedUser {
            sub: sub.into(),
            acting: !jwt["act"].is_null(),
            permissions,
        }));
    }
    Ok(None)
}

/// The bearer token, then the cookies.
fn find_tokens<'a>(headers: &'a HeaderMap, identity: &'a Identity) -> Vec<&'a [u8]> {
    let bearer = headers.get(AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.as_bytes().split_at_checked("bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
    });
    let from_cookies = identity.cookie.iter().flat_map(|name| cookies::find_values(headers, name));
    bearer.into_iter().chain(from_cookies).take(MAX_TOKENS_TRIED).collect()
}

async fn verify_token(
    token: &[u8],
    identity: &Identity,
    key_sets: &KeySets,
    tenant: TenantKey,
) -> Option<Value> {
    if let Some(secret) = &identity.hs256_secret {
        return verify_with_key(&SigningKey::from_secret(secret)?, token, identity);
    }
    let header = jsonwebtoken::decode_header(token).ok()?;
    // No published key is symmetric, so an app's own session tokens need cause no fetch.
    if header.alg.family() == AlgorithmFamily::Hmac {
        return None;
    }
    let keys = key_sets.get_keys(identity.jwks_url.as_ref()?, &header, tenant).await;
    let candidates = keys.iter().filter(|key| key.may_have_signed(&header));
    candidates.take(MAX_KEYS_TRIED).find_map(|key| verify_with_key(key, token, identity))
}

fn verify_with_key(key: &SigningKey, token: &[u8], identity: &Identity) -> Option<Value> {
    let mut validation = Validation::new(key.algorithm);
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    validation.set_issuer(&[&identity.issuer]);
    validation.set_audience(&[&identity.audience]);
    validation.validate_nbf = true;
    // For `exp` the second cancels the first: an expired token gets no leeway.
    validation.leeway = CLOCK_SKEW_SECONDS;
    validation.reject_tokens_expiring_in_less_than = CLOCK_SKEW_SECONDS;
    let verified = jsonwebtoken::decode(token, &key.key, &validation);
    let verified = verified.inspect_err(|error| tracing::debug!(%error, "a token is not valid"));
    Some(verified.ok()?.claims)
}

/// It must reach the app unchanged in a header, which would turn " admin" into "admin".
fn is_valid_sub(sub: &str) -> bool {
    let printable = !sub.contains(char::is_control);
    (1..=MAX_SUB_BYTES).contains(&sub.len()) && printable && sub.trim() == sub
}

/// From a list, or from a space-separated string, as OAuth's `scope` is.
fn read_permissions(jwt: &Value, identity: &Identity) -> Result<Vec<String>, ProxyError> {
    let name = identity.permissions_claim.as_deref().unwrap_or("permissions");
    let nested = || name.split('.').fold(jwt, |parent, key| &parent[key]);
    let listed: Vec<String> = match jwt.get(name).unwrap_or_else(nested) {
        Value::Array(list) => list.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        Value::String(text) => text.split_whitespace().map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    if serde_json::to_vec(&listed).is_ok_and(|json| json.len() > MAX_PERMISSIONS_BYTES) {
        return Err(ProxyError::TooManyPermissions(MAX_PERMISSIONS_BYTES));
    }
    Ok(listed)
}
