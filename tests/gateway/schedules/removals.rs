//! Deploys that remove a queue or a schedule.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn pending_jobs_block_a_removal_then_fail_and_replay_after_a_rollback() {
    let context = TestContext::with_queue().await;
    let admin = context.admin();
    let id =
        context.as_app().enqueue("work", json!({ "body": "kept", "delaySeconds": 3600 })).await;
    let rejected = context.redeploy(json!({})).await.expect(409);
    assert!(expect_string(&rejected["detail"]).contains("allowRemovals"), "{rejected}");
    assert_eq!(admin.get_job(&id).await["status"], "pending");

    let removal = json!({ "manifest": build_manifest(json!({})), "allowRemovals": true });
    assert_eq!(admin.put(ENVIRONMENT, removal).await.expect(200)["changes"]["failedJobs"], 1);
    let failed = admin.get_job(&id).await;
    assert_eq!(failed["status"], "failed");
    assert!(expect_string(&failed["errorMessage"]).contains("removed"), "{failed}");
    let replay = format!("/jobs/{id}/replay");
    admin.post(&replay, json!({})).await.expect(409);

    admin.post(&format!("{ENVIRONMENT}/rollback"), json!({})).await.expect(200);
    admin.post(&replay, json!({})).await.ok();
    let request = context.app.wait_for_requests(1).await.remove(0);
    assert_eq!((request.job_id(), &request.json["body"]), (id, &json!("kept")));
}

#[tokio::test]
async fn a_rollback_that_removes_a_queue_also_requires_allow_removals() {
    let context = TestContext::new(json!({})).await;
    context.redeploy(build_work_queue()).await.expect(200);
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 3600 })).await;
    let rollback = format!("{ENVIRONMENT}/rollback");
    context.admin().post(&rollback, json!({})).await.expect(409);
    context.admin().post(&rollback, json!({ "allowRemovals": true })).await.expect(200);
    assert_eq!(context.admin().get_job(&id).await["status"], "failed");
}

#[tokio::test]
async fn an_attempt_in_flight_may_end_but_its_retry_fails_with_the_queue() {
    let context = TestContext::with_queue().await;
    let release = tokio_util::sync::CancellationToken::new();
    let gate = release.clone();
    context.app.handle_with(move |_| {
        let gate = gate.clone();
        async move {
            gate.cancelled().await;
            build_response(500, &[], "")
        }
    });
    let id = context.as_app().enqueue("work", json!({})).await;
    context.app.wait_for_requests(1).await;
    context.redeploy(json!({})).await.expect(200);
    release.cancel();

    let failed = context.admin().wait_for_job_status(&id, "failed").await;
    assert!(expect_string(&failed["errorMessage"]).contains("removed"), "{failed}");
    assert_eq!(collect_field(&failed["history"], "outcome"), ["error"]);
}

#[tokio::test]
async fn a_removed_schedule_stops_and_its_history_stays_until_retention() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    context.advance_clock_to(&to_rfc3339("01-02 10:30")).await;
    context.redeploy(json!({})).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-30 00:00")).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
    context.run_tick_now().await.expect(404);
    assert_eq!(context.admin().list_jobs("name=tick&status=done").await.len(), 1);

    context.advance_clock_to(&to_rfc3339("02-04 00:00")).await;
    let queues = "SELECT count(*) FROM onegate.tenant_queues";
    wait_until("the tenant queue is deleted", async || {
        (context.database.query_count(queues).await == 0).then_some(())
    })
    .await;
    assert!(context.admin().list_jobs("status=done").await.is_empty());
}

#[tokio::test]
async fn a_removal_of_several_batches_of_jobs_reports_and_fails_all_of_them() {
    let context = TestContext::with_queue().await;
    for count in [1000, 1000, 500] {
        let item = json!({ "queue": "work", "delaySeconds": 600 });
        context.as_app().enqueue_batch(vec![item; count]).await;
    }
    for (dry_run, pending_count) in [(true, 2500), (false, 0)] {
        let deploy = json!({ "manifest": build_manifest(json!({})), "allowRemovals": true, "dryRun": dry_run });
        let deployed = context.admin().put(ENVIRONMENT, deploy).await.expect(200);
        assert_eq!(deployed["changes"]["failedJobs"], 2500);
        assert_eq!(context.admin().list_jobs("status=pending").await.len(), pending_count);
    }
    assert_eq!(context.admin().list_jobs("status=failed").await.len(), 2500);
    let audit = context.admin().get("/audit?limit=1").await.expect(200);
    assert_eq!(audit["entries"][0]["detail"]["changes"]["failedJobs"], 2500);
}
