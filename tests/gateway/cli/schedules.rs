//! `schedules` and `clock`.

use serde_json::json;

use super::shell::{Shell, assert_contains};
use crate::harness::TestContext;

async fn create_context_on_january_1() -> (TestContext, Shell) {
    let daily = json!({ "name": "daily", "cron": "0 9 * * *", "timeZone": "UTC" });
    let context =
        TestContext::new(json!({ "schedules": [daily], "queues": [{ "name": "work" }] })).await;
    let shell = Shell::connect(context.admin());
    shell.read_stdout("schedules disable daily").await;
    assert_contains(
        &shell.read_stdout("clock set 2040-01-01T15:00:00+03:00 --mode jump").await,
        &["2040-01-01T12:0"],
    );
    (context, shell)
}

#[tokio::test]
async fn moving_the_clock_runs_what_is_due_on_the_way() {
    let (context, shell) = create_context_on_january_1().await;
    assert_contains(
        &shell.read_stdout("schedules").await,
        &["daily 0 9 * * * UTC manifest disabled"],
    );
    assert_contains(
        &shell.read_stdout("schedules enable daily").await,
        &["next: 2040-01-02T09:00:00Z"],
    );
    assert_contains(&shell.read_stdout("clock advance 3d").await, &["2040-01-04T12:0"]);
    assert_eq!(context.app.requests().len(), 3);
    assert_contains(
        &shell.read_stdout("schedules list").await,
        &["2040-01-05T09:00:00Z 2040-01-04T09:0", "done"],
    );
    assert_contains(&shell.read_stdout("clock").await, &["2040-01-04T12:0"]);
    shell.run("clock set 2039-01-01T00:00:00Z").await.expect_failure(1, "only forward");
    shell.run("clock advance soon").await.expect_failure(2, "90s");
}

#[tokio::test]
async fn a_schedule_is_overridden_reset_and_run_manually() {
    let (_context, shell) = create_context_on_january_1().await;
    shell.read_stdout("schedules enable daily").await;
    let moved = shell.read_stdout("schedules override daily --time-zone asia/tokyo").await;
    assert_contains(&moved, &["in Asia/Tokyo; next: 2040-01-02T00:00:00Z"]);
    shell.run("schedules override daily --cron '0 0 9 * * ?'").await.expect_failure(1, "cron");
    shell.read_stdout("schedules reset daily").await;
    assert_contains(
        &shell.read_stdout("schedules show daily").await,
        &["timeZone UTC", "overridden false"],
    );
    let run = shell.read_stdout("schedules run daily --body [1] --wait").await;
    assert_contains(&run, &["trigger manual", "body [1]", "status done"]);
}

#[tokio::test]
async fn an_admins_own_schedule_feeds_a_queue_until_it_is_deleted() {
    let (context, shell) = create_context_on_january_1().await;
    let add = "schedules add nightly --cron '0 3 * * *' --time-zone UTC --queue work --body [1] \
               --description Exports --catch-up once --dst-gap run --max-retries 1 \
               --retry-delay-seconds 2 --timeout-seconds 3 --delivery at-most-once";
    shell.read_stdout(add).await;
    let shown = shell.read_stdout("schedules show nightly").await;
    assert_contains(
        &shown,
        &["source api", "Exports", "catchUp once", "dstGap run", "timeoutSeconds 3"],
    );
    shell.read_stdout("clock advance 1d").await;
    shell.read_stdout("schedules delete nightly").await;
    shell.read_stdout("clock advance 1d").await;
    let [request] = &context.app.requests()[..] else { panic!("{:?}", context.app.requests()) };
    assert_eq!((&*request.path, &request.json["body"]), ("/__one/jobs/queue/work", &json!([1])));
}
