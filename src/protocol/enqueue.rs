//! What an app sends to enqueue, whether to the API or in a job's response.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

use super::json_list::parse_first_items;
use crate::model::{Installation, JobKind, Problem, QueueRef, Timestamp, quote_text};

pub const MAX_BODY_BYTES: usize = 64 * 1024;
/// A body, three keys with every byte escaped, and a margin.
pub const MAX_ITEM_BYTES: usize = MAX_BODY_BYTES + 6 * 1024;
pub const MAX_BATCH_JOBS: usize = 1000;
const MAX_KEY_BYTES: usize = 255;
const MAX_DELAY_SECONDS: f64 = 86_400.0;
const MAX_RUN_AT: Duration = Duration::from_hours(3653 * 24);

/// Why jobs were not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnqueueErrorKind {
    BadToken,
    NotAllowed,
    UndeclaredQueue,
    Malformed,
    TooLarge,
    BadTime,
    OverLimit,
    DatabaseUnavailable,
}

impl EnqueueErrorKind {
    pub fn status_and_code(self) -> (http::StatusCode, &'static str) {
        use http::StatusCode as Status;
        match self {
            Self::BadToken => (Status::UNAUTHORIZED, "ONE-OUT-E-010"),
            Self::NotAllowed => (Status::FORBIDDEN, "ONE-OUT-E-011"),
            Self::UndeclaredQueue => (Status::NOT_FOUND, "ONE-OUT-E-012"),
            Self::Malformed => (Status::BAD_REQUEST, "ONE-OUT-E-013"),
            Self::TooLarge => (Status::PAYLOAD_TOO_LARGE, "ONE-OUT-E-014"),
            Self::BadTime => (Status::BAD_REQUEST, "ONE-OUT-E-015"),
            Self::OverLimit => (Status::TOO_MANY_REQUESTS, "ONE-OUT-E-016"),
            Self::DatabaseUnavailable => (Status::SERVICE_UNAVAILABLE, "ONE-OUT-E-017"),
        }
    }

    pub fn at_path(self, path: &str, message: impl ToString) -> EnqueueError {
        EnqueueError { reason: self, problem: Problem::new(path, message) }
    }

    pub fn with_message(self, message: impl ToString) -> EnqueueError {
        self.at_path("", message)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct EnqueueError {
    pub reason: EnqueueErrorKind,
    pub problem: Problem,
}

/// A job as an app asks for it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EnqueueItem<'a> {
    /// Required in a batch. Otherwise the URL names the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// Any JSON, up to 64 KiB. The handler gets it byte for byte.
    #[serde(borrow)]
    #[schema(value_type = Option<Value>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<&'a RawValue>,
    #[schema(value_type = Option<f64>, minimum = 0, maximum = 86400)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_seconds: Option<Value>,
    /// RFC 3339 with an offset, or epoch milliseconds; up to 10 years ahead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_at: Option<Value>,
    /// For 24 hours, the same key on the same queue returns the first job's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Replaces the body, time and user of a job with this key that has not started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debounce_key: Option<String>,
    /// Jobs with one key run one at a time, in the order in which they were enqueued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_key: Option<String>,
}

/// A job that passed validation.
pub struct ValidatedJob {
    pub queue: QueueRef,
    pub run_at: Timestamp,
    pub body: String,
    pub idempotency_key: Option<String>,
    pub debounce_key: Option<String>,
    pub order_key: Option<String>,
}

/// Parses and validates items for one installation at one time.
#[derive(Clone)]
pub struct EnqueueParser {
    pub installation: Arc<Installation>,
    pub now: Timestamp,
}

impl EnqueueParser {
    /// Reads one job. `queue` is the name in the URL, if there is one.
    pub fn parse_item(
        &self,
        text: &str,
        queue: Option<&str>,
    ) -> Result<ValidatedJob, EnqueueError> {
        if text.len() > MAX_ITEM_BYTES {
            return Err(body_too_large());
        }
        let item: EnqueueItem = parse_object(text)?;
        let queue = match (queue, item.queue.as_deref()) {
            (Some(in_url), Some(in_body)) if in_url != in_body => {
                return Err(EnqueueErrorKind::Malformed
                    .at_path("queue", "differs from the queue in the URL"));
            }
            (Some(name), _) | (_, Some(name)) => name,
            (None, None) => return Err(EnqueueErrorKind::Malformed.at_path("queue", "is required")),
        };
        let queue =
            self.installation.find_declared_queue(JobKind::Queue, queue).ok_or_else(|| {
                EnqueueErrorKind::UndeclaredQueue.at_path(
                    "queue",
                    format!("the manifest declares no queue {}", quote_text(queue)),
                )
            })?;
        Ok(ValidatedJob {
            queue: QueueRef::new(&self.installation, queue),
            body: validate_body(item.body)?,
            run_at: self.resolve_run_at(item.delay_seconds, item.run_at)?,
            idempotency_key: validate_key("idempotencyKey", item.idempotency_key)?,
            debounce_key: validate_key("debounceKey", item.debounce_key)?,
            order_key: validate_key("orderKey", item.order_key)?,
        })
    }

