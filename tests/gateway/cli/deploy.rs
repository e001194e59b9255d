//! `deploy` and `rollback`.

use serde_json::json;

use super::shell::{Shell, assert_contains};
use crate::harness::{App, Database, ENVIRONMENT, Gateway, TestContext, build_manifest};

#[tokio::test]
async fn the_first_deploy_prints_secrets_that_work_and_a_repeat_changes_nothing() {
    let (gateway, app) = (Gateway::start_serve(&Database::new().await).await, App::start());
    let shell = Shell::connect(&gateway.api);
    let mut document = build_manifest(json!({
        "services": ["mail.execute"],
        "schedules": [{ "name": "digest", "cron": "0 9 * * 1" }],
        "queues": [{ "name": "work" }],
    }));
    document["scopes"] = json!(["mail.execute"]);
    shell.write("onegate.json", format!("\u{feff}{document:#}").replace('\n', "\r\n"));
    shell.run("deploy").await.expect_failure(1, "url: is required");

    let first =
        shell.read_stdout(&format!("deploy --url {} --header 'X-Pass: word'", app.url)).await;
    assert_contains(
        &first,
        &["Deployed crm/live 1.0.0", "added queue work", "in Europe/Istanbul; next 2"],
    );
    assert_contains(
        &first,
        &["mail.execute awaits approval in 1 portal", "ONEGATE_SIGNING_SECRET=whsec_"],
    );
    let token = first.split_once("ONEGATE_APP_TOKEN=").unwrap().1;
    gateway.api.with_token(token).enqueue("work", json!({})).await;
    assert_eq!(app.wait_for_requests(1).await[0].header("x-pass"), "word");

    let again = shell.read_stdout("deploy").await;
    assert!(again.contains("no schedule or queue changes") && !again.contains("whsec_"), "{again}");
    assert_eq!(shell.read_json("apps show").await["headerNames"].as_array().unwrap().len(), 1);
    assert_eq!(shell.read_json("deploy --no-headers").await["headerNames"], json!([]));
    shell.run("clock").await.expect_failure(5, "only `onegate dev`");
}

#[tokio::test]
async fn a_dry_run_shows_each_changed_field_and_a_rollback_undoes_a_deploy() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let retries = async || {
        context.admin().get(ENVIRONMENT).await.ok()["manifest"]["queues"][0]["maxRetries"].clone()
    };
    let queue = json!({ "name": "work", "maxRetries": 5, "concurrency": 2 });
    shell.write("onegate.json", build_manifest(json!({ "queues": [queue] })));
    let plan = shell.read_stdout("deploy --dry-run").await;
    assert_contains(
        &plan,
        &["Would deploy", "changed queue work", "maxRetries: 3 -> 5", "concurrency: none -> 2"],
    );
    assert_eq!(retries().await, 3);
    shell.read_stdout("deploy").await;
    assert_eq!(retries().await, 5);
    assert_contains(&shell.read_stdout("rollback").await, &["maxRetries: 5 -> 3"]);
    assert_eq!(retries().await, 3);
}

#[tokio::test]
async fn a_rejected_deploy_says_what_to_change() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.run("deploy").await.expect_failure(1, "onegate.json: cannot read the file");
    shell.write(
        "onegate.json",
        build_manifest(json!({ "queues": [{ "name": "X", "maxRetrys": 1 }] })),
    );
    let rejected = shell.run("deploy").await.expect_failure(1, "jobs.queues[0].name");
    assert_contains(&rejected.stderr, &[r#"did you mean "maxRetries""#]);

    shell.read_stdout("enqueue work --delay 1h").await;
    shell.write("onegate.json", build_manifest(json!({ "queues": [{ "name": "other" }] })));
    shell.run("deploy").await.expect_failure(6, "--allow-removals");
    assert_contains(
        &shell.read_stdout("deploy --allow-removals").await,
        &["removed queue work", "1 pending job failed"],
    );
}
