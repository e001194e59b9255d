//! Apps' responses to job requests.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode, header::RETRY_AFTER};
use onegate::{
    model::Timestamp,
    protocol::job_response::{AttemptReport, Effects, ResponseHead},
};
use proptest::{prelude::*, sample::select};
use serde_json::{json, value::RawValue};

use super::{build_parser, build_seeded_config, enqueue, mutate};

pub fn responses() -> impl Strategy<Value = Vec<u8>> {
    let logs = json!([{ "level": "info", "message": "began" }, "plain"]);
    mutate::json(vec![
        json!({ "summary": "sent", "detail": "no", "data": { "n": [1, "é"] }, "logs": logs }),
        json!({ "summary": "é".repeat(1000), "data": "d".repeat(16 * 1024 - 2) }),
        json!({ "enqueue": enqueue::build_items(), "cancel": [uuid::Uuid::nil()] }),
    ])
}

fn retry_afters() -> impl Strategy<Value = String> {
    let seeds = select(&["120", "18446744073709551615", "Fri, 31 Dec 9999 23:59:59 GMT"][..]);
    mutate::text(seeds.prop_map(String::from), &["0", "9", "-", "Feb", "1969"])
}

proptest! {
    #![proptest_config(build_seeded_config(500))]

    #[test]
    fn any_response_gives_a_report_within_the_limits(
        status in select(&[200, 302, 404, 500][..]),
        body in responses(),
    ) {
        let head = ResponseHead::parse(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), Timestamp::EPOCH);
        let AttemptReport { summary, data, logs, error } = AttemptReport::parse(&head, &body);
        prop_assert_eq!(error.is_some(), status != 200);
        prop_assert!(logs.len() <= 200);
        let lines = logs.into_iter().flat_map(|line| [line.level, line.message]);
        for text in lines.chain(summary).chain(error) {
            prop_assert!(text.chars().count() <= 1000 && !text.contains('\0'));
        }
        if let Some(data) = data {
            prop_assert!(data.len() <= 16 * 1024 && !data.contains('\0'));
            prop_assert!(RawValue::from_string(data).is_ok());
        }
    }

    #[test]
    fn effects_are_rejected_with_a_message_or_storable(body in responses()) {
        let parser = build_parser();
        let read = Effects::parse(Some(&body), &parser).map(|effects| effects.enqueue);
        enqueue::assert_rejected_or_storable(read, &String::from_utf8_lossy(&body), &parser);
    }

    #[test]
    fn retry_after_counts_only_as_digits_or_a_date(text in retry_afters()) {
        let headers = HeaderMap::from_iter(HeaderValue::from_str(&text).map(|value| (RETRY_AFTER, value)));
        let wait = ResponseHead::parse(StatusCode::TOO_MANY_REQUESTS, &headers, Timestamp::EPOCH).retry_after;
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            prop_assert_eq!(wait, Some(text.parse().map_or(Duration::MAX, Duration::from_secs)));
        } else {
            prop_assert!(wait.is_none() || httpdate::parse_http_date(&text).is_ok());
        }
    }
}
