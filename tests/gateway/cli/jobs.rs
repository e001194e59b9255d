//! `enqueue`, `jobs` and `queues`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::shell::{Shell, assert_contains};
use crate::harness::{INSTALLATION, TestContext, build_response, with_timeout};

#[tokio::test]
async fn a_body_is_delivered_byte_for_byte_and_no_body_breaks_a_listing() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let deep = "[".repeat(500) + &"]".repeat(500);
    let body =
        format!(r#"{{"z":3889108265204450030111,"a":1.10,"e":1e999,"s":"\ud800","d":{deep}}}"#);
    shell.write("body.json", format!("\u{feff}{body}\r\n"));
    shell.read_stdout(&format!("enqueue work '{body}' --wait")).await;
    shell.read_stdout("enqueue work @body.json --wait").await;
    assert_contains(
        &shell.run_with_stdin(body.as_bytes(), "enqueue work - --wait").await.ok(),
        &[&body],
    );
    for request in context.app.wait_for_requests(3).await {
        assert_contains(str::from_utf8(&request.bytes).unwrap(), &[&body]);
    }
    assert_eq!(shell.read_stdout("jobs list --json").await.matches(&body).count(), 3);
    assert_eq!(shell.read_stdout("jobs list").await.matches(" done ").count(), 3);
    shell.run("enqueue work {name:Ada}").await.expect_failure(2, "not JSON");
}

#[tokio::test]
async fn an_apps_own_token_enqueues_with_keys_and_cancels() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(&context.as_app());
    let line = "enqueue work --at 4102444800 --idempotency-key k --order-key o";
    let id = shell.read_stdout(line).await;
    assert_eq!(shell.read_json(line).await, json!({ "id": id, "duplicate": true }));
    assert_eq!(context.admin().get_job(&id).await["orderKey"], "o");

    let later =
        shell.read_stdout("enqueue work 1 --delay 1h --debounce-key d --portal default").await;
    assert_eq!(shell.read_stdout("enqueue work 2 --delay 1h --debounce-key d").await, later);
    shell.read_stdout(&format!("jobs cancel {later}")).await;
    shell.run(&format!("jobs cancel {later}")).await.expect_failure(6, "this one is cancelled");
    shell.run("enqueue work --portal other").await.expect_failure(5, "other");
    shell.run("enqueue work --env staging").await.expect_failure(2, "neither --app nor --env");
    shell.run("queues").await.expect_failure(4, "error: ");
}

#[tokio::test]
async fn lines_become_jobs_and_a_listing_follows_its_pages() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.read_stdout("queues pause work").await;
    shell
        .run_with_stdin(b"1\n\n{oops\n", "enqueue work --lines -")
        .await
        .expect_failure(1, "line 3 is not JSON");
    shell.write("rows", (0..2100).map(|row| format!("{row}\r\n")).collect::<String>());
    assert_eq!(shell.read_stdout("enqueue work --lines rows").await, "Enqueued 2,100 jobs");
    assert_contains(&shell.read_stdout("queues").await, &["work 2100 0 2", "paused"]);
    assert_contains(
        &shell.read_stdout("queues show work").await,
        &["pending 2100", "maxRetries 3"],
    );

    let listed = shell.read_json("jobs list --limit 5000").await;
    let bodies = listed["jobs"].as_array().unwrap().iter().map(|job| job["body"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(bodies), Vec::from_iter(0..2100));
    let some = shell.run("jobs list --limit 1001").await.expect_failure(0, "raise --limit");
    assert_eq!(some.stdout.lines().count(), 1002);
    shell.read_stdout("queues resume work").await;
    context.app.wait_for_requests(1).await;
}

#[tokio::test]
async fn lines_go_in_smaller_batches_under_a_low_rate_limit() {
    let context = TestContext::with_queue().await;
    let limits = json!({ "limits": { "enqueuePerSecond": 10 } });
    context.admin().put(INSTALLATION, limits).await.expect(200);
    let shell = Shell::connect(context.admin());
    shell.write("rows", "1\n".repeat(11));
    assert_eq!(shell.read_stdout("enqueue work --lines rows").await, "Enqueued 11 jobs");
    context.wait_until_idle().await;
    assert_eq!(context.app.requests().len(), 11);
}

