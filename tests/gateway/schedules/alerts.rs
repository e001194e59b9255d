//! The alert for a schedule that keeps failing.

use serde_json::json;
use standardwebhooks::Webhook;

use super::support::*;
use crate::harness::*;

/// An hourly schedule whose every run fails after one retry, and a receiver with its secret.
async fn create_failing_schedule() -> (TestContext, App, Webhook) {
    let context =
        create_context_at("01-02 00:30", build_tick_schedule(HOURLY, json!({ "maxRetries": 1 })))
            .await;
    context.app.respond_with(|_| build_response(500, &[], r#"{"detail":"disk full"}"#));
    let receiver = App::start();
    let alert_url = json!({ "alertUrl": format!("{}/hook?room=1", receiver.url) });
    let set = context.admin().put(INSTALLATION, alert_url).await.expect(200);
    (context, receiver, Webhook::new(&expect_string(&set["alertSecret"])).unwrap())
}

#[tokio::test]
async fn three_failed_runs_raise_one_signed_alert_and_a_success_resets_the_count() {
    let (context, receiver, webhook) = create_failing_schedule().await;
    context.advance_clock_to(&to_rfc3339("01-02 02:30")).await;
    assert!(receiver.requests().is_empty());
    context.advance_clock_to(&to_rfc3339("01-02 07:30")).await;
    assert_eq!(context.get_tick().await["consecutiveFailures"], 7);

    let [alert] = &receiver.requests()[..] else { panic!("expected one alert") };
    webhook.verify(&alert.bytes, &alert.headers).unwrap();
    assert_eq!(alert.path, "/hook?room=1");
    let third_run = &context.app.requests()[5];
    let expected = json!({
        "type": "schedule.failing", "app": "crm", "environment": "live", "portalKey": "default",
        "portal": third_run.json["portal"], "kind": "schedule", "name": "tick",
        "consecutiveFailures": 3, "jobId": third_run.job_id(), "errorMessage": "disk full",
        "timestamp": alert.json["timestamp"],
    });
    assert_eq!(alert.json, expected);
    assert!(format_short_time(&alert.json["timestamp"]).starts_with("01-02 03:0"));

    context.app.respond_with_status(200);
    context.advance_clock_to(&to_rfc3339("01-02 08:30")).await;
    assert_eq!(context.get_tick().await["consecutiveFailures"], 0);
    context.app.respond_with_status(400);
    context.advance_clock_to(&to_rfc3339("01-02 11:30")).await;
    assert_eq!(receiver.requests().len(), 2);
}

#[tokio::test]
async fn an_alert_goes_to_both_urls_and_is_tried_thirty_times_with_one_id() {
    let (context, working, _) = create_failing_schedule().await;
    let broken = App::start();
    broken.respond_with_status(503);
    let set =
        context.admin().patch(ENVIRONMENT, json!({ "alertUrl": broken.url })).await.expect(200);
    assert_eq!(context.admin().get(ENVIRONMENT).await.expect(200).get("alertSecret"), None);
    context.advance_clock_to(&to_rfc3339("01-04 00:30")).await;

    assert_eq!((working.requests().len(), broken.requests().len()), (1, 30));
    let webhook = Webhook::new(&expect_string(&set["alertSecret"])).unwrap();
    let attempts = broken.requests();
    for attempt in &attempts {
        webhook.verify(&attempt.bytes, &attempt.headers).unwrap();
        assert_eq!(attempt.header("webhook-id"), attempts[0].header("webhook-id"));
    }
}

#[tokio::test]
async fn a_run_that_a_removal_fails_does_not_suppress_the_alert() {
    let (context, receiver, _) = create_failing_schedule().await;
    context.advance_clock_to(&to_rfc3339("01-02 03:00")).await;
    assert_eq!(context.redeploy(json!({})).await.expect(200)["changes"]["failedJobs"], 1);
    context.admin().post(&format!("{ENVIRONMENT}/rollback"), json!({})).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 04:30")).await;
    assert_eq!(receiver.requests().len(), 1);
}

#[tokio::test]
async fn hundreds_of_alerts_to_a_hung_receiver_do_not_delay_another_installations() {
    let context = TestContext::with_queue().await;
    let (hung, healthy) = (App::start(), App::start());
    let _release = hung.block_responses();
    context.admin().put(INSTALLATION, json!({ "alertUrl": hung.url })).await.expect(200);
    let acme = format!("{ENVIRONMENT}/portals/acme");
    context.admin().put(&acme, json!({ "alertUrl": healthy.url })).await.expect(201);
    let raise_alerts = async |portal: &str, count: u32| {
        let statement = format!(
            "SELECT onegate.raise_alert(id, 'queue.held', '{{}}', now())
             FROM onegate.named_queues, generate_series(1, {count}) WHERE portal = '{portal}'"
        );
        context.database.execute(&statement).await;
    };

    raise_alerts("default", 500).await;
    hung.wait_for_requests(1).await;
    raise_alerts("acme", 1).await;
    assert_eq!(healthy.wait_for_requests(1).await[0].json["portalKey"], "acme");
    let output = context.gateway.read_output();
    assert!(!output.contains("cannot deliver an alert"), "a delivery timed out first: {output}");
}
