//! Follow-ups and cancels that commit with a job's `done`.

use serde_json::{Value, json};
use uuid::Uuid;

use super::support::*;

const WITH_EFFECTS: &[(&str, &str)] = &[("x-one-effects", "1")];

fn build_effects_script(effects: Value) -> Value {
    json!({ "headers": { "x-one-effects": "1" }, "response": effects })
}

fn compute_follow_up_id(parent: &str, index: usize) -> String {
    Uuid::new_v5(&parent.parse().unwrap(), index.to_string().as_bytes()).to_string()
}

async fn create_scripted_context() -> TestContext {
    let context = TestContext::new(build_work_queue(json!({ "maxRetries": 0 }))).await;
    script_responses_from_bodies(&context.app);
    context
}

#[tokio::test]
async fn follow_ups_and_cancels_commit_with_done_and_inherit_the_user_and_the_trace() {
    let context = create_scripted_context().await;
    let user = create_user_client(&context, json!({ "sub": "u1" })).await;
    let obsolete = enqueue_for_later(&user).await;
    let enqueue = json!([{ "queue": "work" }, { "queue": "work", "delaySeconds": HOUR }]);
    let effects = json!({ "enqueue": enqueue, "cancel": [obsolete, Uuid::nil()], "summary": "ok" });
    let traced = user.with_header("traceparent", TRACEPARENT);
    let parent = traced.enqueue("work", json!({ "body": build_effects_script(effects) })).await;

    assert_eq!(user.wait_for_job_status(&parent, "done").await["summary"], "ok");
    assert_eq!(user.get_job(&obsolete).await["status"], "cancelled");
    let [now, later] = [0, 1].map(|index| compute_follow_up_id(&parent, index));
    assert_fields(
        &user.get_job(&later).await,
        json!({ "status": "pending", "scheduledBy": parent }),
    );
    let audit = context.admin().get("/audit").await;
    assert_eq!(audit.text.matches(&obsolete).count(), 1, "{}", audit.text);
    let entry = json!({
        "action": "jobs.cancel", "actor": "app:crm", "app": "crm", "env": "live", "portal": "default",
        "detail": { "byJob": parent, "ids": [obsolete, Uuid::nil()], "count": 1 },
    });
    assert_fields(&audit.json["entries"][0], entry);

    context.advance_clock(2 * HOUR).await;
    assert_eq!(list_delivered_ids(&context), [parent, now, later]);
    for request in list_deliveries(&context) {
        assert_eq!(request.json["user"]["sub"], "u1");
        assert_eq!(request.header("traceparent"), TRACEPARENT);
    }
}

#[tokio::test]
async fn invalid_effects_fail_the_job_with_the_cause_and_none_is_applied() {
    let context = create_scripted_context().await;
    let kept = enqueue_for_later(&context.as_app()).await;
    let good = json!({ "queue": "work" });
    let with = |item| json!({ "enqueue": [good, item], "cancel": [kept] });
    let cases = [
        (with(json!({ "queue": "other" })), "enqueue[1].queue"),
        (with(json!({ "queue": "work", "delaySeconds": -1 })), "enqueue[1].delaySeconds"),
        (with(json!({ "queue": "work", "\0": 1 })), "unknown field"),
        (json!({ "enqueue": [good], "cancel": [kept, "nonsense"] }), "cancel"),
        (json!({ "enqueue": vec![&good; 1001] }), "more than 1000"),
        (json!({ "enqueue": good }), "enqueue"),
        (json!("<html>"), "expected a JSON object"),
    ];
    for (effects, cause) in &cases {
        let job = run_job(&context, build_effects_script(effects.clone())).await;
        assert_eq!(job["status"], "failed");
        assert_contains(&job["errorMessage"], cause);
    }
    let too_long = " ".repeat(8 << 20) + &with(good.clone()).to_string();
    context.app.respond_with(move |_| build_response(200, WITH_EFFECTS, too_long.clone()));
    assert_contains(&run_job(&context, json!(null)).await["errorMessage"], "8 MiB");

    assert_eq!(context.admin().get_job(&kept).await["status"], "pending");
    assert_eq!(context.admin().list_jobs("").await.len(), cases.len() + 2);
}

#[tokio::test]
async fn effects_count_only_in_a_2xx_with_the_header_and_only_in_the_jobs_own_installation() {
    let context = create_scripted_context().await;
    let effects = json!({ "enqueue": [{ "queue": "work" }] });
    assert_eq!(run_job(&context, json!({ "response": effects })).await["status"], "done");
    let mut failing = build_effects_script(effects);
    failing["status"] = json!(500);
    assert_eq!(run_job(&context, failing).await["status"], "failed");
    assert_eq!(context.admin().list_jobs("").await.len(), 2);

    let own_job = enqueue_for_later(&context.as_app()).await;
    let acme = json!({ "install": [{ "app": "crm", "env": "live" }] });
    context.admin().put("/portals/acme", acme).await.ok();
    let item = json!({ "body": build_effects_script(json!({ "cancel": [own_job] })) });
    let other_job = context.as_app().in_portal("acme").enqueue("work", item).await;
    context.admin().wait_for_job_status(&other_job, "done").await;
    assert_eq!(context.admin().get_job(&own_job).await["status"], "pending");
}

#[tokio::test]
async fn a_handler_can_cancel_its_own_follow_up_and_replace_a_debounced_job_that_it_cancels() {
    let context = TestContext::with_queue().await;
    let debounced = json!({ "queue": "work", "debounceKey": "d", "delaySeconds": HOUR });
    let old = context.as_app().enqueue("work", debounced.clone()).await;
    let cancelled = old.clone();
    context.app.respond_with(move |request| {
        let effects = json!({
            "enqueue": [debounced, { "queue": "work", "delaySeconds": HOUR }],
            "cancel": [cancelled, compute_follow_up_id(&request.job_id(), 1)],
        });
        build_response(200, WITH_EFFECTS, effects.to_string())
    });
    let parent = expect_string(&run_job(&context, json!(null)).await["id"]);

    assert_eq!(
        collect_ids(&context.admin().list_jobs("status=pending").await),
        [compute_follow_up_id(&parent, 0)]
    );
    let cancelled = sort_ids(collect_ids(&context.admin().list_jobs("status=cancelled").await));
    assert_eq!(cancelled, sort_ids([old, compute_follow_up_id(&parent, 1)]));
}
