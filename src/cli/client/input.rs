//! User input: JSON, durations and confirmations.

use std::{
    fs,
    io::{self, IsTerminal, Read},
    time::Duration,
};

use clap::Args;
use serde_json::value::RawValue;

use super::{CliResult, Exit};
use crate::cli::terminal;

/// Reads literal JSON, from `@FILE`, or with `-` from standard input.
pub fn read_json(argument: &str) -> CliResult<Box<RawValue>> {
    let file = argument.strip_prefix('@').or((argument == "-").then_some("-"));
    let text = file.map_or_else(|| Ok(argument.into()), read_text)?;
    serde_json::from_str(&text).map_err(|error| {
        Exit::Usage
            .with_message(format!("the argument is not JSON: {error}"))
            .with_hint(r#"quote it for the shell, as in '{"name": "Ada"}' or '"some text"'"#)
    })
}

/// A file, or with `-` standard input: UTF-8, or the encoding of its byte-order mark.
pub fn read_text(path: &str) -> CliResult<String> {
    let mut bytes = Vec::new();
    match path {
        "-" => io::stdin().read_to_end(&mut bytes),
        _ => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .map_err(|error| Exit::Failed.with_cause(&format!("cannot read {path}"), error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        _ => Err(Exit::Failed.with_message(format!("{path} is not UTF-8"))),
    }
}

/// Such as `90s`, `1h30m` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let with_units = || {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        text.parse::<jiff::Span>().ok()?.total((jiff::Unit::Second, days)).ok()
    };
    let seconds = text.parse().ok().or_else(with_units);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a duration such as 90s, 15m, 1h30m, 7d or 2w")
}

pub fn parse_limit(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|limit| *limit > 0).ok_or("expected an integer of at least 1")
}

/// For a setting with one flag to set it and another to clear it. `None` leaves it unchanged.
pub fn set_or_clear<T>(value: Option<T>, clear: bool) -> Option<Option<T>> {
    if clear { Some(None) } else { value.map(Some) }
}

pub fn omit_if_empty<T>(values: Vec<T>) -> Option<Vec<T>> {
    (!values.is_empty()).then_some(values)
}

#[derive(Args)]
pub struct Confirmation {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Confirmation {
    /// Prompts before an irreversible `action`, unless `--yes` was given.
    pub fn require(&self, action: &str) -> CliResult {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(
                Exit::Usage.with_message(format!("this would {action}; pass --yes to do so"))
            );
        }
        terminal::print_note(&format!("This will {action}. Type yes to continue:"));
        let mut reply = String::new();
        io::stdin().read_line(&mut reply)?;
        match reply.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Exit::Failed.with_message("nothing was changed")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_units_or_is_seconds() {
        for (text, seconds) in [("90", 90.0), ("0.5", 0.5), ("1h30m", 5400.0), ("1w", 604_800.0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "-5s", "soon", "1mo", "NaN", "1e400"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
