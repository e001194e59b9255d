//! The JSON types of installations.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queries::StoredInstallation;
use crate::{
    control::json_fields::{deserialize_nullable, deserialize_object, deserialize_objects},
    model::{Approval, Limits, PortalId},
};

/// Absent fields are unchanged.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstallationInput {
    /// Required in a portal's `install` list. Otherwise the URL names it.
    pub app: Option<String>,
    /// In a portal's `install` list; `live` by default.
    pub env: Option<String>,
    pub hosts: Option<Vec<String>>,
    pub active: Option<bool>,
    /// Replaces the whole list.
    #[serde(default, deserialize_with = "deserialize_objects")]
    pub approved_services: Option<Vec<Approval>>,
    /// Approves these, or replaces their options, and leaves the others.
    #[serde(default, deserialize_with = "deserialize_objects")]
    pub add_approvals: Option<Vec<Approval>>,
    /// Revokes the approvals with these names, and leaves the others.
    pub remove_approvals: Option<Vec<String>>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_url: Option<Option<String>>,
    #[serde(default, deserialize_with = "deserialize_object")]
    pub limits: Option<LimitsInput>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LimitsInput {
    pub concurrency: Option<i32>,
    pub enqueue_per_second: Option<i32>,
    pub max_pending: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationView {
    pub app: String,
    pub env: String,
    /// The portal's key.
    pub portal: String,
    pub portal_id: PortalId,
    pub active: bool,
    pub hosts: Vec<String>,
    pub approved_services: Vec<Approval>,
    pub limits: Limits,
    pub alert_url: Option<String>,
    /// Only in the response that sets a new `alertUrl`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_secret: Option<String>,
    #[serde(skip)]
    pub created: bool,
}

impl From<StoredInstallation> for InstallationView {
    fn from(stored: StoredInstallation) -> Self {
        Self {
            app: stored.app,
            env: stored.env,
            portal: stored.portal,
            portal_id: stored.portal_id,
            active: stored.active,
            hosts: stored.hosts,
            approved_services: stored.approved_services,
            limits: stored.limits,
            alert_url: stored.alert_target.map(|target| target.url),
            alert_secret: None,
            created: false,
        }
    }
}
