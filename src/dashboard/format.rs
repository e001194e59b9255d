//! Formatting numbers, times and JSON for display.

use std::{borrow::Borrow, time::Duration};

use indicatif::HumanDuration;
use jiff::SignedDuration;

use crate::model::{Description, Scope, Timestamp};
pub use crate::model::{format_count, format_number, format_variant, truncate_text as truncate};

/// Deeper levels are not indented further, or 64 KiB of brackets would make a page of gigabytes.
const MAX_INDENT_DEPTH: usize = 12;

/// In milliseconds below a second, else rounded to one unit.
pub fn format_duration(duration: Duration) -> String {
    match (duration.as_secs_f64() * 1000.).round() as i64 {
        millis @ ..1000 => format!("{:#}", SignedDuration::from_millis(millis)),
        _ => format!("{:#}", HumanDuration(duration)),
    }
}

pub fn format_seconds(seconds: f64) -> String {
    format_duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub fn format_millis(millis: impl Borrow<u64>) -> String {
    format_duration(Duration::from_millis(*millis.borrow()))
}

pub fn format_relative_time(time: Timestamp, now: Timestamp) -> String {
    match (now.since(time).as_secs(), time.since(now).as_secs()) {
        (0, 0) => "just now".into(),
        (past, 0) => format!("{} ago", format_duration(Duration::from_secs(past))),
        (_, future) => format!("in {}", format_duration(Duration::from_secs(future))),
    }
}

pub fn format_utc(time: &Timestamp) -> String {
    time.0.format("%F %T UTC").to_string()
}

pub fn format_sentence(text: &str) -> String {
    let mut chars = text.chars();
    let first = chars.next().map(|first| first.to_uppercase().to_string()).unwrap_or_default();
    format!("{first}{}{}", chars.as_str(), if text.ends_with(['.', '?']) { "" } else { "." })
}

pub fn format_scope(scope: &Scope) -> String {
    let app =
        Vec::from_iter([&scope.app, &scope.env].into_iter().filter_map(Option::as_deref)).join("/");
    match (app.is_empty(), &scope.portal) {
        (true, None) => "everything".into(),
        (true, Some(portal)) => format!("portal {portal}"),
        (false, None) => app,
        (false, Some(portal)) => format!("{app} in {portal}"),
    }
}

/// In English if there is a choice.
pub fn select_description(description: &Option<Description>) -> &str {
    match description {
        Some(Description::Plain(text)) => text,
        Some(Description::ByLanguage(texts)) => {
            texts.get("en").or(texts.values().next()).map_or("", |text| text)
        }
        None => "",
    }
}

/// Changes only whitespace. Parsing would round big numbers and reorder keys.
pub fn indent_json(json: &str) -> String {
    let (mut text, mut depth, mut in_string, mut escaped) = (String::new(), 0_usize, false, false);
    let mut previous = ' ';
    for character in json.chars() {
        if in_string {
            (in_string, escaped) = (escaped || character != '"', !escaped && character == '\\');
            text.push(character);
            continue;
        }
        if character.is_whitespace() {
            continue;
        }
        let (opened, closes) = (matches!(previous, '{' | '['), matches!(character, '}' | ']'));
        depth = (depth + usize::from(opened)).saturating_sub(closes.into());
        if opened != closes || previous == ',' {
            text.push('\n');
            text.push_str(&"  ".repeat(depth.min(MAX_INDENT_DEPTH)));
        } else if previous == ':' {
            text.push(' ');
        }
        text.push(character);
        (previous, in_string) = (character, character == '"');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_precise_when_short_and_rounded_when_long() {
        let durations = [0.0124, 0.9999, 2.46, 59., 600., 7200., 432_000.].map(format_seconds);
        assert_eq!(durations, ["12ms", "1s", "2s", "59s", "10m", "2h", "5d"]);
    }

    #[test]
    fn indenting_keeps_numbers_strings_and_order() {
        let json = r#"{"z":12345678901234567890123, "a":["x\\",{},"\"{, :"]}"#;
        let expected = "{\n  \"z\": 12345678901234567890123,\n  \"a\": [\n    \"x\\\\\",\n    {},\n    \"\\\"{, :\"\n  ]\n}";
        assert_eq!(indent_json(json), expected);
    }

    #[test]
    fn deep_nesting_grows_the_output_linearly() {
        let json = "[".repeat(1000) + &"]".repeat(1000);
        assert!(indent_json(&json).len() < 30 * json.len());
    }
}
