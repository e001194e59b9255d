//! Parsing an app's response to a job. Nothing that an app can send makes this fail.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    enqueue::{
        EnqueueError, EnqueueErrorKind, EnqueueParser, ValidatedJob, parse_list, parse_object,
    },
    headers,
    json_list::parse_first_items,
};
use crate::model::{JobId, LogLine, Timestamp};

const MAX_RESPONSE_BYTES: usize = 2 << 20;
const MAX_RESPONSE_WITH_EFFECTS_BYTES: usize = 8 << 20;
const MAX_TEXT_CHARS: usize = 1000;
const MAX_LEVEL_CHARS: usize = 20;
const MAX_DATA_BYTES: usize = 16 * 1024;
const MAX_LOG_LINES: usize = 200;
const TRUNCATION_MARKER: &str = "… [truncated]";

/// The parsed status line and headers.
#[derive(Clone, Copy, Debug)]
pub struct ResponseHead {
    pub status: StatusCode,
    /// The error is the handler's own, not its host's.
    pub from_handler: bool,
    pub has_effects: bool,
    pub retry_after: Option<Duration>,
}

impl ResponseHead {
    pub fn parse(status: StatusCode, fields: &HeaderMap, real_now: Timestamp) -> Self {
        let retry_after = fields.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        Self {
            status,
            from_handler: fields.contains_key(headers::ERROR),
            has_effects: status.is_success()
                && fields.get(headers::EFFECTS).is_some_and(|value| value == "1"),
            retry_after: retry_after.and_then(|text| parse_retry_after(text, real_now)),
        }
    }

    /// How much of the body is read.
    pub fn body_limit(&self) -> usize {
        if self.has_effects { MAX_RESPONSE_WITH_EFFECTS_BYTES } else { MAX_RESPONSE_BYTES }
    }
}

fn parse_retry_after(text: &str, real_now: Timestamp) -> Option<Duration> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(text.parse().map_or(Duration::MAX, Duration::from_secs));
    }
    Some(Timestamp(httpdate::parse_http_date(text).ok()?.into()).since(real_now))
}

/// What a response's body adds to the history, truncated to the limits and without NUL.
#[derive(Debug, Default, PartialEq)]
pub struct AttemptReport {
    pub summary: Option<String>,
    /// JSON.
    pub data: Option<String>,
    pub logs: Vec<LogLine>,
    /// Why the attempt failed.
    pub error: Option<String>,
}

/// `None` for text that is not an object, and for an object that repeats one of `T`'s keys.
fn try_parse_object<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    // Most responses are empty, and building a parse error for each would cost more than this.
    text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}

#[derive(Default, Deserialize)]
struct ReportFields<'a> {
    #[serde(borrow)]
    summary: Option<&'a RawValue>,
    data: Option<&'a RawValue>,
    logs: Option<&'a RawValue>,
    detail: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct LogFields<'a> {
    #[serde(borrow)]
    level: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
}

impl AttemptReport {
    pub fn parse(head: &ResponseHead, body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let text = text.trim();
        let fields = try_parse_object::<ReportFields>(text);
        let is_truncated = body.len() >= head.body_limit() && fields.is_none();
        let fields = fields.unwrap_or_default();
        let mut report = Self {
            summary: fields.summary.map(|value| to_truncated_text(value, MAX_TEXT_CHARS)),
            data: fields.data.map(truncate_data),
            logs: fields.logs.map(parse_log_lines).unwrap_or_default(),
            error: None,
        };
        if !head.status.is_success() {
            let start = || (!text.is_empty()).then(|| take_storable_chars(text, MAX_TEXT_CHARS));
            let detail = fields.detail.map(|value| to_truncated_text(value, MAX_TEXT_CHARS));
            report.error = detail
                .or_else(start)
                .or_else(|| Some(format!("the app responded with {}", head.status)));
        }
        if is_truncated {
            report.logs.push(create_warning(format!(
                "The response was truncated at {} MiB{TRUNCATION_MARKER}",
                head.body_limit() >> 20
            )));
        }
        report
    }
}

