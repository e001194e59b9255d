//! Signatures in the form of Standard Webhooks 1.0.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::InvalidHeaderValue};

use super::headers;
use crate::model::{Secret, SigningKeys, Timestamp};

const TOLERANCE_SECONDS: u64 = 5 * 60;

/// A signing secret as an app is given it.
pub fn format_secret(secret: &Secret) -> String {
    format!("whsec_{}", STANDARD.encode(secret.0))
}

/// `v1,<base64>` for each key in use, separated by spaces.
pub(super) fn sign(
    keys: &SigningKeys,
    message: &[&[u8]],
    now: Timestamp,
) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut text = String::with_capacity(47);
    for key in keys.list_active(now) {
        text.push_str(if text.is_empty() { "v1," } else { " v1," });
        STANDARD.encode_string(key.sign(message), &mut text);
    }
    HeaderValue::from_maybe_shared(Bytes::from(text))
}

/// Adds the three `webhook-*` headers for `body`.
pub fn sign_webhook(
    into: &mut HeaderMap,
    keys: &SigningKeys,
    id: uuid::Uuid,
    body: &[u8],
    now: Timestamp,
) -> Result<(), InvalidHeaderValue> {
    let id = HeaderValue::from_str(id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))?;
    let timestamp = HeaderValue::from(now.seconds());
    let signature = sign(keys, &signed_parts(id.as_bytes(), timestamp.as_bytes(), body), now)?;
    into.insert(headers::WEBHOOK_ID, id);
    into.insert(headers::WEBHOOK_TIMESTAMP, timestamp);
    into.insert(headers::WEBHOOK_SIGNATURE, signature);
    Ok(())
}

/// The receiver's side of [`sign_webhook`].
pub fn is_signed(fields: &HeaderMap, keys: &SigningKeys, body: &[u8], now: Timestamp) -> bool {
    let field = |name| fields.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (id, timestamp) = (field(headers::WEBHOOK_ID), field(headers::WEBHOOK_TIMESTAMP));
    let recent =
        timestamp.parse().is_ok_and(|sent| now.seconds().abs_diff(sent) <= TOLERANCE_SECONDS);
    let mut tags = field(headers::WEBHOOK_SIGNATURE)
        .split(' ')
        .filter_map(|one| STANDARD.decode(one.strip_prefix("v1,")?).ok());
    recent
        && tags.any(|tag| {
            keys.current.verify(&signed_parts(id.as_bytes(), timestamp.as_bytes(), body), &tag)
        })
}

fn signed_parts<'a>(id: &'a [u8], timestamp: &'a [u8], body: &'a [u8]) -> [&'a [u8]; 5] {
    [id, b".", timestamp, b".", body]
}
