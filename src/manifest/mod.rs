//! Reads manifests, in the `jobs` form and in Racona's `scheduledJobs` form.
//!
//! Reading has two steps. Each value is first checked alone, by its type in `input` and `names`;
//! those types also yield the JSON Schema. Each form then checks how the values fit together and
//! fills in defaults. Neither step stops at a problem, so one run reports them all.

mod admin_schedule;
mod fields;
mod file;
mod input;
mod jobs_form;
mod names;
mod racona_form;
mod report;
#[cfg(test)]
mod tests;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

pub use self::{
    admin_schedule::parse_schedule,
    file::{MAX_FILE_BYTES, read_file_bytes},
    names::{check_name, check_service_name, check_slug},
    racona_form::check_cron_override,
};
use self::{input::Input, jobs_form::JobsManifest, racona_form::RaconaManifest, report::Location};
use crate::model::{Manifest, Problem, find_closest_match, quote_text};

pub const DEFAULT_TIME_ZONE: &str = "Europe/Istanbul";

/// An operator's settings for the `jobs` form. Racona's form has a zone and a limit of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub default_time_zone: String,
    pub max_schedules: usize,
    pub max_queues: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self { default_time_zone: DEFAULT_TIME_ZONE.to_owned(), max_schedules: 10, max_queues: 10 }
    }
}

pub fn parse(document: &Value, rules: &Rules) -> Result<Manifest, Vec<Problem>> {
    report::collect(|location| {
        let keys = input::as_object(document, location)?;
        let has = |key| keys.get(key).is_some_and(|value| !value.is_null());
        match (has("jobs"), has("scheduledJobs")) {
            (true, false) => JobsManifest::read(document, location)?.resolve(rules, location),
            (false, true) => RaconaManifest::read(document, location)?.resolve(location),
            (true, true) => {
                location.key("scheduledJobs").reject("cannot be combined with \"jobs\"; keep one")
            }
            (false, false) => reject_missing_jobs(keys, location),
        }
    })
}

fn reject_missing_jobs(keys: &Map<String, Value>, location: &Location) -> Option<Manifest> {
    let hint = keys.iter().filter(|(_, value)| !value.is_null()).find_map(|(key, _)| {
        match find_closest_match(key, ["jobs", "scheduledJobs", "schedules", "queues"])? {
            "schedules" | "queues" => {
                Some(format!("; {} belongs inside \"jobs\"", quote_text(key)))
            }
            suggestion => Some(format!("; is {} meant to be \"{suggestion}\"?", quote_text(key))),
        }
    });
    let hint = hint.unwrap_or_default();
    location.key("jobs").reject(format!("a manifest needs \"jobs\" or \"scheduledJobs\"{hint}"))
}

/// A JSON Schema for editors. It covers each value alone, not how the values fit together.
pub fn json_schema() -> Value {
    // Draft 7 is the newest that every editor understands.
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    json!({
        "$schema": generator.settings().meta_schema.clone(),
        "title": "onegate manifest",
        "if": { "required": ["scheduledJobs"] },
        "then": RaconaManifest::json_schema(&mut generator),
        "else": JobsManifest::json_schema(&mut generator),
    })
}