/// Postgres cannot store NUL in text.
fn take_storable_chars(text: &str, max_chars: usize) -> String {
    text.chars()
        .take(max_chars)
        .map(|c| if c == '\0' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

fn truncate_with_marker(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        None => take_storable_chars(text, max_chars),
        Some(_) => {
            take_storable_chars(text, max_chars - TRUNCATION_MARKER.chars().count())
                + TRUNCATION_MARKER
        }
    }
}

/// A message that may quote an app's text, truncated and without NUL.
pub fn truncate_message(text: &str) -> String {
    truncate_with_marker(text, MAX_TEXT_CHARS)
}

/// A string's contents, or any other value as it was written.
fn to_truncated_text(value: &RawValue, max_chars: usize) -> String {
    truncate_with_marker(String::deserialize(value).as_deref().unwrap_or(value.get()), max_chars)
}

fn truncate_data(data: &RawValue) -> String {
    match data.get() {
        text if text.len() <= MAX_DATA_BYTES => text.to_owned(),
        text => {
            let start = take_storable_chars(text, MAX_TEXT_CHARS);
            serde_json::json!({ "truncated": true, "bytes": text.len(), "start": start })
                .to_string()
        }
    }
}

fn create_warning(message: String) -> LogLine {
    LogLine { level: "warn".into(), message }
}

fn parse_log_lines(logs: &RawValue) -> Vec<LogLine> {
    let entries = parse_first_items(logs, MAX_LOG_LINES + 1).unwrap_or_else(|_| vec![logs]);
    let kept_count = if entries.len() > MAX_LOG_LINES { MAX_LOG_LINES - 1 } else { MAX_LOG_LINES };
    let mut lines: Vec<_> =
        entries.iter().take(kept_count).map(|entry| parse_log_line(entry)).collect();
    if entries.len() > kept_count {
        // These items take no memory.
        let count = Vec::<IgnoredAny>::deserialize(logs).map_or(entries.len(), |all| all.len());
        lines.push(create_warning(format!("{} more lines{TRUNCATION_MARKER}", count - kept_count)));
    }
    lines
}

fn parse_log_line(entry: &RawValue) -> LogLine {
    let LogFields { level, message } = try_parse_object(entry.get()).unwrap_or_default();
    LogLine {
        level: level
            .map_or_else(|| "info".into(), |level| to_truncated_text(level, MAX_LEVEL_CHARS)),
        message: to_truncated_text(message.unwrap_or(entry), MAX_TEXT_CHARS),
    }
}

/// What is to commit together with a job's `done`.
pub struct Effects {
    pub enqueue: Vec<ValidatedJob>,
    pub cancel: Vec<JobId>,
}

impl Effects {
    /// `body` is `None` if it could not be read completely.
    pub fn parse(body: Option<&[u8]>, parser: &EnqueueParser) -> Result<Self, EnqueueError> {
        #[derive(Deserialize)]
        struct Lists<'a> {
            #[serde(borrow)]
            enqueue: Option<&'a RawValue>,
            #[serde(borrow)]
            cancel: Option<&'a RawValue>,
        }

        let body = body.ok_or_else(|| {
            EnqueueErrorKind::TooLarge
                .with_message("the response is incomplete or larger than 8 MiB")
        })?;
        let lists: Lists = parse_object(
            str::from_utf8(body)
                .map_err(|error| EnqueueErrorKind::Malformed.with_message(error))?,
        )?;
        Ok(Self {
            enqueue: lists
                .enqueue
                .map_or(Ok(Vec::new()), |list| parser.parse_items("enqueue", list))?,
            cancel: lists.cancel.map_or(Ok(Vec::new()), |list| parse_list("cancel", list))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_report(status: u16, body: impl AsRef<[u8]>) -> AttemptReport {
        let status = StatusCode::from_u16(status).unwrap();
        AttemptReport::parse(
            &ResponseHead::parse(status, &HeaderMap::new(), Timestamp::EPOCH),
            body.as_ref(),
        )
    }

    #[test]
    fn the_error_is_the_detail_or_else_the_start_of_the_response() {
        assert_eq!(parse_report(500, r#"{"detail":"a\u0000b"}"#).error.unwrap(), "a\u{fffd}b");
        assert_eq!(parse_report(500, b"<p>\xff\0").error.unwrap(), "<p>\u{fffd}\u{fffd}");
        assert_eq!(parse_report(500, "é".repeat(5000)).error.unwrap(), "é".repeat(1000));
        assert_eq!(parse_report(502, " ").error.unwrap(), "the app responded with 502 Bad Gateway");
        assert_eq!(parse_report(200, r#"{"detail":"fine"}"#).error, None);
    }

    #[test]
    fn values_over_a_limit_are_truncated_and_marked() {
        let line = json!({ "level": "info", "message": "m".repeat(1001) });
        let body = json!({ "summary": "s".repeat(1001), "data": "d".repeat(20_000), "logs": vec![line; 201] });
        let AttemptReport { summary, data, logs, .. } = parse_report(200, body.to_string());
        for text in [&summary.unwrap(), &logs[0].message] {
            assert_eq!(text.chars().count(), 1000);
            assert!(text.ends_with(TRUNCATION_MARKER));
        }
        assert!(data.unwrap().contains(r#""truncated":true"#));
        assert_eq!((logs.len(), logs[199].message.as_str()), (200, "2 more lines… [truncated]"));
    }

    #[test]
    fn values_of_the_wrong_type_are_kept_as_text() {
        let AttemptReport { summary, logs, .. } =
            parse_report(200, r#"{"summary":[1],"logs":["plain",{"message":7}]}"#);
        assert_eq!(summary.unwrap(), "[1]");
        assert_eq!(logs.iter().map(|line| &line.message).collect::<Vec<_>>(), ["plain", "7"]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_or_ignored() {
        let parse = |text| parse_retry_after(text, Timestamp::EPOCH);
        assert_eq!(parse("120"), Some(Duration::from_secs(120)));
        assert_eq!(parse("99999999999999999999"), Some(Duration::MAX));
        assert_eq!(parse("Thu, 01 Jan 1970 00:01:00 GMT"), Some(Duration::from_secs(60)));
        assert_eq!([parse("-5"), parse("soon"), parse("")], [None; 3]);
        assert_eq!([parse("+5"), parse("99999999999999999999 years")], [None; 2]);
    }
}
