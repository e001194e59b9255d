//! The same inputs through a running gateway, since Postgres validates stored values itself.

use http::Method;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{TestRunner, contextualize_config},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{build_seeded_config, enqueue::batches, responses::responses};
use crate::harness::*;

fn generate_samples<S: Strategy>(strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::new(contextualize_config(build_seeded_config(200)));
    (0..runner.config().cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[tokio::test]
async fn a_mutated_batch_is_stored_or_rejected_as_the_callers_fault() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    for batch in generate_samples(batches()) {
        let response = app.send(Method::POST, "/jobs/batch", batch.clone()).await;
        let sent = String::from_utf8_lossy(&batch);
        assert!([202, 400, 404, 413].contains(&response.status), "{} for {sent}", response.text);
    }
}

#[tokio::test]
async fn a_rejection_stays_short_however_long_the_input_that_it_names() {
    let context = TestContext::with_queue().await;
    let (app, admin, long) = (context.as_app(), context.admin(), "\u{7f}x".repeat(100_000));
    for (response, cause) in [
        (app.post("/jobs/batch", json!({ &long: [] })).await, "expected `jobs`"),
        (app.post("/jobs/batch", json!({ "jobs": long })).await, "jobs: expected a list"),
        (admin.put(INSTALLATION, json!({ &long: 1 })).await, "expected one of"),
        (admin.put(INSTALLATION, json!({ "active": long })).await, "expected a boolean"),
        (admin.get(&format!("/jobs?status={}", "x".repeat(30_000))).await, "`pending`"),
    ] {
        assert!(response.text.len() < 4000, "{} bytes", response.text.len());
        assert!(expect_string(&response.json["detail"]).contains(cause), "{}", response.text);
    }
}

#[tokio::test]
async fn a_mutated_response_ends_its_job_in_one_attempt_that_can_be_read_back() {
    let context = TestContext::with_queue().await;
    let responses = generate_samples((select_status(), responses()));
    let items = Vec::from_iter((0..responses.len()).map(|n| json!({ "queue": "work", "body": n })));
    context.app.respond_with(move |request| {
        let is_follow_up = request.job_id().parse::<uuid::Uuid>().unwrap().get_version_num() == 5;
        match request.json["body"]
            .as_u64()
            .filter(|_| !is_follow_up)
            .map(|n| &responses[n as usize])
        {
            Some((status, body)) => {
                build_response(*status, &[("x-one-effects", "1")], body.clone())
            }
            None => build_response(200, &[], ""),
        }
    });
    let app = context.as_app();
    for batch in items.chunks(1000) {
        let ids = app.enqueue_batch(batch.to_vec()).await;
        context.wait_until_idle().await;
        for id in ids {
            let text = app.get(&format!("/jobs/{id}")).await.text;
            let job: Ended = serde_json::from_str(&text).unwrap();
            assert!(["done", "failed"].contains(&job.status.as_str()), "{text}");
            assert_eq!(job.history.len(), 1, "{text}");
        }
    }
    assert!(!context.gateway.read_output().contains("ERROR"));
}

fn select_status() -> impl Strategy<Value = u16> {
    prop_oneof![3 => Just(200), 1 => Just(422)]
}

/// A `Value` could not hold every `result`.
#[derive(serde::Deserialize)]
struct Ended {
    status: String,
    history: Vec<IgnoredAny>,
}