    /// Reads the list of jobs at `path`. An error's path includes the item's index.
    pub fn parse_items(
        &self,
        path: &str,
        list: &RawValue,
    ) -> Result<Vec<ValidatedJob>, EnqueueError> {
        let items: Vec<&RawValue> = parse_list(path, list)?;
        let read = |(index, item): (usize, &RawValue)| {
            self.parse_item(item.get(), None).map_err(|EnqueueError { reason, problem }| {
                let dot = if problem.path.is_empty() { "" } else { "." };
                reason.at_path(&format!("{path}[{index}]{dot}{}", problem.path), problem.message)
            })
        };
        items.into_iter().enumerate().map(read).collect()
    }

    pub fn parse_batch(&self, text: &str) -> Result<Vec<ValidatedJob>, EnqueueError> {
        self.parse_items("jobs", parse_object::<EnqueueBatch>(text)?.jobs)
    }

    fn resolve_run_at(
        &self,
        delay: Option<Value>,
        run_at: Option<Value>,
    ) -> Result<Timestamp, EnqueueError> {
        match (delay, run_at) {
            (None, None) => Ok(self.now),
            (Some(_), Some(_)) => {
                Err(EnqueueErrorKind::BadTime
                    .at_path("runAt", "give delaySeconds or runAt, not both"))
            }
            (Some(delay), None) => match delay.as_f64() {
                Some(seconds @ 0.0..=MAX_DELAY_SECONDS) => {
                    Ok(self.now + Duration::from_secs_f64(seconds))
                }
                _ => Err(EnqueueErrorKind::BadTime.at_path(
                    "delaySeconds",
                    "must be a number from 0 to 86400; use runAt for later times",
                )),
            },
            (None, Some(time)) => match Timestamp::try_from(&time) {
                Ok(time) if time <= self.now + MAX_RUN_AT => Ok(time.max(self.now)),
                Ok(_) => {
                    Err(EnqueueErrorKind::BadTime.at_path("runAt", "is more than 10 years ahead"))
                }
                Err(error) => Err(EnqueueErrorKind::BadTime.at_path("runAt", error)),
            },
        }
    }
}

/// Up to 1,000 jobs, stored all or none.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EnqueueBatch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<EnqueueItem>)]
    pub jobs: &'a RawValue,
}

pub fn validate_body(body: Option<&RawValue>) -> Result<String, EnqueueError> {
    let text = body.map_or("null", RawValue::get);
    if text.len() > MAX_BODY_BYTES {
        return Err(body_too_large());
    }
    Ok(text.to_owned())
}

pub fn body_too_large() -> EnqueueError {
    EnqueueErrorKind::TooLarge
        .at_path("body", "is larger than 64 KiB; store the data and enqueue a reference to it")
}

fn validate_key(path: &str, key: Option<String>) -> Result<Option<String>, EnqueueError> {
    match key {
        Some(key) if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains('\0') => {
            Err(EnqueueErrorKind::Malformed
                .at_path(path, format!("must be 1 to {MAX_KEY_BYTES} bytes, without NUL")))
        }
        key => Ok(key),
    }
}

pub(super) fn parse_object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, EnqueueError> {
    // serde would also fill a struct from an array.
    if !text.trim_ascii_start().starts_with('{') {
        return Err(EnqueueErrorKind::Malformed.with_message("expected a JSON object"));
    }
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path copies every key, so only a small text that has failed pays for it.
        let is_tracked = error.is_data() && text.len() <= MAX_ITEM_BYTES;
        let mut reader = serde_json::Deserializer::from_str(text);
        let tracked = is_tracked.then(|| serde_path_to_error::deserialize::<_, T>(&mut reader));
        let path = tracked.and_then(Result::err).map(|tracked| tracked.path().to_string());
        EnqueueErrorKind::Malformed.at_path(path.unwrap_or_default().trim_start_matches('.'), error)
    })
}

pub(super) fn parse_list<'a, T: Deserialize<'a>>(
    path: &str,
    list: &'a RawValue,
) -> Result<Vec<T>, EnqueueError> {
    let items = parse_first_items(list, MAX_BATCH_JOBS + 1)
        .map_err(|error| EnqueueErrorKind::Malformed.at_path(path, error))?;
    if items.len() > MAX_BATCH_JOBS {
        return Err(EnqueueErrorKind::TooLarge
            .at_path(path, format!("has more than {MAX_BATCH_JOBS} items")));
    }
    Ok(items)
}

/// A W3C `traceparent` that is safe to pass on. The standard says to ignore any other.
pub fn is_valid_traceparent(text: &str) -> bool {
    let lower_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let mut ids = text.split('-').skip(1).take(2);
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.split('-').all(lower_hex)
        && !text.starts_with("ff")
        && ids.all(|id| id.bytes().any(|digit| digit != b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traceparent_needs_lower_hex_ids_that_are_not_zero_and_a_version_that_is_not_ff() {
        let with = |version, trace: &str, span: &str| {
            is_valid_traceparent(&format!("{version}-{}-{}-00", trace.repeat(32), span.repeat(16)))
        };
        assert!(with("00", "a", "1"));
        for (version, trace, span) in [
            ("ff", "a", "1"),
            ("00", "0", "1"),
            ("00", "a", "0"),
            ("00", "A", "1"),
            ("00", "", "1"),
        ] {
            assert!(!with(version, trace, span), "{version} {trace} {span}");
        }
    }
}
