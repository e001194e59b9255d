//! Idempotency keys and debounce keys.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::support::*;

/// The id, and whether it is another job's.
async fn submit_job(api: &Api, item: Value) -> (String, bool) {
    let accepted = api.post(ENQUEUE, item).await.expect(202);
    (expect_string(&accepted["id"]), accepted["duplicate"].as_bool().unwrap())
}

fn list_delivered_bodies(context: &TestContext) -> Value {
    list_deliveries(context).iter().map(|request| request.json["body"].clone()).collect()
}

#[tokio::test]
async fn an_idempotency_key_returns_the_first_id_on_its_queue_for_24_hours() {
    let context =
        TestContext::new(json!({ "queues": [{ "name": "work" }, { "name": "other" }] })).await;
    let (app, key) = (context.as_app(), "k".repeat(255));
    let item = |body: &str| json!({ "idempotencyKey": key, "body": body });
    let (first, duplicate) = submit_job(&app, item("first")).await;
    assert!(!duplicate);
    context.advance_clock(DAY - 600).await;
    assert_eq!(submit_job(&app, item("repeat")).await, (first, true));
    app.enqueue("other", item("other queue")).await;
    context.advance_clock(601).await;
    let (next_day, duplicate) = submit_job(&app, item("next day")).await;
    assert!(!duplicate);
    assert_eq!(submit_job(&app, item("repeat")).await, (next_day, true));
    context.wait_until_idle().await;
    assert_eq!(list_delivered_bodies(&context), json!(["first", "other queue", "next day"]));
}

#[tokio::test]
async fn callers_that_race_with_one_key_on_two_gateways_make_one_job() {
    let context = TestContext::with_queue().await;
    let second = Gateway::start_dev(&context.database).await;
    let apis = [context.as_app(), second.api.with_token(&context.app_token)];
    let mut created = Vec::new();
    for field in ["idempotencyKey", "debounceKey"] {
        let item = json!({ field: "k", "delaySeconds": HOUR });
        let responses = join_all((0..40).map(|n| submit_job(&apis[n % 2], item.clone()))).await;
        assert_eq!(responses.iter().filter(|(_, duplicate)| !duplicate).count(), 1, "{field}");
        assert!(responses.iter().all(|(id, _)| *id == responses[0].0), "{field}");
        created.push(responses[0].0.clone());
    }
    assert_eq!(collect_ids(&context.admin().list_jobs("").await), created);
}

#[tokio::test]
async fn within_a_batch_the_first_idempotent_item_and_the_last_debounced_one_win() {
    let context = TestContext::with_queue().await;
    let items = [
        json!({ "idempotencyKey": "a" }),
        json!({ "debounceKey": "d" }),
        json!({ "idempotencyKey": "a" }),
        json!({ "debounceKey": "d", "idempotencyKey": "b" }),
        json!({ "debounceKey": "d", "idempotencyKey": "b" }),
        json!({ "idempotencyKey": "b" }),
        json!({}),
    ];
    let items = items.into_iter().zip(0..).map(|(mut item, index)| {
        (item["queue"], item["body"]) = (json!("work"), json!(index));
        item
    });
    let ids = context.as_app().enqueue_batch(items).await;
    assert_eq!(ids, [0, 1, 0, 1, 1, 1, 6].map(|first| ids[first].clone()));
    context.wait_until_idle().await;
    let bodies =
        list_deliveries(&context).into_iter().map(|request| request.json["body"].to_string());
    assert_eq!(sort_ids(bodies), ["0", "3", "6"]);
}

#[tokio::test]
async fn a_debounce_replaces_the_body_the_time_and_the_user_of_a_waiting_job() {
    let context = TestContext::with_queue().await;
    let (app, user) =
        (context.as_app(), create_user_client(&context, json!({ "sub": "u1" })).await);
    let item = |body, delay| json!({ "debounceKey": "d", "body": body, "delaySeconds": delay });
    let (id, _) = submit_job(&app, item("first", HOUR)).await;
    assert_eq!(submit_job(&app, item("postponed", DAY)).await, (id.clone(), true));
    context.advance_clock(2 * HOUR).await;
    assert!(list_deliveries(&context).is_empty());

    assert_eq!(submit_job(&user, item("now", 0)).await, (id.clone(), true));
    context.wait_until_idle().await;
    let expected = json!({ "id": id, "body": "now", "user": { "sub": "u1" } });
    assert_fields(&list_deliveries(&context)[0].json, expected);
    context.advance_clock(DAY).await;
    assert_eq!(list_deliveries(&context).len(), 1);
}

