//! The JSON types of environments and deploys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    deploy_report::{Changes, NextRun, UnapprovedService},
    queries::StoredEnvironment,
};
use crate::{
    control::json_fields::deserialize_nullable,
    model::{Manifest, Timestamp},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentView {
    pub app: String,
    pub env: String,
    pub url: String,
    pub version: Option<String>,
    pub paused: bool,
    /// With every default filled in.
    pub manifest: Manifest,
    /// Their values are never shown.
    pub header_names: Vec<String>,
    pub can_roll_back: bool,
    pub deployed_at: Timestamp,
    pub alert_url: Option<String>,
    /// Only in the response that sets a new `alertUrl`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_secret: Option<String>,
}

impl From<StoredEnvironment> for EnvironmentView {
    fn from(stored: StoredEnvironment) -> Self {
        Self {
            app: stored.app,
            env: stored.name,
            url: stored.url,
            version: stored.manifest.version.clone(),
            paused: stored.paused,
            manifest: stored.manifest,
            header_names: stored.secrets.headers.into_keys().collect(),
            can_roll_back: stored.previous_manifest.is_some(),
            deployed_at: stored.deployed_at,
            alert_url: stored.alert_target.map(|target| target.url),
            alert_secret: None,
        }
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EnvironmentPatch {
    pub paused: Option<bool>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_url: Option<Option<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RotateInput {
    /// How long the old secret still signs: a day by default, 30 days at most.
    pub overlap_seconds: Option<u32>,
    /// Also revokes every app token and context token of the environment.
    #[serde(default)]
    pub revoke_tokens: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotated {
    pub signing_secret: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_token: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeployInput {
    /// Where the app runs. Required the first time.
    pub url: Option<String>,
    #[schema(value_type = Object)]
    pub manifest: Box<RawValue>,
    /// Sent with every request to the app. Stored encrypted.
    pub headers: Option<BTreeMap<String, String>>,
    /// Portals to install it in, which are created if new. The first deploy's default is `["default"]`.
    pub portals: Option<Vec<String>>,
    /// Lets the deploy remove a queue that has pending jobs, which then fail.
    #[serde(default)]
    pub allow_removals: bool,
    /// Reports what would change, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RollbackInput {
    pub allow_removals: bool,
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deployed {
    #[serde(flatten)]
    pub environment: EnvironmentView,
    pub created: bool,
    pub dry_run: bool,
    pub installations: usize,
    pub changes: Changes,
    pub schedules: Vec<NextRun>,
    pub unapproved_services: Vec<UnapprovedService>,
    /// Only in the response to the first deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_secret: Option<String>,
    /// Only in the response to the first deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_token: Option<String>,
}
