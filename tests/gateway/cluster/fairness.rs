//! Fairness: one tenant's backlog does not delay another's jobs.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn a_tenant_whose_100_000_jobs_hang_keeps_no_other_waiting() {
    let portals = build_portal_keys(2);
    let context = create_context_in_portals(
        &portals,
        json!({ "queues": [{ "name": "work" }, { "name": "free" }] }),
    )
    .await;
    let gate = ResponseGate::start(&context.app);
    let blocked_tenant = context.as_app().in_portal(&portals[0]);
    let id = blocked_tenant.enqueue("work", json!({})).await;
    // Copied in SQL, since a debug build takes long to accept so many.
    let copy = format!(
        "INSERT INTO onegate.jobs (id, queue_id, run_at, scheduled_at, created_at, body)
         SELECT lpad(to_hex(n), 32, '0')::uuid, queue_id, run_at, scheduled_at, created_at, body
         FROM onegate.jobs, generate_series(2, 100000) n WHERE id = '{id}'"
    );
    context.database.execute(&copy).await;
    gate.expect_arrivals(64).await;

    let other = context.as_app().in_portal(&portals[1]).enqueue("free", json!({})).await;
    context.admin().wait_for_job_status(&other, "done").await;
    gate.expect_arrivals(64).await;
}

#[tokio::test]
async fn a_schedule_runs_while_queues_use_every_slot_of_its_installation() {
    let yearly = json!({ "name": "free", "cron": "0 0 1 1 *", "timeZone": "UTC" });
    let context = TestContext::with_queue().await;
    context.jump_clock_to("2040-12-31T23:00:00Z").await;
    context.redeploy(json!({ "queues": [{ "name": "work" }], "schedules": [yearly] })).await.ok();
    set_concurrency(context.admin(), "default", 2).await;
    let (second, gate) = (start_second_gateway(&context).await, ResponseGate::start(&context.app));
    enqueue_on_both(&context, &second, build_numbered_jobs("work", 50)).await;
    gate.expect_arrivals(2).await;

    context.jump_clock_to("2041-01-01T00:00:00Z").await;
    assert_eq!(context.app.wait_for_requests(3).await[2].json["kind"], "schedule");
    gate.expect_arrivals(2).await;
}
