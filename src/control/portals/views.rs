//! The JSON types of portals.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queries::StoredPortal;
use crate::{
    control::{
        installations::{InstallationInput, InstallationView},
        json_fields::{deserialize_nullable_object, deserialize_objects},
    },
    model::{Identity, PortalId},
};

/// Absent fields are unchanged.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PortalInput {
    pub name: Option<String>,
    #[serde(default, deserialize_with = "deserialize_nullable_object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Option<Identity>>,
    /// Environments to install or change. Those that are not listed stay.
    #[serde(default, deserialize_with = "deserialize_objects")]
    pub install: Option<Vec<InstallationInput>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PortalView {
    pub id: PortalId,
    pub key: String,
    pub name: String,
    /// Without its `hs256Secret`.
    pub identity: Option<Identity>,
}

#[derive(Serialize, ToSchema)]
pub struct SavedPortal {
    #[serde(flatten)]
    pub portal: PortalView,
    /// Those in the request's `install`.
    pub installations: Vec<InstallationView>,
    #[serde(skip)]
    pub created: bool,
}

impl From<StoredPortal> for PortalView {
    fn from(StoredPortal { id, key, name, identity }: StoredPortal) -> Self {
        Self {
            id,
            key,
            name,
            identity: identity.map(|identity| Identity { hs256_secret: None, ..identity }),
        }
    }
}
