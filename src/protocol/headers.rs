//! The names of the gateway's own headers.

use http::HeaderName;

pub const AUTH: HeaderName = HeaderName::from_static("x-one-auth");
pub const APP: HeaderName = HeaderName::from_static("x-one-app");
pub const ENVIRONMENT: HeaderName = HeaderName::from_static("x-one-environment");
pub const PORTAL: HeaderName = HeaderName::from_static("x-one-portal");
pub const PORTAL_KEY: HeaderName = HeaderName::from_static("x-one-portal-key");
pub const USER: HeaderName = HeaderName::from_static("x-one-user");
pub const CONTEXT: HeaderName = HeaderName::from_static("x-one-context");
pub const CONTEXT_SIGNATURE: HeaderName = HeaderName::from_static("x-one-context-signature");
pub const ERROR: HeaderName = HeaderName::from_static("x-one-error");
pub const EFFECTS: HeaderName = HeaderName::from_static("x-one-effects");

pub const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
pub const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
pub const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");
pub const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// Contains an admin's session in the dashboard.
pub const SIGN_IN_COOKIE: &str = "onegate_sign_in";

/// Describes [`PORTAL_KEY`] in the OpenAPI document.
#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Header)]
pub struct PortalKeyHeader {
    /// With an app token, the portal to enqueue in. Required if the environment has several.
    #[serde(rename = "X-One-Portal-Key")]
    pub portal_key: Option<String>,
}