#[tokio::test]
async fn a_debounce_does_not_replace_a_job_that_runs_waits_for_a_retry_or_was_cancelled() {
    let context = TestContext::new(build_work_queue(json!({ "retryDelaySeconds": HOUR }))).await;
    let app = context.as_app();
    let makes_a_job = async |delay: u32| {
        let item = json!({ "debounceKey": "d", "delaySeconds": delay });
        let (id, duplicate) = submit_job(&app, item).await;
        assert!(!duplicate);
        id
    };
    context.app.respond_with_status(500);
    makes_a_job(0).await;
    context.wait_until_idle().await;
    let _gate = context.app.block_responses();
    makes_a_job(0).await;
    context.app.wait_for_requests(2).await;
    assert!(cancel_job(&app, &makes_a_job(HOUR).await).await);
    makes_a_job(HOUR).await;
}

/// Whether a prefetched job is released depends on timing, so this calls what the gateway would.
#[tokio::test]
async fn a_job_that_is_released_unsent_has_its_debounce_key_again_unless_another_took_it() {
    const CLAIM_ALL: &str = "
        SELECT onegate.renew_lease(1, 'test', '1 hour', false, false);
        SELECT onegate.claim_jobs(0::smallint, 1, 7, 'infinity', ARRAY[
            (id, shard, false, 10, '-infinity', gen_random_uuid(), NULL)::onegate.claim_request]) FROM onegate.named_queues;
        INSERT INTO onegate.jobs (id, queue_id, run_at, scheduled_at, created_at, body, debounce_key)
        SELECT gen_random_uuid(), queue_id, run_at, run_at, now(), '1', 'taken' FROM onegate.jobs LIMIT 1";
    const RELEASE_ALL: &str = "
        SELECT onegate.complete_batch(0::smallint, 1, 1000, now(), ARRAY(
            SELECT jsonb_populate_record(NULL::onegate.transition, to_jsonb(job) || jsonb_build_object(
                'job_id', id, 'shard', 0, 'kind', 'release', 'is_schedule', false))
            FROM onegate.jobs job WHERE claim = 7));
        DELETE FROM onegate.nodes";
    let mut context = TestContext::with_queue().await;
    let item = |key| json!({ "debounceKey": key, "delaySeconds": HOUR });
    let (free, _) = submit_job(&context.as_app(), item("free")).await;
    let (taken, _) = submit_job(&context.as_app(), item("taken")).await;
    context.gateway.stop().await;
    context.database.execute(CLAIM_ALL).await;
    let with_keys = "SELECT count(debounce_key) FROM onegate.jobs";
    assert_eq!(context.database.query_count(with_keys).await, 1);
    context.database.execute(RELEASE_ALL).await;

    context.gateway = Gateway::start_dev(&context.database).await;
    assert_eq!(submit_job(&context.as_app(), item("free")).await, (free, true));
    let (newer, duplicate) = submit_job(&context.as_app(), item("taken")).await;
    assert!(duplicate && newer != taken);
}

#[tokio::test]
async fn a_repeated_call_does_not_undo_a_later_debounce() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let item = |call| json!({ "debounceKey": "d", "idempotencyKey": call, "body": call, "delaySeconds": HOUR });
    let (id, _) = submit_job(&app, item("one")).await;
    for call in ["two", "three", "two", "one"] {
        assert_eq!(submit_job(&app, item(call)).await, (id.clone(), true));
    }
    context.advance_clock(2 * HOUR).await;
    assert_eq!(list_delivered_bodies(&context), json!(["three"]));
}
