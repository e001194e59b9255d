//! Strings with a syntax: names of every kind, crons and time zones.

use std::ops::RangeInclusive;

use schemars::{Schema, json_schema};
use serde_json::Value;

use super::{
    input::{Input, as_str, schema},
    report::Location,
};
use crate::{cron, model::quote_text};

/// The name of a schedule or a queue.
pub fn check_name(name: &str) -> Result<(), String> {
    NAME.check(name)
}

/// An app's slug, an environment's name or a portal's key.
pub fn check_slug(slug: &str) -> Result<(), String> {
    SLUG.check(slug)
}

pub fn check_service_name(name: &str) -> Result<(), String> {
    SERVICE.check(name)
}

/// Each set of characters is written as in a regular expression, with any hyphen last.
struct NamePattern {
    first: &'static str,
    rest: &'static str,
    length: RangeInclusive<usize>,
    description: &'static str,
}

const NAME: NamePattern = NamePattern {
    first: "a-z",
    rest: "a-z0-9-",
    length: 2..=40,
    description: "lower-case letters, digits and hyphens, starting with a letter",
};
const SLUG: NamePattern = NamePattern {
    first: "a-z0-9",
    rest: "a-z0-9_-",
    length: 1..=63,
    description: "lower-case letters, digits, hyphens and underscores, starting with a letter or digit",
};
const SERVICE: NamePattern = NamePattern {
    first: "a-z",
    rest: "a-z0-9._-",
    length: 1..=63,
    description: "lower-case letters, digits, dots, hyphens and underscores, starting with a letter",
};
const RACONA_ID: NamePattern = NamePattern {
    first: "a-z0-9-",
    rest: "a-z0-9-",
    length: 3..=50,
    description: "lower-case letters, digits and hyphens",
};
const HANDLER: NamePattern = NamePattern {
    first: "A-Za-z_$",
    rest: "A-Za-z0-9_$",
    length: 1..=100,
    description: "letters, digits, _ and $, not starting with a digit",
};

impl NamePattern {
    fn check(&self, text: &str) -> Result<(), String> {
        let class_at = |position| if position == 0 { self.first } else { self.rest };
        let is_valid = self.length.contains(&text.len())
            && text
                .bytes()
                .enumerate()
                .all(|(i, byte)| matches_class(class_at(i).as_bytes(), byte));
        is_valid.ok_or_else(|| {
            let (min, max) = (self.length.start(), self.length.end());
            format!("{} must be {min} to {max} {}", quote_text(text), self.description)
        })
    }

    fn schema(&self) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": format!("^[{}][{}]*$", self.first, self.rest),
            "minLength": self.length.start(),
            "maxLength": self.length.end(),
        })
    }
}

fn matches_class(set: &[u8], byte: u8) -> bool {
    match set {
        [low, b'-', high, rest @ ..] => (*low..=*high).contains(&byte) || matches_class(rest, byte),
        [single, rest @ ..] => *single == byte || matches_class(rest, byte),
        [] => false,
    }
}

/// Declares a string type by the function that checks it and returns its normal form.
macro_rules! string {
    ($name:ident, $pattern:ident) => {
        string!($name, |text| $pattern.check(text).map(|()| text.to_owned()), $pattern.schema());
    };
    ($name:ident, $normalise:expr, $schema:expr) => {
        pub struct $name(pub String);

        impl Input for $name {
            fn read(value: &Value, location: &Location) -> Option<Self> {
                location.report_if_error(as_str(value, location).map($normalise)?).map(Self)
            }
        }

        schema!([] $name, |_| $schema);
    };
}

string!(Name, NAME);
string!(Slug, SLUG);
string!(ServiceName, SERVICE);
string!(RaconaId, RACONA_ID);
string!(Handler, HANDLER);
string!(
    Cron,
    cron::check_expression,
    json_schema!({
        "type": "string",
        "maxLength": cron::MAX_CRON_BYTES,
        "examples": ["0 9 * * 1", "*/15 8-18 * * mon-fri"],
    })
);
string!(
    Zone,
    cron::canonicalize_zone,
    json_schema!({ "type": "string", "examples": ["Europe/Istanbul", "America/New_York", "UTC"] })
);
