//! The JSON types of services.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::StoredService;

/// Absent fields are unchanged.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceInput {
    /// Required the first time.
    pub url: Option<String>,
    /// The HTTP methods that jobs may use. `GET` and `POST` by default.
    pub methods: Option<Vec<String>>,
    /// Whether jobs may call it at all. True by default.
    pub in_jobs: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceView {
    pub name: String,
    pub url: String,
    pub methods: Vec<String>,
    pub in_jobs: bool,
    /// Only in the response that registers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_secret: Option<String>,
}

impl From<StoredService> for ServiceView {
    fn from(StoredService { name, url, methods, in_jobs, .. }: StoredService) -> Self {
        Self { name, url, methods, in_jobs, signing_secret: None }
    }
}
