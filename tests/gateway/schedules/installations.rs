//! Installing, deactivating and deleting.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn an_inactive_installation_keeps_its_jobs_sends_none_and_takes_no_more() {
    let context = TestContext::with_queue().await;
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 600 })).await;
    context.admin().put(INSTALLATION, json!({ "active": false })).await.expect(200);
    context.as_app().post("/queues/work/jobs", json!({})).await.expect(403);
    let changed = context.admin().put(INSTALLATION, json!({ "hosts": ["crm.test"] })).await;
    assert_eq!(changed.expect(200)["active"], false);
    context.advance_clock(3600).await;
    assert!(context.app.requests().is_empty());

    context.admin().put(INSTALLATION, json!({ "active": true })).await.expect(200);
    context.admin().wait_for_job_status(&id, "done").await;
}

#[tokio::test]
async fn uninstalling_deletes_jobs_and_history_but_not_those_of_other_portals() {
    let mut jobs = build_tick_schedule(HOURLY, json!({}));
    jobs["queues"] = build_work_queue()["queues"].take();
    let context = create_context_at("01-02 09:30", jobs).await;
    let acme = format!("{ENVIRONMENT}/portals/acme");
    context.admin().put(&acme, json!({})).await.expect(201);
    let app = context.as_app().in_portal("acme");
    let done = app.enqueue("work", json!({})).await;
    let pending = app.enqueue("work", json!({ "delaySeconds": 600 })).await;
    context.wait_until_idle().await;

    context.admin().delete(&acme).await.expect(204);
    context.admin().delete(&acme).await.expect(404);
    app.post("/queues/work/jobs", json!({})).await.expect(404);
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    let [_, run] = &context.app.requests()[..] else { panic!("expected one job and one run") };
    assert_eq!(run.json["portalKey"], "default");

    context.admin().put(&acme, json!({})).await.expect(201);
    for id in [done, pending] {
        context.admin().get(&format!("/jobs/{id}")).await.expect(404);
    }
    let rows = "SELECT count(*) FROM (SELECT FROM onegate.jobs UNION ALL SELECT FROM onegate.job_history) j";
    assert_eq!(context.database.query_count(rows).await, 1);
}

#[tokio::test]
async fn deleting_what_is_installed_needs_cascade() {
    for route in ["/portals/default", ENVIRONMENT, "/apps/crm"] {
        let context =
            create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
        context.admin().delete(route).await.expect(409);
        context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
        context.admin().delete(&format!("{route}?cascade=true")).await.expect(204);
        context.advance_clock_to(&to_rfc3339("01-02 12:30")).await;

        assert_eq!(context.list_run_times(), ["01-02 10:00"]);
        for gone in [route, INSTALLATION] {
            context.admin().get(gone).await.expect(404);
        }
        assert!(context.admin().list_jobs("status=done").await.is_empty());
    }
}

#[tokio::test]
async fn a_portal_is_saved_with_all_its_installations_or_not_at_all() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    let admin = context.admin();
    admin.put(INSTALLATION, json!({ "hosts": ["taken.test"] })).await.expect(200);
    let unknown_app = json!({ "install": [{ "app": "crm" }, { "app": "shop" }] });
    assert_eq!(list_problem_paths(admin.put("/portals/acme", unknown_app).await), ["install[1]"]);
    let taken_host = json!({ "install": [{ "app": "crm", "hosts": ["Taken.test"] }] });
    admin.put("/portals/acme", taken_host).await.expect(409);
    admin.get("/portals/acme").await.expect(404);

    let created =
        admin.put("/portals/acme", json!({ "install": [{ "app": "crm" }] })).await.expect(201);
    let renamed = admin.put("/portals/acme", json!({ "name": "Acme" })).await.expect(200);
    assert_eq!((&renamed["id"], &renamed["name"]), (&created["id"], &json!("Acme")));
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    assert!(context.app.requests().iter().any(|request| request.json["portal"] == created["id"]));

    admin.put("/portals/empty", json!({})).await.expect(201);
    admin.delete("/portals/empty").await.expect(204);
}
