//! A full response of debounced follow-ups has the result of enqueueing them one by one.

use std::collections::BTreeMap;

use serde_json::json;
use uuid::Uuid;

use super::helpers::*;

const FOLLOW_UP_COUNT: usize = 1000;
const KEY_COUNT: usize = 400;

#[tokio::test]
async fn each_key_keeps_its_first_id_and_its_last_body() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let build_item = |index: usize| {
        let mut item = build_delayed_item();
        item["debounceKey"] = json!(format!("key-{}", index % KEY_COUNT));
        item["body"] = json!(index);
        item
    };
    let existing_ids = app.enqueue_batch((0..100).map(build_item)).await;
    let effects = json!({ "enqueue": Vec::from_iter((0..FOLLOW_UP_COUNT).map(build_item)) });
    context.app.respond_with(move |_| build_effects_response(&effects));
    let parent = app.enqueue("work", json!({})).await;
    app.wait_for_job_status(&parent, "done").await;

    let get_job_id = |key_index: usize| {
        let follow_up_id = Uuid::new_v5(&parent.parse().unwrap(), key_index.to_string().as_bytes());
        existing_ids.get(key_index).cloned().unwrap_or_else(|| follow_up_id.to_string())
    };
    let mut expected_bodies = BTreeMap::new();
    for index in 0..FOLLOW_UP_COUNT {
        expected_bodies.insert(get_job_id(index % KEY_COUNT), json!(index));
    }
    let pending = app.list_jobs("status=pending").await;
    let bodies = pending.iter().map(|job| (expect_string(&job["id"]), job["body"].clone()));
    assert_eq!(BTreeMap::from_iter(bodies), expected_bodies);
    assert!(pending.iter().all(|job| job["scheduledBy"] == parent));
}
