//! Validation of a deploy's input.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use serde_json::Value;

use super::DeployInput;
use crate::{
    control::{
        ControlError, ControlResult,
        validation::{validate_length, validate_slug},
    },
    manifest::{self, Rules},
    model::{Manifest, Problem, quote_text},
    protocol::header_rule,
};

const MAX_PORTALS: usize = 10_000;
const MAX_HEADER_BYTES: usize = 8 * 1024;

impl DeployInput {
    /// Validates every field except `url`, and returns the parsed manifest.
    pub(super) fn validate(&self, app: &str, env: &str, rules: &Rules) -> ControlResult<Manifest> {
        validate_slug("app", app)?;
        validate_slug("env", env)?;
        let portals = self.portals.as_deref().unwrap_or_default();
        validate_length("portals", portals, MAX_PORTALS)?;
        for (index, portal) in portals.iter().enumerate() {
            validate_slug(&format!("portals[{index}]"), portal)?;
        }
        self.headers.as_ref().map_or(Ok(()), validate_headers)?;
        let document: Value = manifest::read_file_bytes(self.manifest.get().as_bytes())
            .map_err(|problem| vec![problem])?;
        let manifest = manifest::parse(&document, rules)?;
        if let Some(slug) = manifest.slug.as_deref().filter(|slug| *slug != app) {
            let path = if document.get("scheduledJobs").is_some() { "id" } else { "app.slug" };
            let message =
                format!("the manifest is for {}, not for {}", quote_text(slug), quote_text(app));
            return Err(ControlError::invalid(path, message));
        }
        Ok(manifest)
    }
}

fn validate_headers(headers: &BTreeMap<String, String>) -> Result<(), Vec<Problem>> {
    let total_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    if total_bytes > MAX_HEADER_BYTES {
        return Err(vec![Problem::new("headers", "are larger than 8 KiB together")]);
    }
    let find_problem = |(name, value): (&String, &String)| {
        let message = match HeaderName::try_from(name) {
            Err(_) => "is not a header name",
            Ok(name) if header_rule::is_set_by_gateway(&name) => {
                "is a header that the gateway sets itself"
            }
            Ok(_) if HeaderValue::try_from(value).is_err() => "has an invalid header value",
            Ok(_) => return None,
        };
        Some(Problem::new("headers", format!("{} {message}", quote_text(name))))
    };
    let problems: Vec<_> = headers.iter().filter_map(find_problem).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