#[tokio::test]
async fn failed_jobs_are_shown_with_their_logs_and_replayed() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let rejection =
        json!({ "detail": "No such month", "logs": [{ "level": "warn", "message": "13" }] });
    context.app.respond_with(move |_| build_response(422, &[], rejection.to_string()));
    for _ in 0..3 {
        let failed = shell.run("enqueue work --wait").await.expect_failure(7, "ended as failed");
        assert_contains(
            &failed.stdout,
            &["attempt 1", "422 in", "rejected: No such month\n warn 13"],
        );
    }
    assert_contains(
        &shell.read_stdout("jobs list --status failed").await,
        &["work crm/live/default failed 1", "No such month"],
    );

    context.app.respond_with_status(200);
    let id = context.app.requests()[0].job_id();
    shell.run("jobs replay").await.expect_failure(2, "<ID>");
    shell
        .run(&format!("jobs replay {id} --dry-run"))
        .await
        .expect_failure(2, "cannot be used with");
    assert_contains(
        &shell.read_stdout(&format!("jobs replay {id} --wait")).await,
        &["status done"],
    );
    assert_eq!(shell.read_stdout("jobs replay --all --ended-before 1000").await, "Replayed 0 jobs");
    assert_eq!(shell.read_stdout("jobs replay --all --dry-run").await, "Would replay 2 jobs");
    assert_eq!(shell.read_stdout("jobs replay --all --name work").await, "Replayed 2 jobs");
    context.app.wait_for_requests(6).await;
    shell.read_stdout(&format!("jobs delete {id}")).await;
    shell.run(&format!("jobs show {id}")).await.expect_failure(5, "no such job");
}

#[tokio::test]
async fn a_tenants_text_cannot_send_control_sequences_to_the_terminal() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let text = "a\u{1b}[2J\u{9b}1m\u{7f}\u{202e}\r\nforged";
    let response = json!({ "summary": text, "data": text, "detail": text, "logs": [{ "level": "info", "message": text }] });
    context.app.respond_with(move |_| build_response(400, &[], response.to_string()));
    let id = context.as_app().enqueue("work", json!({ "body": text })).await;
    context.admin().wait_for_job_status(&id, "failed").await;

    let show = format!("jobs show {id}");
    let mut outputs = vec![context.gateway.read_output()];
    for line in [&show, &format!("{show} --json"), "jobs list", "jobs list --json"] {
        outputs.push(shell.read_stdout(line).await);
    }
    for output in outputs {
        assert_contains(&output, &["[2J"]);
        assert!(output.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{output:?}");
        assert!(!output.contains("\nforged"), "{output:?}");
    }
    assert_eq!(shell.read_json(&show).await["body"], text);
}

#[tokio::test]
async fn tail_prints_each_completion_once_and_exits_when_stdout_closes() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    context.app.respond_with(|request| {
        let logs = [json!({ "level": "info", "message": "working" })];
        build_response(
            200,
            &[],
            json!({ "summary": request.json["body"].to_string(), "logs": logs }).to_string(),
        )
    });
    for body in 1..=2 {
        shell.read_stdout(&format!("enqueue work {body} --wait")).await;
    }
    let mut tail = shell.command("jobs tail -n 1 --logs").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines();
    for body in 2..=4 {
        if body > 2 {
            shell.read_stdout(&format!("enqueue work {body}")).await;
        }
        for expected in [&format!("done: {body}"), "info working"] {
            assert_contains(&with_timeout(lines.next_line()).await.unwrap().unwrap(), &[expected]);
        }
    }
    drop(lines);
    shell.read_stdout("enqueue work").await;
    assert!(with_timeout(tail.wait()).await.unwrap().success());
}
