//! A schedule that an admin adds to one installation through the API.

use serde_json::{Map, Value};

use super::{
    Rules,
    fields::{ScheduleFields, ServiceRules},
    input::{optional, reject_unknown_keys},
    names::Name,
    report::{self, Location},
};
use crate::model::{
    Manifest, Problem, QueueSpec, ScheduleSpec, find_closest_match, format_suggestion, quote_text,
};

/// Reads the schedule called `name`, and the queue whose handler gets its requests, if any.
///
/// The caller takes `body` out of `fields` first, since a `Value` would not keep it byte for byte.
pub fn parse_schedule(
    name: &str,
    mut fields: Map<String, Value>,
    app: &Manifest,
    rules: &Rules,
) -> Result<(ScheduleSpec, Option<String>), Vec<Problem>> {
    report::collect(|location| {
        let repeated = fields.insert("name".to_owned(), name.into());
        if repeated.is_some_and(|repeated| !repeated.is_null() && repeated != name) {
            location
                .key("name")
                .report(format!("must be {}, as in the URL, or left out", quote_text(name)));
        }
        reject_unknown_keys(
            &fields,
            &[ScheduleFields::keys(), vec!["queue", "body"]].concat(),
            location,
        );
        let queue = optional(&fields, "queue", location)
            .and_then(|Name(queue)| find_declared_queue(app, &queue, &location.key("queue")));
        let services = ServiceRules {
            allowed: app.declared_services(),
            source: "the services that the app's manifest declares",
            default: queue.map_or(&app.default_services, |queue| &queue.policy.services).clone(),
        };
        let schedule =
            ScheduleFields::read_fields(&fields, location).resolve(&services, rules, location)?;
        Some((schedule, queue.map(|queue| queue.name.clone())))
    })
}

fn find_declared_queue<'a>(
    app: &'a Manifest,
    name: &str,
    location: &Location,
) -> Option<&'a QueueSpec> {
    app.queues.iter().find(|queue| queue.name == name).or_else(|| {
        let hint = format_suggestion(find_closest_match(
            name,
            app.queues.iter().map(|queue| queue.name.as_str()),
        ));
        location.reject(format!("the app's manifest declares no queue {}{hint}", quote_text(name)))
    })
}
