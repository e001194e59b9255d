//! Replaying, deleting and expiring jobs that have ended.

use futures_util::future::join_all;
use serde_json::json;

use super::support::*;

async fn replay_job(context: &TestContext, id: &str) -> u16 {
    context.admin().post(&format!("/jobs/{id}/replay"), json!({})).await.status
}

#[tokio::test]
async fn a_replayed_job_keeps_its_id_and_history_and_gets_fresh_retries() {
    let context =
        TestContext::new(build_work_queue(json!({ "maxRetries": 1, "retryDelaySeconds": 600 })))
            .await;
    context.app.respond_with_status(500);
    let first = run_job(&context, json!("payload")).await;
    let id = expect_string(&first["id"]);
    assert_eq!(replay_job(&context, &id).await, 409);
    context.advance_clock(HOUR).await;

    let mut racing = join_all([(); 5].map(|()| replay_job(&context, &id))).await;
    racing.sort();
    assert_eq!(racing, [202, 409, 409, 409, 409]);
    context.wait_until_idle().await;
    context.app.respond_with_status(200);
    context.advance_clock(HOUR).await;

    let job = context.admin().get_job(&id).await;
    assert_eq!(collect_attempt_field(&job, "outcome"), json!(["error", "error", "error", "done"]));
    let due = &first["scheduledTime"];
    let expected = json!({ "id": id, "attempt": 4, "body": "payload", "scheduledTime": due });
    assert_fields(&context.app.requests()[3].json, expected);
    assert_eq!(replay_job(&context, &id).await, 409);
    assert_eq!(collect_ids(&context.admin().list_jobs("").await), [id]);
}

#[tokio::test]
async fn a_bulk_replay_takes_what_its_filters_match_and_a_dry_run_only_counts() {
    let context =
        TestContext::new(json!({ "queues": [{ "name": "work" }, { "name": "mail" }] })).await;
    let (admin, app) = (context.admin(), context.as_app());
    run_job(&context, json!("done")).await;
    context.app.respond_with_status(400);
    run_job(&context, json!("failed long ago")).await;
    let cancelled = enqueue_for_later(&app).await;
    assert!(cancel_job(&app, &cancelled).await);
    let since = admin.post("/dev/clock", json!({ "advanceSeconds": DAY })).await.ok()["now"].take();
    let items = ["work", "work", "mail"].map(|queue| json!({ "queue": queue }));
    let failed = app.enqueue_batch(items).await;
    context.wait_until_idle().await;
    context.app.respond_with_status(200);

    let count = async |query: &str, body| {
        admin.post(&format!("/jobs/replay?{query}"), body).await.expect(200)["count"].take()
    };
    assert_eq!(count("", json!({ "dryRun": true })).await, 4);
    assert_eq!(count("name=mail", json!({ "dryRun": true })).await, 1);
    assert_eq!(count("dryRun=true", json!({ "endedBefore": since })).await, 1);
    admin.post("/jobs/replay", json!({ "status": "done" })).await.expect(422);
    admin.post("/jobs/replay", json!({ "limit": 1 })).await.expect(422);
    admin.post("/jobs/replay", json!({ "queue": "mail" })).await.expect(422);
    admin.post("/jobs/replay?app=crm", json!({ "name": "mail" })).await.expect(400);
    assert_eq!(admin.list_jobs("status=failed").await.len(), 4);

    assert_eq!(count("", json!({ "name": "work", "endedAfter": since })).await, 2);
    assert_eq!(count("status=cancelled", json!({})).await, 1);
    context.wait_until_idle().await;
    let replayed = sort_ids(list_delivered_ids(&context).split_off(5));
    assert_eq!(replayed, sort_ids([cancelled, failed[0].clone(), failed[1].clone()]));
    assert_eq!(admin.list_jobs("status=failed").await.len(), 2);
}

