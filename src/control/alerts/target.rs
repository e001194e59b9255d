//! The alert URL of an environment or an installation.

use serde::{Deserialize, Serialize};

use crate::{
    control::{Caller, ControlResult, validation::validate_url},
    model::Secret,
    net::client::{Egress, NetworkScope},
    protocol::signature::format_secret,
};

/// Stored encrypted as a whole, because a URL such as a chat webhook's is itself a secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct AlertTarget {
    pub url: String,
    pub secret: Secret,
    pub set_by_operator: bool,
}

impl AlertTarget {
    pub(super) fn get_network_scope(&self) -> NetworkScope {
        if self.set_by_operator { NetworkScope::AppNetworks } else { NetworkScope::PublicOnly }
    }
}

/// A validated `alertUrl` field.
pub enum AlertTargetUpdate {
    Keep,
    Clear,
    Set(AlertTarget),
}

impl AlertTargetUpdate {
    pub async fn validate(
        egress: &Egress,
        caller: &Caller,
        field: Option<&Option<String>>,
    ) -> ControlResult<Self> {
        let url = match field {
            None => return Ok(Self::Keep),
            Some(None) => return Ok(Self::Clear),
            Some(Some(url)) => url,
        };
        let (secret, set_by_operator) = (Secret::generate(), caller.is_operator());
        let mut target = AlertTarget { url: String::new(), secret, set_by_operator };
        target.url =
            validate_url(egress, "alertUrl", url.parse(), target.get_network_scope()).await?;
        Ok(Self::Set(target))
    }

    /// Returns the new secret if the URL changed. Setting the same URL again keeps the secret.
    pub fn apply(&self, stored: &mut Option<AlertTarget>) -> Option<String> {
        match (self, stored.as_mut()) {
            (Self::Keep, _) => {}
            (Self::Clear, _) => *stored = None,
            (Self::Set(new), Some(old)) if old.url == new.url => {
                old.set_by_operator |= new.set_by_operator;
            }
            (Self::Set(new), _) => return Some(format_secret(&stored.insert(new.clone()).secret)),
        }
        None
    }
}
