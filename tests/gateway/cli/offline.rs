//! The commands that need no gateway: `check`, `cron` and `schema`.

use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const DIGEST: &str = r#"{ "jobs": { "schedules": [{ "name": "digest", "cron": "0 9 * * 1" }] } }"#;

fn build_command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_onegate"));
    command.args(args).env_clear();
    command
}

fn run_check(manifest: &str, command: &mut Command) -> Output {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("manifest.json"), manifest).unwrap();
    command.current_dir(&directory).arg("manifest.json").output().unwrap()
}

fn decode_utf8(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn parse_stdout(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn check_shows_each_schedule_in_words_with_its_zone_and_next_time() {
    let output = run_check(DIGEST, &mut build_command(&["check"]));
    assert!(output.status.success());
    for part in ["schedule digest", "Monday", "Europe/Istanbul", "next: Mon ", "09:00 +03:00"] {
        assert!(decode_utf8(&output.stdout).contains(part), "{}", decode_utf8(&output.stdout));
    }
}

#[test]
fn check_takes_the_default_zone_from_the_environment() {
    let mut command = build_command(&["check", "--json"]);
    let response =
        parse_stdout(&run_check(DIGEST, command.env("ONEGATE_DEFAULT_TIME_ZONE", "asia/tokyo")));
    let schedule = &response["manifest"]["schedules"][0];
    assert_eq!((&response["valid"], &schedule["timeZone"]), (&json!(true), &json!("Asia/Tokyo")));
    assert!(schedule["nextRunAt"].as_str().unwrap().ends_with("T00:00:00Z"));
}

#[test]
fn check_lists_every_problem_and_exits_with_1() {
    let manifest = r#"{ "jobs": { "queues": [{ "name": "A" }, { "name": "ok", "retries": 1 }] } }"#;
    let paths = ["jobs.queues[0].name", "jobs.queues[1].retries"];
    let output = run_check(manifest, &mut build_command(&["check"]));
    assert_eq!(output.status.code(), Some(1));
    assert!(paths.iter().all(|path| decode_utf8(&output.stderr).contains(path)));

    let output = run_check(manifest, &mut build_command(&["check", "--json"]));
    assert_eq!(output.status.code(), Some(1));
    let errors = &parse_stdout(&output)["errors"];
    assert_eq!([&errors[0]["path"], &errors[1]["path"]], paths);
}

#[test]
fn check_names_a_file_that_it_cannot_read() {
    let output = build_command(&["check", "absent.json"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(decode_utf8(&output.stderr).contains("absent.json: cannot read"));
}

#[test]
fn a_manifest_cannot_send_escape_sequences_to_the_terminal() {
    let manifest = r#"{ "app": { "version": "\u001b[2J\u202e" }, "jobs": {} }"#;
    let output = run_check(manifest, &mut build_command(&["check"]));
    assert!(decode_utf8(&output.stdout).contains(r"\u{1b}[2J\u{202e}"));
}

#[test]
fn cron_prints_the_next_times_as_json() {
    let mut command =
        build_command(&["cron", "30 2 * * *", "--time-zone", "europe/budapest", "--json"]);
    command.args(["--from", "2027-03-27T12:00:00Z", "--count", "2", "--dst-gap", "run"]);
    assert_eq!(
        parse_stdout(&command.output().unwrap()),
        json!({
            "description": "At 02:30",
            "timeZone": "Europe/Budapest",
            "next": ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"],
        })
    );
}

#[test]
fn cron_exits_with_1_and_the_cause() {
    for (args, cause) in [
        (&["cron", "0 0 12 ? * MON"][..], "Quartz"),
        (&["cron", "-1 * * * *"], "minute field"),
        (&["cron", "0 9 * * 1", "--time-zone", "Europe/Berlim"], "Europe/Berlin"),
    ] {
        let output = build_command(args).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{args:?}");
        assert!(decode_utf8(&output.stderr).contains(cause), "{}", decode_utf8(&output.stderr));
    }
}

#[test]
fn a_closed_stdout_is_not_an_error() {
    // More than the pipe's buffer, so that a write fails whenever the reader closes it.
    let mut command = build_command(&["cron", "* * * * *", "--count", "5000"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), decode_utf8(&output.stderr)), (Some(0), ""));
}

#[test]
fn the_schema_in_the_docs_is_current() {
    let kept: Value =
        serde_json::from_str(include_str!("../../../docs/manifest.schema.json")).unwrap();
    let is_current = parse_stdout(&build_command(&["schema"]).output().unwrap()) == kept;
    assert!(is_current, "run: cargo run -- schema > docs/manifest.schema.json");
}

#[test]
fn the_manifests_in_the_docs_are_valid() {
    let blocks = include_str!("../../../docs/manifest.md").split("```json").skip(1);
    let manifests: Vec<_> = blocks.filter_map(|block| block.split("```").next()).collect();
    assert!(!manifests.is_empty());
    for manifest in manifests {
        let output = run_check(manifest, &mut build_command(&["check"]));
        assert!(output.status.success(), "{}", decode_utf8(&output.stderr));
    }
}
