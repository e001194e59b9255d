//! A schedule's attempts never overlap, even when the gateway cannot tell that one has ended.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn only_one_of_the_times_due_during_a_run_is_deferred() {
    for (policy, waited) in [("skip", "01-02 10:03"), ("once", "01-02 10:01")] {
        let context = create_context_at(
            "01-02 09:59",
            build_tick_schedule(EVERY_MINUTE, json!({ "catchUp": policy })),
        )
        .await;
        let release = context.app.block_responses();
        context.jump_clock_to(&to_rfc3339("01-02 10:00")).await;
        context.app.wait_for_requests(1).await;
        for minute in ["01-02 10:01", "01-02 10:02", "01-02 10:03"] {
            context.jump_clock_to(&to_rfc3339(minute)).await;
            context.run_tick_now().await.expect(409);
        }
        assert_eq!(context.list_run_times(), ["01-02 10:00"]);

        release.cancel();
        context.wait_until_idle().await;
        assert_eq!(context.list_run_times(), ["01-02 10:00", waited]);
        assert_eq!(context.list_skipped_times().await.len(), 1);
    }
}

#[tokio::test]
async fn a_run_that_waits_for_a_retry_blocks_no_later_time() {
    let jobs = build_tick_schedule(EVERY_MINUTE, json!({ "retryDelaySeconds": 150 }));
    let context = create_context_at("01-02 09:59", jobs).await;
    context.app.respond_with(|request| {
        let is_first = request.json["runId"] == 1 && request.json["attempt"] == 1;
        build_response(if is_first { 500 } else { 200 }, &[], "")
    });
    context.advance_clock_to(&to_rfc3339("01-02 10:03")).await;

    let expected =
        ["10:00", "10:01", "10:02", "10:00", "10:03"].map(|time| format!("01-02 {time}"));
    assert_eq!(context.list_run_times(), expected);
    let requests = context.app.requests();
    assert_eq!(requests[3].job_id(), requests[0].job_id());
    assert_eq!(requests[3].json["runId"], 1);
}

#[tokio::test]
async fn after_a_timeout_neither_the_retry_nor_the_next_time_starts_for_a_minute() {
    let jobs =
        build_tick_schedule(EVERY_MINUTE, json!({ "timeoutSeconds": 2, "retryDelaySeconds": 1 }));
    let context = create_context_at("01-02 09:59", jobs).await;
    let release = context.app.block_responses();
    context.advance_clock_to(&to_rfc3339("01-02 10:00")).await;
    let cooldown_until = parse_time(&context.get_tick().await["heldUntil"]);
    assert!(
        cooldown_until - parse_time(&json!(to_rfc3339("01-02 10:00"))) >= TimeDelta::seconds(62)
    );
    context.run_tick_now().await.expect(409);

    release.cancel();
    context.advance_clock_to(&to_rfc3339("01-02 10:01:30")).await;
    let later = context
        .app
        .requests()
        .into_iter()
        .filter(|request| request.json["runId"] != 1 || request.json["attempt"] != 1);
    let starts: Vec<_> = later.map(|request| parse_time(&request.json["startedAt"])).collect();
    assert_eq!(starts.len(), 2);
    assert!(starts.iter().all(|start| *start >= cooldown_until), "{starts:?}");
}

/// Stops the gateway in the middle of the 10:00 run, and starts another.
async fn interrupt_run(fields: Value) -> (TestContext, ReceivedRequest) {
    let database = Database::new().await;
    let mut command = build_gateway_command("dev", &database);
    let gateway = Gateway::start(command.args(["--shutdown-grace-seconds", "0"])).await;
    let deploy = json!({ "manifest": build_manifest(build_tick_schedule("*/10 * * * *", fields)) });
    let mut context = deploy_at(database, gateway, "01-02 09:55", deploy).await;
    let release = context.app.block_responses();
    context.jump_clock_to(&to_rfc3339("01-02 10:00")).await;
    let first = context.app.wait_for_requests(1).await.remove(0);
    context.restart().await;
    release.cancel();
    (context, first)
}

#[tokio::test]
async fn after_an_interruption_the_schedule_is_in_cooldown_until_that_attempts_deadline() {
    let (context, first) = interrupt_run(json!({ "timeoutSeconds": 720 })).await;
    context.advance_clock_to(&to_rfc3339("01-02 10:11")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
    assert_eq!(context.get_tick().await["heldUntil"], first.json["deadline"]);

    context.advance_clock_to(&to_rfc3339("01-02 10:15")).await;
    let mut times = context.list_run_times();
    times.sort();
    assert_eq!(times, ["01-02 10:00", "01-02 10:00", "01-02 10:10"]);
    let job = context.admin().get_job(&first.job_id()).await;
    assert_eq!(collect_field(&job["history"], "outcome"), ["interrupted", "done"]);
}

#[tokio::test]
async fn at_most_once_repeats_neither_an_interrupted_run_nor_a_failed_one() {
    let fields = json!({ "timeoutSeconds": 720, "delivery": "at-most-once" });
    let (context, _) = interrupt_run(fields).await;
    context.app.respond_with_status(500);
    context.advance_clock_to(&to_rfc3339("01-02 10:11")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);

    context.advance_clock_to(&to_rfc3339("01-02 10:19")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00", "01-02 10:10"]);
    assert_eq!(context.admin().list_jobs("status=failed").await.len(), 2);
}

#[tokio::test]
async fn run_now_is_rejected_while_it_runs_and_does_not_change_the_next_time() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    let release = context.app.block_responses();
    let run =
        context.admin().post(&format!("{TICK}/run"), json!({ "body": [7] })).await.expect(202);
    context.run_tick_now().await.expect(409);
    release.cancel();
    context.wait_until_idle().await;
    assert_eq!(context.get_next_tick().await, "01-02 10:00");

    context.admin().send(http::Method::POST, &format!("{TICK}/run"), "").await.expect(202);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    let requests = context.app.requests();
    let seen = requests
        .iter()
        .map(|sent| json!([sent.json["runId"], sent.json["trigger"], sent.json["body"]]));
    assert_eq!(
        Value::from_iter(seen),
        json!([[1, "manual", [7]], [2, "manual", null], [3, "schedule", null]])
    );
    assert_eq!(requests[0].json["id"], run["id"]);
    assert!(requests[0].json["triggeredBy"].is_string());
    context.admin().post(&format!("{TICK}-tock/run"), json!({})).await.expect(404);
}

#[tokio::test]
async fn cancelling_a_run_that_has_not_started_frees_the_schedule() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    context.admin().patch(ENVIRONMENT, json!({ "paused": true })).await.expect(200);
    let id = expect_string(&context.run_tick_now().await.expect(202)["id"]);
    let cancel = context.admin().post(&format!("/jobs/{id}/cancel"), json!({})).await;
    assert_eq!(cancel.expect(200)["cancelled"], true);

    context.admin().patch(ENVIRONMENT, json!({ "paused": false })).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
}
