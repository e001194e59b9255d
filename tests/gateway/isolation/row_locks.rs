//! While an app's transaction holds row locks through `onegate.cancel`, only conflicting writes wait.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::helpers::*;

const CALLER_COUNT: usize = 16;
const SCHEDULE_COUNT: usize = 10;

fn build_debounced_item() -> Value {
    json!({ "queue": "work", "debounceKey": "locked", "delaySeconds": LONG_DELAY_SECONDS })
}

/// A context with a neighbour, and the id of a pending job with the key `locked`.
async fn set_up_debounced_job() -> (TestContext, Api, Vec<String>) {
    let context = TestContext::with_queue().await;
    respond_with_body_as_effects(&context.app);
    let neighbour = deploy_neighbour(&context).await;
    let ids = context.as_app().enqueue_batch([build_debounced_item()]).await;
    (context, neighbour, ids)
}

/// Runs jobs whose `effects` conflict with the open transaction, and checks that other jobs of
/// both tenants complete before these do. Returns their ids.
async fn run_conflicting_handlers(
    context: &TestContext,
    neighbour: &Api,
    effects: Value,
) -> Vec<String> {
    let parent = json!({ "queue": "work", "body": effects });
    let parents = context.as_app().enqueue_batch(vec![parent; CALLER_COUNT]).await;
    context.app.wait_for_requests(CALLER_COUNT).await;
    run_sequential_jobs(neighbour).await;
    run_sequential_jobs(&context.as_app()).await;
    for id in &parents {
        assert_eq!(context.admin().get_job(id).await["status"], "running");
    }
    parents
}

async fn assert_done_in_one_attempt(context: &TestContext, ids: &[String]) {
    for id in ids {
        assert_eq!(context.admin().wait_for_job_status(id, "done").await["attempts"], 1);
    }
}

/// Starts a manual run, and returns its id.
async fn run_schedule(context: &TestContext, name: &str) -> String {
    let route = format!("{INSTALLATION}/schedules/{name}/run");
    expect_string(&context.admin().post(&route, json!({})).await.expect(202)["id"])
}

/// Returns the id of a run that has failed once and waits for its retry.
async fn create_pending_run(context: &TestContext, name: &str) -> String {
    context.app.respond_with_status(500);
    let id = run_schedule(context, name).await;
    assert_eq!(wait_for_first_attempt(context.admin(), &id).await["status"], "pending");
    id
}

fn build_schedule(name: &str) -> Value {
    json!({ "name": name, "cron": "0 3 29 2 *", "timeZone": "UTC", "retryDelaySeconds": 3600 })
}

#[tokio::test]
async fn only_enqueues_of_the_locked_key_get_503() {
    let (context, neighbour, locked) = set_up_debounced_job().await;
    let transaction = OpenCancel::begin(&context, &locked).await;
    let (app, others_completed) = (context.as_app(), Cell::new(false));

    let renew_key = async || {
        while !others_completed.get() {
            let batch = json!({ "jobs": [build_debounced_item()] });
            let response = app.post("/jobs/batch", batch).await;
            assert!(response.headers.contains_key("retry-after"), "{response:?}");
            let problem = response.expect(503);
            assert_eq!(problem["code"], "ONE-OUT-E-017");
            assert!(expect_string(&problem["detail"]).contains("lock timeout"), "{problem}");
        }
    };
    let run_other_jobs = async {
        run_sequential_jobs(&neighbour).await;
        run_sequential_jobs(&app).await;
        others_completed.set(true);
    };
    tokio::join!(join_all((0..CALLER_COUNT).map(|_| renew_key())), run_other_jobs);

    transaction.rollback().await;
    assert_eq!(app.enqueue_batch([build_debounced_item()]).await, locked);
}

#[tokio::test]
async fn follow_ups_of_the_locked_key_are_stored_after_the_transaction() {
    let (context, neighbour, locked) = set_up_debounced_job().await;
    let transaction = OpenCancel::begin(&context, &locked).await;
    let effects = json!({ "enqueue": [build_debounced_item()] });
    let parents = run_conflicting_handlers(&context, &neighbour, effects).await;

    transaction.commit().await;
    assert_done_in_one_attempt(&context, &parents).await;
    assert_eq!(context.admin().get_job(&locked[0]).await["status"], "cancelled");
    let pending = context.as_app().list_jobs("status=pending").await;
    assert_eq!(pending.len(), 1, "{pending:?}");
    assert!(parents.contains(&expect_string(&pending[0]["scheduledBy"])));
}

#[tokio::test]
async fn cancel_effects_on_the_locked_job_are_stored_after_the_transaction() {
    let (context, neighbour, locked) = set_up_debounced_job().await;
    let transaction = OpenCancel::begin(&context, &locked).await;
    let parents = run_conflicting_handlers(&context, &neighbour, json!({ "cancel": locked })).await;

    transaction.rollback().await;
    assert_done_in_one_attempt(&context, &parents).await;
    assert_eq!(context.admin().get_job(&locked[0]).await["status"], "cancelled");
}

#[tokio::test]
async fn outcomes_of_locked_schedules_are_stored_after_the_transaction() {
    let names: Vec<_> = (0..SCHEDULE_COUNT).map(|index| format!("report-{index}")).collect();
    let schedules: Vec<_> = names.iter().map(|name| build_schedule(name)).collect();
    let jobs = json!({ "queues": [{ "name": "work" }], "schedules": schedules });
    let context = TestContext::new(jobs).await;
    let neighbour = deploy_neighbour(&context).await;
    let pending_runs = join_all(names.iter().map(|name| create_pending_run(&context, name))).await;
    let release = context.app.block_responses();
    let running_runs = join_all(names.iter().map(|name| run_schedule(&context, name))).await;
    context.app.wait_for_requests(2 * SCHEDULE_COUNT).await;

    // Cancelling a run also locks its schedule's row, which the other run's outcome updates.
    let transaction = OpenCancel::begin(&context, &pending_runs).await;
    release.cancel();
    run_sequential_jobs(&neighbour).await;
    run_sequential_jobs(&context.as_app()).await;

    transaction.commit().await;
    assert_done_in_one_attempt(&context, &running_runs).await;
}

#[tokio::test]
async fn a_locked_schedule_fires_after_the_transaction_and_delays_no_other() {
    let context = TestContext::with_queue().await;
    context.jump_clock_to("2040-02-29T02:30:00Z").await;
    let jobs = json!({ "schedules": [build_schedule("report")] });
    context.redeploy(jobs.clone()).await.ok();
    context.admin().put(NEIGHBOUR_ENVIRONMENT, build_neighbour_deploy(jobs)).await.ok();
    let pending_run = create_pending_run(&context, "report").await;
    context.app.respond_with_status(200);
    let wait_for_run = async |app: &str| {
        let filters = format!("app={app}&status=done");
        let find_run = async || context.admin().list_jobs(&filters).await.pop();
        let run = wait_until(&format!("{app}'s schedule has run"), find_run).await;
        assert_eq!(run["scheduledTime"], "2040-02-29T03:00:00Z");
    };

    let transaction = OpenCancel::begin(&context, &[pending_run]).await;
    context.jump_clock_to("2040-02-29T03:00:00Z").await;
    wait_for_run("neighbour").await;
    transaction.commit().await;
    wait_for_run("crm").await;
}
