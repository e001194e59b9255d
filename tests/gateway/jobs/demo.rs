//! `onegate demo`.

use tokio::process::Command;

use super::support::*;

#[tokio::test]
async fn the_demo_runs_to_completion_and_the_curl_lines_that_it_prints_work() {
    let any_port = "127.0.0.1:0";
    let mut command = build_command(&["demo", "--api-addr", any_port, "--edge-addr", any_port]);
    let mut demo = Gateway::start(&mut command).await;
    let has_ended = |output: &String| output.contains("curl -X POST");
    let output =
        wait_until("the demo ends", async || Some(demo.read_output()).filter(has_ended)).await;
    for shown in ["queue greet", "queue flaky", "retry", "failed", "404  blocked"] {
        assert!(output.contains(shown), "no {shown:?}");
    }

    let lines = Vec::from_iter(output.lines().filter(|line| line.starts_with("  curl ")));
    let responses = [r#""duplicate":false"#, r#""status":"failed""#, r#""now""#, r#""status":404"#];
    assert_eq!(lines.len(), responses.len());
    for (line, expected) in lines.into_iter().zip(responses) {
        let result =
            with_timeout(Command::new("sh").args(["-c", line]).env("no_proxy", "*").output()).await;
        let response = String::from_utf8(result.unwrap().stdout).unwrap();
        assert!(response.contains(expected), "{line} gave {response}");
    }
    assert!(
        demo.read_output().matches("schedule ").count() >= output.matches("schedule ").count() + 3
    );
    demo.stop().await;
}
