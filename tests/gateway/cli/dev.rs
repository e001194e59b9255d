//! `dev` and `demo`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use tokio::{net::TcpSocket, process::Command};

use super::shell::{Shell, assert_contains};
use crate::harness::{
    App, Database, Gateway, build_gateway_command, build_manifest, build_response, wait_until,
};

/// A project's directory with the one queue `work`.
fn create_project() -> Shell {
    let shell = Shell::new();
    shell.write("onegate.json", build_manifest(json!({ "queues": [{ "name": "work" }] })));
    // Under root, the embedded Postgres runs as another user.
    fs::set_permissions(shell.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    shell
}

async fn start_dev_with(shell: &Shell, mut dev: Command, url: &str) -> Gateway {
    dev.arg(shell.path("onegate.json")).args(["--url", url]);
    Gateway::start(dev.arg("--data-dir").arg(shell.path(".onegate"))).await
}

async fn start_dev(shell: &Shell, url: &str) -> Gateway {
    start_dev_with(shell, build_gateway_command("dev", &Database::new().await), url).await
}

async fn wait_for_output(dev: &Gateway, part: &str) -> String {
    wait_until(part, async || Some(dev.read_output()).filter(|output| output.contains(part))).await
}

#[tokio::test]
async fn each_attempt_gets_a_line_with_the_handlers_logs_under_it() {
    let (shell, app) = (create_project(), App::start());
    app.respond_with(|request| {
        let logs =
            [json!({ "level": "warn", "message": format!("try {}", request.json["attempt"]) })];
        match request.json["attempt"].as_u64() {
            Some(1) => {
                build_response(500, &[], json!({ "detail": "Not yet", "logs": logs }).to_string())
            }
            _ => build_response(200, &[], json!({ "summary": "Sent", "logs": logs }).to_string()),
        }
    });
    let dev = start_dev(&shell, &app.url).await;
    let id = shell.read_stdout("enqueue work").await;
    shell.read_stdout("clock advance 1m").await;
    let output = wait_for_output(&dev, "try 2").await;
    assert_contains(&output, &[&format!("queue work [default] {id} attempt 1 500 in"), "retry at"]);
    assert_contains(
        &output,
        &["Not yet\n warn try 1\n", "attempt 2 200 in", "done: Sent\n warn try 2"],
    );
    assert!(!output.contains("hint"), "{output}");
}

#[tokio::test]
async fn saving_the_manifest_deploys_it_unless_it_is_broken() {
    let (shell, app) = (create_project(), App::start());
    let dev = start_dev(&shell, &app.url).await;
    shell.write("onegate.json", "{ \"jobs\": \n oops");
    wait_for_output(&dev, "line 2").await;
    shell.read_stdout("enqueue work --wait").await;
    shell.write("onegate.json", build_manifest(json!({ "queues": [{ "name": "other" }] })));
    assert_contains(&wait_for_output(&dev, "removed queue work").await, &["added queue other"]);
    shell.read_stdout("enqueue other --wait").await;
}

#[tokio::test]
async fn an_app_that_is_down_gets_a_hint() {
    // Bound and not listening: the port refuses connections, and no other test can take it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (shell, url) = (create_project(), format!("http://{}", socket.local_addr().unwrap()));
    let dev = start_dev(&shell, &url).await;
    shell.read_stdout("enqueue work").await;
    wait_for_output(&dev, &format!("hint: the app is not running at {url}")).await;
}

#[tokio::test]
async fn a_rejected_signature_gets_a_hint_and_a_handlers_own_401_does_not() {
    let (shell, app) = (create_project(), App::start());
    let dev = start_dev(&shell, &app.url).await;
    app.respond_with(|_| build_response(401, &[("x-one-error", "APP-1")], ""));
    shell.read_stdout("enqueue work").await;
    assert!(!wait_for_output(&dev, "failed permanently").await.contains("hint"));
    app.respond_with_status(401);
    shell.read_stdout("enqueue work").await;
    wait_for_output(&dev, "start it with the ONEGATE_SIGNING_SECRET from dev.env").await;
}

#[tokio::test]
async fn after_kill_9_the_embedded_database_has_its_jobs_and_dev_env_its_secrets() {
    let (shell, app) = (create_project(), App::start());
    let embedded = || shell.command("dev --api-addr 127.0.0.1:0 --edge-addr 127.0.0.1:0");
    let secrets = || {
        let file = shell.read(".onegate/dev.env");
        Vec::from_iter(
            file.lines().filter(|line| !line.starts_with("ONEGATE_URL=")).map(String::from),
        )
    };
    let mut dev = start_dev_with(&shell, embedded(), &app.url).await;
    let (id, before) = (shell.read_stdout("enqueue work --delay 1h").await, secrets());
    assert_eq!(before.len(), 3, "the two tokens and the signing secret");
    let mode = fs::metadata(shell.path(".onegate/dev.env")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    dev.kill().await;

    let mut dev = start_dev_with(&shell, embedded(), &app.url).await;
    assert_eq!(secrets(), before);
    shell.read_stdout("clock advance 1h").await;
    assert_contains(&shell.read_stdout(&format!("jobs show {id}")).await, &["status done"]);
    dev.stop().await;
}

#[tokio::test]
async fn the_demo_shows_a_delivery_a_retry_a_rejection_and_a_blocked_path() {
    let shell = Shell::new();
    let output = shell.read_stdout("demo --once").await;
    assert_contains(
        &output,
        &["200 in", "retry at", "attempt 2 200", "failed permanently", "404 blocked"],
    );
    assert_eq!(fs::read_dir(shell.path("")).unwrap().count(), 0);
}