#[tokio::test]
async fn only_a_job_that_has_ended_can_be_deleted() {
    let context = TestContext::with_queue().await;
    let id = enqueue_for_later(&context.as_app()).await;
    let route = format!("/jobs/{id}");
    context.admin().delete(&route).await.expect(409);
    assert!(cancel_job(context.admin(), &id).await);
    context.admin().delete(&route).await.expect(204);
    context.admin().get(&route).await.expect(404);
}

#[tokio::test]
async fn retention_drops_whole_days_of_history_and_expired_keys_but_no_pending_job() {
    let context = TestContext::with_queue().await;
    context.advance_clock_to("2100-01-01T12:00:00Z").await;
    let old = context.as_app().enqueue("work", json!({ "idempotencyKey": "k" })).await;
    let waiting =
        context.as_app().enqueue("work", json!({ "runAt": "2101-01-01T00:00:00Z" })).await;
    context.advance_clock(DAY).await;
    let recent = expect_string(&run_job(&context, json!(null)).await["id"]);
    let partitions = "SELECT count(*) FROM pg_class WHERE relname = 'job_history_21000101'";
    assert_eq!(context.database.query_count(partitions).await, 1);

    // The later job is now 30 days old, less an hour.
    context.advance_clock_to("2100-02-01T11:00:00Z").await;
    wait_until("the day is dropped", async || {
        (context.database.query_count(partitions).await == 0).then_some(())
    })
    .await;
    context.admin().get(&format!("/jobs/{old}")).await.expect(404);
    assert_eq!(collect_ids(&context.admin().list_jobs("").await), [waiting, recent]);
    assert_eq!(
        context.database.query_count("SELECT count(*) FROM onegate.idempotency_keys").await,
        0
    );
    assert_eq!(run_job(&context, json!(null)).await["status"], "done");
}

#[tokio::test]
async fn retention_days_sets_how_long_history_is_kept() {
    let database = Database::new().await;
    let gateway =
        Gateway::start(build_gateway_command("dev", &database).args(["--retention-days", "2"]))
            .await;
    let context = TestContext::with_deployment(
        database,
        gateway,
        json!({ "manifest": build_manifest(build_work_queue(json!({}))) }),
    )
    .await;
    context.jump_clock_to("2100-01-01T12:00:00Z").await;
    let old = format!("/jobs/{}", expect_string(&run_job(&context, json!(null)).await["id"]));
    context.jump_clock_to("2100-01-02T12:00:00Z").await;
    let recent = expect_string(&run_job(&context, json!(null)).await["id"]);

    context.jump_clock_to("2100-01-04T11:00:00Z").await;
    wait_until("the older job is gone", async || {
        (context.admin().get(&old).await.status == 404).then_some(())
    })
    .await;
    assert_eq!(collect_ids(&context.admin().list_jobs("").await), [recent]);
}

#[tokio::test]
async fn a_job_is_found_while_it_ends_into_a_partition_that_is_being_created() {
    let context = TestContext::with_queue().await;
    let id = enqueue_for_later(&context.as_app()).await;
    let mut session = context.database.connect().await;
    let mut run = async |sql: String| {
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut session).await.unwrap();
    };
    // The lookup has listed the partitions by the time that it waits for this one.
    run("SELECT onegate.ensure_partition('2099-01-01Z')".into()).await;
    run("BEGIN; LOCK onegate.job_history_20990101".into()).await;
    let cancel_job_in_sql = async {
        let waiting = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE '%live_jobs%'";
        wait_until("the lookup is blocked", async || {
            (context.database.query_count(waiting).await > 0).then_some(())
        })
        .await;
        run(format!(
            "SELECT onegate.end_pending_jobs(0::smallint, '{{{id}}}', NULL, 'cancel', NULL, '2099-02-02Z'); COMMIT"
        ))
        .await;
    };
    let (job, ()) = tokio::join!(context.admin().get_job(&id), cancel_job_in_sql);
    assert_eq!(job["status"], "cancelled");
}
