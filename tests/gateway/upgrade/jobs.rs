//! Live jobs, keys and schedules after the upgrade.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::fixture::*;
use crate::{cluster::support::list_outcomes, harness::*};

/// Returns the labels of the fixture's jobs that `app` has received, in order of arrival.
fn list_delivered_labels(app: &App) -> Vec<&'static str> {
    let find_label = |request: ReceivedRequest| {
        let (label, _) = FIXTURE.jobs.iter().find(|(_, id)| **id == request.job_id())?;
        Some(label.as_str())
    };
    app.requests().into_iter().filter_map(find_label).collect()
}

#[tokio::test]
async fn every_live_job_is_delivered_once_at_its_time_in_order_and_signed() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let admin = &gateway.api;
    let app = resume_apps(admin).await;
    wait_for_rescue(admin).await;

    let mut expected = vec!["pending", "enqueuedInSql", "running", "runningOrdered"];
    expected.extend(["blocked1", "blocked2", "awaitingWakeup1", "awaitingWakeup2"]);
    expected.extend(
        FIXTURE.jobs.keys().map(String::as_str).filter(|label| label.starts_with("behindCircuit")),
    );
    for (time, newly_due) in [
        ("07:55", &[][..]),
        ("08:55", &["retrying", "runInCooldown", "runningRun"]),
        ("09:55", &["debounced"]),
        ("10:55", &["delayed"]),
    ] {
        advance_clock_to(admin, &format!("2090-03-02T{time}:00Z")).await;
        expected.extend(newly_due);
        expected.sort_unstable();
        let mut delivered = list_delivered_labels(&app);
        delivered.sort_unstable();
        assert_eq!(delivered, expected, "at {time}");
    }
    admin.patch(&format!("{ACME}/queues/mail"), json!({ "paused": false })).await.expect(200);
    admin.wait_for_job_status(&FIXTURE.jobs["inPausedQueue"], "done").await;
    assert_eq!(admin.list_jobs("status=pending").await, [Value::Null; 0]);

    for sequence in
        [&["runningOrdered", "blocked1", "blocked2"][..], &["awaitingWakeup1", "awaitingWakeup2"]]
    {
        let mut delivered = list_delivered_labels(&app);
        delivered.retain(|label| sequence.contains(label));
        assert_eq!(delivered, sequence);
    }
    for (label, status, outcomes) in [
        ("running", "done", &["interrupted", "done"][..]),
        ("runningOrdered", "done", &["interrupted", "done"]),
        ("runningRun", "done", &["interrupted", "done"]),
        ("runningAtMostOnce", "failed", &["interrupted"]),
        ("retrying", "done", &["error", "done"]),
    ] {
        let job = admin.get_job(&FIXTURE.jobs[label]).await;
        assert_eq!(job["status"], status, "{label}");
        assert_eq!(list_outcomes(&job), outcomes, "{label}");
    }
    for request in app.requests() {
        let is_signed_with = |secret: &str| {
            Webhook::new(secret).unwrap().verify(&request.bytes, &request.headers).is_ok()
        };
        assert!(is_signed_with(&FIXTURE.apps[request.header("x-one-app")].signing_secret));
        assert!(!is_signed_with(&FIXTURE.expired_secret));
    }
    let requests = app.requests();
    let pending = requests.iter().find(|request| request.job_id() == FIXTURE.jobs["pending"]);
    assert!(
        pending.unwrap().bytes.ends_with(format!("\"body\":{}}}", FIXTURE.raw_body).as_bytes())
    );
    let queue = admin.get("/apps/shop/env/live/portals/acme/queues/sync").await.expect(200);
    assert_eq!(queue["held"], false);
}

#[tokio::test]
async fn old_keys_still_deduplicate_debounce_and_order_new_jobs() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let client = gateway.api.with_token(&FIXTURE.apps["crm"].app_token).in_portal("acme");
    for (item, label) in [
        (json!({ "idempotencyKey": "day-2" }), "done2"),
        (json!({ "idempotencyKey": "pending" }), "pending"),
        (json!({ "debounceKey": "d", "body": "second" }), "debounced"),
    ] {
        let response = client.post("/queues/work/jobs", item).await.expect(202);
        assert_eq!(response, json!({ "id": FIXTURE.jobs[label], "duplicate": true }));
    }
    // The first key has expired, and the second belongs to a job that has had an attempt.
    for item in [json!({ "idempotencyKey": "day-1" }), json!({ "debounceKey": "claimed" })] {
        assert_eq!(client.post("/queues/work/jobs", item).await.expect(202)["duplicate"], false);
    }
    let last_in_order = client.enqueue("work", json!({ "orderKey": "a" })).await;

    let app = resume_apps(&gateway.api).await;
    client.wait_for_job_status(&last_in_order, "done").await;
    let debounced = client.wait_for_job_status(&FIXTURE.jobs["debounced"], "done").await;
    assert_eq!(debounced["body"], "second");
    let ids: Vec<_> = app.requests().iter().map(ReceivedRequest::job_id).collect();
    let find_index = |id: &String| ids.iter().position(|other| other == id).unwrap();
    assert!(find_index(&FIXTURE.jobs["blocked2"]) < find_index(&last_in_order));
}

#[tokio::test]
async fn schedules_fire_with_their_overrides_and_continue_their_run_ids() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let app = resume_apps(&gateway.api).await;
    wait_for_rescue(&gateway.api).await;
    advance_clock_to(&gateway.api, "2090-03-03T07:00:00Z").await;

    let runs = app.requests().into_iter().map(|request| request.json);
    let runs = runs.filter(|job| job["trigger"] == "schedule").map(|job| {
        let details = json!([job["portalKey"], job["name"], job["runId"], job["body"]]);
        (expect_string(&job["scheduledTime"]), details)
    });
    // The manifest's 06:00 is overridden in acme and disabled in globex.
    let expected = json!({
        "2090-03-02T11:30:00Z": ["acme", "daily", 3, null],
        "2090-03-02T12:00:00Z": ["globex", "work", 1, [7]],
    });
    assert_eq!(json!(BTreeMap::from_iter(runs)), expected);
}
