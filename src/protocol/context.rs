//! The context token: who a request to an app is from, in a form that the app cannot alter.

use std::{borrow::Cow, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::InvalidHeaderValue};
use serde::{Deserialize, Serialize};

use super::{headers, signature};
use crate::model::{Approval, Installation, JobId, JobKind, PortalId, SigningKeys, Timestamp};

/// How long the context of a request through the edge lasts.
pub const REQUEST_LIFETIME: Duration = Duration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Anonymous,
    User,
    Job,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User<'a> {
    pub sub: Cow<'a, str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRef<'a> {
    pub id: JobId,
    pub kind: JobKind,
    pub name: Cow<'a, str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claims<'a> {
    pub mode: Mode,
    pub app: Cow<'a, str>,
    pub environment: Cow<'a, str>,
    pub portal: PortalId,
    pub portal_key: Cow<'a, str>,
    pub user: Option<User<'a>>,
    pub permissions: Vec<String>,
    pub acting: bool,
    pub job: Option<JobRef<'a>>,
    /// Set only in the context that a service gets, which is not a credential at the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Approval>,
    /// Epoch seconds, in real time.
    pub exp: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum RequestBuildError {
    #[error("the request cannot be written as JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("a value cannot be sent in a header")]
    Header(#[from] InvalidHeaderValue),
    #[error("the path cannot be sent: {0}")]
    Path(#[from] http::uri::InvalidUri),
}

impl<'a> Claims<'a> {
    pub fn anonymous(installation: &'a Installation, expires: Timestamp) -> Self {
        Self {
            mode: Mode::Anonymous,
            app: Cow::Borrowed(&installation.environment.app),
            environment: Cow::Borrowed(&installation.environment.name),
            portal: installation.portal.id,
            portal_key: Cow::Borrowed(&installation.portal.key),
            user: None,
            permissions: Vec::new(),
            acting: false,
            job: None,
            service: None,
            exp: expires.seconds(),
        }
    }

    /// Adds every identity header, with the context signed by the receiver's `keys`.
    pub fn write_headers(
        &self,
        into: &mut HeaderMap,
        installation: &Installation,
        keys: &SigningKeys,
        now: Timestamp,
    ) -> Result<(), RequestBuildError> {
        let token = self.encode_token(installation)?;
        let signature = signature::sign(keys, &[b"context.", token.as_bytes()], now)?;
        let mode = match self.mode {
            Mode::Anonymous => "anonymous",
            Mode::User => "user",
            Mode::Job => "job",
        };
        let mut portal = uuid::Uuid::encode_buffer();
        let portal = self.portal.0.hyphenated().encode_lower(&mut portal);
        into.insert(headers::AUTH, HeaderValue::from_static(mode));
        into.insert(headers::APP, HeaderValue::from_str(&self.app)?);
        into.insert(headers::ENVIRONMENT, HeaderValue::from_str(&self.environment)?);
        into.insert(headers::PORTAL, HeaderValue::from_str(portal)?);
        into.insert(headers::PORTAL_KEY, HeaderValue::from_str(&self.portal_key)?);
        if let (Mode::User, Some(user)) = (self.mode, &self.user) {
            into.insert(headers::USER, HeaderValue::from_bytes(user.sub.as_bytes())?);
        }
        into.insert(headers::CONTEXT, HeaderValue::from_maybe_shared(Bytes::from(token))?);
        into.insert(headers::CONTEXT_SIGNATURE, signature);
        Ok(())
    }

    fn encode_token(&self, installation: &Installation) -> Result<String, serde_json::Error> {
        let mut json = Vec::with_capacity(512);
        serde_json::to_writer(&mut json, self)?;
        let mut token = String::with_capacity(json.len() * 4 / 3 + 48);
        URL_SAFE_NO_PAD.encode_string(json, &mut token);
        let tag = installation.environment.context_key.sign(&[token.as_bytes()]);
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(tag, &mut token);
        Ok(token)
    }
}

/// The claims of an authentic, unexpired token that was given to an app, and their installation.
///
/// `find` is called with claims that are not yet verified.
pub fn verify<I: AsRef<Installation>>(
    token: &str,
    now: Timestamp,
    find: impl FnOnce(&Claims) -> Option<I>,
) -> Option<(Claims<'static>, I)> {
    let (payload, tag) = token.split_once('.')?;
    let claims: Claims = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()?;
    let installation = find(&claims)?;
    let key = &installation.as_ref().environment.context_key;
    let is_authentic = key.verify(&[payload.as_bytes()], &URL_SAFE_NO_PAD.decode(tag).ok()?);
    let is_usable = now.seconds() <= claims.exp && claims.service.is_none();
    (is_authentic && is_usable).then_some((claims, installation))
}
