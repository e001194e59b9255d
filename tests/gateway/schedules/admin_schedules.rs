//! Schedules that an admin adds to one installation.

use http::Method;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

fn build_hourly_schedule() -> Value {
    json!({ "cron": HOURLY, "timeZone": "UTC" })
}

#[tokio::test]
async fn an_admins_schedule_sends_its_body_unchanged_and_outlives_deploys() {
    let context = create_context_at("01-02 09:30", build_work_queue()).await;
    let body = r#"{"id":3889108265204450030,"x":1.10,"a":"\u0000"}"#;
    let input = format!(r#"{{"cron":"0 * * * *","timeZone":"UTC","body":{body}}}"#);
    assert_eq!(context.admin().send(Method::PUT, TICK, input).await.expect(201)["source"], "api");
    context.redeploy(json!({})).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;

    context.admin().put(TICK, json!({ "cron": "45 * * * *", "body": 2 })).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 11:30")).await;
    context.admin().delete(TICK).await.expect(204);
    context.advance_clock_to(&to_rfc3339("01-02 13:30")).await;

    assert_eq!(context.list_run_times(), ["01-02 10:00", "01-02 10:45"]);
    let requests = context.app.requests();
    assert!(String::from_utf8_lossy(&requests[0].bytes).contains(body));
    assert_eq!(requests[1].json["body"], 2);
    context.admin().get(TICK).await.expect(404);
    assert_eq!(context.admin().list_jobs("kind=schedule&name=tick&status=done").await.len(), 2);
}

#[tokio::test]
async fn one_that_names_a_queue_goes_to_its_handler_and_inherits_only_its_services() {
    let context = create_context_at("01-02 09:30", json!({})).await;
    let queue = json!({ "name": "work", "maxRetries": 9, "services": ["mail"] });
    let manifest = json!({ "scopes": ["mail"], "jobs": { "queues": [queue] } });
    context.admin().put(ENVIRONMENT, json!({ "manifest": manifest })).await.expect(200);
    let created =
        context.admin().put(TICK, json!({ "cron": HOURLY, "queue": "work" })).await.expect(201);
    assert_eq!((&created["services"], &created["maxRetries"]), (&json!(["mail"]), &json!(3)));

    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    let [request] = &context.app.requests()[..] else { panic!("expected one run") };
    assert_eq!(request.path, "/__one/jobs/queue/work");
    assert_eq!((&request.json["kind"], &request.json["name"]), (&json!("queue"), &json!("work")));
    assert_eq!(context.admin().get_job(&request.job_id()).await["name"], "tick");
}

#[tokio::test]
async fn a_name_conflict_is_rejected_whichever_came_first() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    context.admin().put(TICK, build_hourly_schedule()).await.expect(409);
    context.admin().delete(TICK).await.expect(409);

    context.redeploy(json!({})).await.expect(200);
    context.admin().put(TICK, build_hourly_schedule()).await.expect(201);
    let rejected = context.redeploy(build_tick_schedule(HOURLY, json!({}))).await.expect(409);
    assert!(expect_string(&rejected["detail"]).contains("default"), "{rejected}");
    context.admin().post(&format!("{ENVIRONMENT}/rollback"), json!({})).await.expect(409);
    assert_eq!(context.get_tick().await["source"], "api");
}

#[tokio::test]
async fn a_deleted_schedule_leaves_nothing_to_the_next_of_its_name() {
    let context = create_context_at("01-02 09:30", json!({})).await;
    context.app.respond_with_status(400);
    context.admin().put(TICK, json!({ "cron": HOURLY, "body": "old" })).await.expect(201);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    context.admin().patch(TICK, json!({ "enabled": false, "cron": "5 * * * *" })).await.expect(200);
    context.admin().delete(TICK).await.expect(204);

    context.redeploy(build_tick_schedule(HOURLY, json!({}))).await.expect(200);
    let tick = context.get_tick().await;
    let seen =
        ["enabled", "cron", "body", "consecutiveFailures", "lastStatus"].map(|field| &tick[field]);
    assert_eq!(json!(seen), json!([true, HOURLY, null, 0, null]));
    assert_eq!(format_short_time(&tick["nextRunAt"]), "01-02 11:00");
}

#[tokio::test]
async fn an_invalid_schedule_lists_every_problem_and_is_not_stored() {
    let context = create_context_at("01-02 09:30", build_work_queue()).await;
    let input = json!({ "cron": "61 * * * *", "queue": "wrok", "maxRetries": 11, "colour": 1 });
    let rejected = context.admin().put(TICK, input).await;
    assert_eq!(list_problem_paths(rejected), ["colour", "cron", "maxRetries", "queue"]);
    assert_eq!(
        list_problem_paths(
            context.admin().put(&format!("{TICK}_1"), build_hourly_schedule()).await
        ),
        ["name"]
    );
    context
        .admin()
        .put(TICK, json!({ "cron": HOURLY, "body": "x".repeat(70_000) }))
        .await
        .expect(413);
    let listed = context.admin().get(&format!("{INSTALLATION}/schedules")).await.expect(200);
    assert_eq!(listed["schedules"], json!([]));
}

#[tokio::test]
async fn an_installation_is_limited_to_a_thousand_admin_schedules() {
    let context = create_context_at("01-02 09:30", json!({})).await;
    context.admin().put(TICK, build_hourly_schedule()).await.expect(201);
    let copies = "WITH types AS (
            INSERT INTO onegate.job_types (environment_id, kind, name)
            SELECT environment_id, kind, name || n FROM onegate.job_types, generate_series(3, 1000) n
            RETURNING id, name)
        INSERT INTO onegate.tenant_queues (installation_id, type_id, own_spec)
        SELECT installation_id, types.id, own_spec || jsonb_build_object('name', name)
        FROM onegate.tenant_queues, types";
    context.database.execute(copies).await;

    context.admin().put(&format!("{TICK}-last"), build_hourly_schedule()).await.expect(201);
    context.admin().put(&format!("{TICK}-over"), build_hourly_schedule()).await.expect(409);
    context.admin().put(TICK, build_hourly_schedule()).await.expect(200);
}
