//! Validation that the inputs of several features share. `path` names the field in the error.

use super::{ControlError, ControlResult};
use crate::{
    manifest,
    model::{AppUrl, UrlError},
    net::client::{Egress, NetworkScope},
};

const MAX_LABEL_CHARS: usize = 200;

/// A display name.
pub(super) fn validate_label(path: &str, text: &str) -> ControlResult<()> {
    if text.trim().is_empty()
        || text.chars().count() > MAX_LABEL_CHARS
        || text.contains(char::is_control)
    {
        let message = format!("must be 1 to {MAX_LABEL_CHARS} characters on one line");
        return Err(ControlError::invalid(path, message));
    }
    Ok(())
}

pub(super) fn validate_slug(path: &str, text: &str) -> ControlResult<()> {
    manifest::check_slug(text).map_err(|cause| ControlError::invalid(path, cause))
}

pub(super) fn validate_service_name(path: &str, name: &str) -> ControlResult<()> {
    manifest::check_service_name(name).map_err(|cause| ControlError::invalid(path, cause))
}

pub(super) fn validate_length<T>(path: &str, list: &[T], max_length: usize) -> ControlResult<()> {
    if list.len() > max_length {
        return Err(ControlError::invalid(path, format!("may hold at most {max_length} entries")));
    }
    Ok(())
}

/// Rejects a URL that the address policy forbids, and returns the normalized URL. It may wait for
/// DNS, so call it before taking the configuration lock.
pub(super) async fn validate_url(
    egress: &Egress,
    path: &str,
    url: Result<AppUrl, UrlError>,
    network_scope: NetworkScope,
) -> ControlResult<String> {
    let url = url.map_err(|cause| ControlError::invalid(path, cause))?;
    egress
        .validate_url(&url, network_scope)
        .await
        .map_err(|cause| ControlError::invalid(path, cause))?;
    Ok(url.to_string())
}
