//! Manifests in the `scheduledJobs` form, from the deploy to the request.

use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

fn build_plugin_deploy(entries: Value) -> Value {
    let permissions = ["scheduler", "notifications"];
    json!({ "manifest": { "id": "crm", "permissions": permissions, "scheduledJobs": entries } })
}

#[tokio::test]
async fn an_entry_runs_in_budapest_with_its_handler_catches_up_once_and_is_never_retried() {
    let context = create_context_at("01-02 00:00", json!({})).await;
    let entry = json!({ "id": "tick", "handler": "sendReminders", "schedule": "0 8 * * *" });
    let deployed =
        context.admin().put(ENVIRONMENT, build_plugin_deploy(json!([entry]))).await.expect(200);
    assert_eq!(collect_field(&deployed["unapprovedServices"], "name"), ["notifications"]);
    context.app.respond_with_status(500);
    context.simulate_outage_until("01-04 12:00").await;
    context.advance_clock_to(&to_rfc3339("01-05 12:00")).await;

    assert_eq!(context.list_run_times(), ["01-02 07:00", "01-05 07:00"]);
    let request = &context.app.requests()[0];
    assert_eq!(request.path, "/__one/jobs/schedule/tick");
    assert_eq!(request.json["handler"], "sendReminders");

    let renamed = json!({ "id": "tick", "handler": "remind", "schedule": "0 8 * * *" });
    context.admin().put(ENVIRONMENT, build_plugin_deploy(json!([renamed]))).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-06 12:00")).await;
    assert_eq!(context.app.requests()[2].json["handler"], "remind");
}

#[tokio::test]
async fn an_id_that_the_jobs_form_would_reject_can_be_managed_too() {
    let context = create_context_at("01-02 00:00", json!({})).await;
    let id = format!("7-{}", "x".repeat(48));
    let entry = json!({ "id": id, "handler": "run", "schedule": "0 8 * * *" });
    context.admin().put(ENVIRONMENT, build_plugin_deploy(json!([entry]))).await.expect(200);

    let route = format!("{INSTALLATION}/schedules/{id}");
    context.admin().patch(&route, json!({ "enabled": false })).await.expect(200);
    context.admin().post(&format!("{route}/run"), json!({})).await.expect(202);
    context.wait_until_idle().await;
    assert_eq!(context.admin().list_jobs(&format!("name={id}&status=done")).await.len(), 1);
}

#[tokio::test]
async fn an_admins_cron_must_keep_runs_five_minutes_apart_too() {
    let context = TestContext::new(build_tick_schedule(HOURLY, json!({}))).await;
    let route = format!("{INSTALLATION}/schedules/tick");
    let set = async |cron| context.admin().patch(&route, json!({ "cron": cron })).await;
    set(json!("0,4 8 * * *")).await.expect(200);
    set(Value::Null).await.expect(200);

    let entry = json!({ "id": "tick", "handler": "run", "schedule": "0 8 * * *" });
    context.admin().put(ENVIRONMENT, build_plugin_deploy(json!([entry]))).await.expect(200);
    let rejection = set(json!("0,4 8 * * *")).await.expect(422);
    assert_eq!(rejection["detail"], "cron: two runs would be less than 5 minutes apart");
    assert_eq!(context.get_tick().await["cron"], "0 8 * * *");
    assert_eq!(set(json!("0,5 8 * * *")).await.expect(200)["cron"], "0,5 8 * * *");
}
