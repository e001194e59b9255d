//! Deploying, and what a deploy reports.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn a_deploy_reaches_every_installation_and_reports_what_changed() {
    let mut before = build_tick_schedule(HOURLY, json!({}));
    before["queues"] = json!([{ "name": "old" }]);
    let context = create_context_at("01-02 09:30", before).await;
    let approval = json!({ "approvedServices": [{ "name": "mail" }] });
    context.admin().put(INSTALLATION, approval).await.expect(200);

    let mut after = build_manifest(build_tick_schedule("45 * * * *", json!({})));
    after["jobs"]["queues"] = json!([{ "name": "work", "services": ["mail"] }]);
    after["scopes"] = json!(["mail"]);
    let deploy = json!({ "manifest": after, "portals": ["acme", "beta", "acme"] });
    let report = context.admin().put(ENVIRONMENT, deploy).await.expect(200);
    let cron = json!({ "field": "cron", "from": HOURLY, "to": "45 * * * *" });
    let changes = json!({
        "added": [{ "kind": "queue", "name": "work" }],
        "changed": [{ "kind": "schedule", "name": "tick", "fields": [cron] }],
        "removed": [{ "kind": "queue", "name": "old" }],
        "failedJobs": 0,
    });
    assert_eq!((&report["changes"], &report["installations"]), (&changes, &json!(3)));
    assert_eq!(report["unapprovedServices"], json!([{ "name": "mail", "installations": 2 }]));
    assert_eq!(format_short_time(&report["schedules"][0]["nextRunAt"]), "01-02 09:45");
    assert_eq!((report.get("signingSecret"), report.get("appToken")), (None, None));

    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    assert_eq!(context.list_run_times(), ["01-02 09:45"; 3]);
    for portal in ["default", "acme", "beta"] {
        let app = context.as_app().in_portal(portal);
        app.enqueue("work", json!({})).await;
        app.post("/queues/old/jobs", json!({})).await.expect(404);
    }
}

#[tokio::test]
async fn a_deploy_keeps_a_next_time_that_is_overdue_and_repeating_it_keeps_the_rollback_manifest() {
    let with_retries =
        |retries| build_tick_schedule(HOURLY, json!({ "catchUp": "once", "maxRetries": retries }));
    let context = create_context_at("01-02 09:30", with_retries(1)).await;
    let rollback =
        async || context.admin().post(&format!("{ENVIRONMENT}/rollback"), json!({})).await;
    rollback().await.expect(409);
    context.admin().patch(ENVIRONMENT, json!({ "paused": true })).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 12:30")).await;

    context.redeploy(with_retries(2)).await.expect(200);
    let again = context.redeploy(with_retries(2)).await.expect(200);
    assert_eq!(
        again["changes"],
        json!({ "added": [], "changed": [], "removed": [], "failedJobs": 0 })
    );
    assert_eq!(
        (context.get_next_tick().await, &again["paused"]),
        ("01-02 10:00".into(), &json!(true))
    );
    for retries in [1, 2] {
        rollback().await.expect(200);
        assert_eq!(context.get_tick().await["maxRetries"], retries);
    }
}

#[tokio::test]
async fn a_dry_run_reports_the_same_and_changes_nothing() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    let before = context.admin().get(ENVIRONMENT).await.expect(200);
    let mut deploy = json!({
        "url": context.app.url, "manifest": build_manifest(build_work_queue()), "portals": ["acme"], "dryRun": true,
    });
    let dry_run = context.admin().put(ENVIRONMENT, deploy.clone()).await.expect(200);
    let first = context.admin().put("/apps/crm/env/test", deploy.clone()).await.expect(200);
    assert_eq!((&first["created"], first.get("signingSecret")), (&json!(true), None));

    assert_eq!(context.admin().get(ENVIRONMENT).await.expect(200), before);
    context.admin().get("/apps/crm/env/test").await.expect(404);
    context.admin().get("/portals/acme").await.expect(404);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
    deploy["dryRun"] = json!(false);
    assert_eq!(
        context.admin().put(ENVIRONMENT, deploy).await.expect(200)["changes"],
        dry_run["changes"]
    );
}

#[tokio::test]
async fn an_invalid_manifest_lists_every_problem_and_changes_nothing() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    let before = (context.admin().get(ENVIRONMENT).await.expect(200), context.get_tick().await);
    let mut jobs = build_tick_schedule("0 0 30 2 *", json!({ "timezone": "UTC" }));
    jobs["queues"] = json!([{ "name": "fine" }, { "name": "Bad", "maxRetries": 11 }]);
    assert_eq!(
        list_problem_paths(context.redeploy(jobs).await),
        ["queues[1].maxRetries", "queues[1].name", "schedules[0].cron", "schedules[0].timezone"]
            .map(|path| format!("jobs.{path}"))
    );
    let another_apps = json!({ "manifest": { "app": { "slug": "shop" }, "jobs": {} } });
    assert_eq!(
        list_problem_paths(context.admin().put(ENVIRONMENT, another_apps).await),
        ["app.slug"]
    );
    assert_eq!(
        (context.admin().get(ENVIRONMENT).await.expect(200), context.get_tick().await),
        before
    );
}

#[tokio::test]
async fn a_paused_queue_or_environment_accepts_jobs_and_spends_no_retries() {
    let context = TestContext::with_queue().await;
    for route in [ENVIRONMENT, &format!("{INSTALLATION}/queues/work")] {
        context.admin().patch(route, json!({ "paused": true })).await.expect(200);
        let id = context.as_app().enqueue("work", json!({})).await;
        context.redeploy(build_work_queue()).await.expect(200);
        context.advance_clock(3600).await;
        assert_eq!(context.admin().get_job(&id).await["status"], "pending");

        context.admin().patch(route, json!({ "paused": false })).await.expect(200);
        assert_eq!(context.admin().wait_for_job_status(&id, "done").await["attempts"], 1);
    }
}
