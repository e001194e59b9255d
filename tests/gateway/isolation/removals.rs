//! Removing a queue or an installation blocks no other configuration change.

use serde_json::{Value, json};

use super::helpers::*;

const JOB_ROW_COUNT: &str = "SELECT (SELECT count(*) FROM onegate.jobs)
    + (SELECT count(*) FROM onegate.job_history) + (SELECT count(*) FROM onegate.idempotency_keys)";

/// Revokes a token, deploys another app and starts another gateway.
async fn change_other_configuration(context: &TestContext) {
    with_timeout(async {
        let request = json!({ "name": "revoked", "role": "read" });
        let token = context.admin().post("/tokens", request).await.expect(201);
        let route = format!("/tokens/{}", expect_string(&token["id"]));
        context.admin().delete(&route).await.expect(204);
        context.admin().with_token(&expect_string(&token["token"])).get("/jobs").await.expect(401);

        let deploy = build_neighbour_deploy(json!({ "queues": [{ "name": "other" }] }));
        context.admin().put(NEIGHBOUR_ENVIRONMENT, deploy).await.ok();
        Gateway::start_dev(&context.database).await.stop().await;
    })
    .await;
}

/// Waits for `change`, which conflicts with an open transaction, while other changes are made.
async fn assert_lock_error(context: &TestContext, change: impl Future<Output = ApiResponse>) {
    let (response, ()) = tokio::join!(with_timeout(change), change_other_configuration(context));
    assert!([409, 503].contains(&response.status), "{response:?}");
    assert!(expect_string(&response.json["detail"]).contains("lock"), "{response:?}");
}

fn build_deploy_without_queue() -> Value {
    let manifest = build_manifest(json!({ "queues": [{ "name": "replacement" }] }));
    json!({ "manifest": manifest, "allowRemovals": true })
}

#[tokio::test]
async fn a_deploy_without_the_queue_of_a_locked_job_gets_an_error_and_blocks_nothing() {
    let context = TestContext::with_queue().await;
    let ids = context.as_app().enqueue_batch([build_delayed_item(), build_delayed_item()]).await;
    let transaction = OpenCancel::begin(&context, &ids[..1]).await;

    let deploy = || context.admin().put(ENVIRONMENT, build_deploy_without_queue());
    assert_lock_error(&context, deploy()).await;
    assert_eq!(context.admin().get_job(&ids[1]).await["status"], "pending");
    context.admin().get(&format!("{INSTALLATION}/queues/work")).await.expect(200);

    transaction.rollback().await;
    deploy().await.expect(200);
    for id in &ids {
        context.admin().wait_for_job_status(id, "failed").await;
    }
}

#[tokio::test]
async fn pausing_an_app_with_a_locked_schedule_gets_an_error_and_blocks_nothing() {
    let schedule = json!({ "name": "report", "cron": "0 3 29 2 *", "retryDelaySeconds": 3600 });
    let context = TestContext::new(json!({ "schedules": [schedule] })).await;
    context.app.respond_with_status(500);
    let route = format!("{INSTALLATION}/schedules/report/run");
    let id = expect_string(&context.admin().post(&route, json!({})).await.expect(202)["id"]);
    wait_for_first_attempt(context.admin(), &id).await;
    let transaction = OpenCancel::begin(&context, &[id]).await;

    let pause = || context.admin().patch(ENVIRONMENT, json!({ "paused": true }));
    assert_lock_error(&context, pause()).await;
    transaction.rollback().await;
    assert_eq!(pause().await.expect(200)["paused"], true);
}

#[tokio::test]
async fn uninstalled_jobs_leave_the_api_at_once_and_the_tables_later() {
    let context = TestContext::with_queue().await;
    let (app, neighbour) = (context.as_app(), deploy_neighbour(&context).await);
    let neighbour_job = neighbour.enqueue("work", json!({})).await;
    let mut ids = app.enqueue_batch([build_delayed_item(), build_delayed_item()]).await;
    ids.push(app.enqueue("work", json!({ "idempotencyKey": "order-7" })).await);
    context.wait_until_idle().await;
    assert_eq!(context.database.query_count(JOB_ROW_COUNT).await, 5);

    // The lock keeps one row in its table until the API has been checked.
    let transaction = OpenCancel::begin(&context, &ids[..1]).await;
    with_timeout(context.admin().delete(INSTALLATION)).await.expect(204);
    for id in &ids {
        context.admin().get(&format!("/jobs/{id}")).await.expect(404);
    }
    let listed = context.admin().list_jobs("").await;
    assert_eq!(Vec::from_iter(listed.iter().map(|job| &job["id"])), [&neighbour_job]);
    context.admin().put(INSTALLATION, json!({})).await.expect(201);
    assert_eq!(context.admin().list_jobs("app=crm").await, [] as [Value; 0]);

    transaction.commit().await;
    let is_purged = async || (context.database.query_count(JOB_ROW_COUNT).await == 1).then_some(());
    wait_until("only the neighbour's job has a row", is_purged).await;
    assert_eq!(neighbour.get_job(&neighbour_job).await["status"], "done");
}
