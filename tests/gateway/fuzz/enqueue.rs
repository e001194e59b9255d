//! Enqueue request bodies.

use std::time::Duration;

use onegate::protocol::enqueue::{EnqueueError, EnqueueParser, MAX_BODY_BYTES, ValidatedJob};
use proptest::prelude::*;
use serde_json::{Value, json, value::RawValue};

use super::{assert_readable, build_parser, build_seeded_config, mutate};

pub fn build_items() -> Vec<Value> {
    vec![
        json!({ "queue": "work", "body": { "id": 7, "tags": ["a"] }, "delaySeconds": 0.5 }),
        json!({ "queue": "work", "runAt": "2027-01-04T12:00:00.250+03:00", "debounceKey": "d" }),
        json!({ "queue": "work", "runAt": 1_799_042_400_250_i64, "idempotencyKey": "i", "orderKey": "o" }),
    ]
}

pub fn batches() -> impl Strategy<Value = Vec<u8>> {
    mutate::json(vec![json!({ "jobs": build_items() })])
}

pub fn assert_rejected_or_storable(
    read: Result<Vec<ValidatedJob>, EnqueueError>,
    sent: &str,
    parser: &EnqueueParser,
) {
    let latest = parser.now + Duration::from_hours(3653 * 24);
    for job in
        read.inspect_err(|rejection| assert_readable(&rejection.to_string())).unwrap_or_default()
    {
        assert!(job.body == "null" || sent.contains(&job.body));
        assert!(job.body.len() <= MAX_BODY_BYTES && !job.body.contains('\0'));
        RawValue::from_string(job.body).unwrap();
        assert!((parser.now..=latest).contains(&job.run_at));
        for key in [job.idempotency_key, job.debounce_key, job.order_key].iter().flatten() {
            assert!((1..=255).contains(&key.len()) && !key.contains('\0'));
        }
    }
}

#[test]
fn the_seeds_are_valid() {
    assert_eq!(
        build_parser().parse_batch(&json!({ "jobs": build_items() }).to_string()).unwrap().len(),
        3
    );
}

proptest! {
    #![proptest_config(build_seeded_config(1000))]

    #[test]
    fn a_job_is_rejected_with_a_message_or_storable(bytes in mutate::json(build_items())) {
        let (text, parser) = (String::from_utf8_lossy(&bytes), build_parser());
        let read = parser.parse_item(&text, Some("work")).map(|job| vec![job]);
        assert_rejected_or_storable(read, &text, &parser);
    }

    #[test]
    fn a_batch_is_rejected_with_a_message_or_storable(bytes in batches()) {
        let (text, parser) = (String::from_utf8_lossy(&bytes), build_parser());
        assert_rejected_or_storable(parser.parse_batch(&text), &text, &parser);
    }
}
