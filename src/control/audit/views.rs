//! The JSON types of the audit log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::queries::AuditRow;
use crate::model::{Scope, Timestamp};

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    pub app: Option<String>,
    pub env: Option<String>,
    pub portal: Option<String>,
    /// 1 to 1,000, and 100 by default.
    pub limit: Option<u32>,
    /// The previous page's `nextCursor`.
    #[param(value_type = Option<String>)]
    pub cursor: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Timestamp,
    /// A token's name, or `app:<slug>` for an app that used a context token.
    pub actor: String,
    /// Such as `environment.deploy` or `service.call`.
    pub action: String,
    #[serde(flatten)]
    pub scope: Scope,
    pub detail: Value,
}

impl From<AuditRow> for AuditEntry {
    fn from(AuditRow { id, at, actor, action, scope, detail, .. }: AuditRow) -> Self {
        Self { id, at, actor, action, scope, detail }
    }
}
