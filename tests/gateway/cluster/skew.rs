//! A gateway whose own clock is wrong.

use std::{path::PathBuf, sync::LazyLock, time::Duration};

use onegate::model::Timestamp;
use serde_json::json;
use tokio::process::Command;
use uuid::Uuid;

use super::support::*;
use crate::harness::*;

/// Built with the C compiler that Rust links with, so that nothing has to be installed.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("skew.so");
    // Renamed atomically, since another test process may have the old one loaded.
    let unfinished = library.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gateway/cluster/skew.c");
    let mut cc = std::process::Command::new("cc");
    cc.args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&unfinished);
    assert!(cc.status().unwrap().success());
    std::fs::rename(unfinished, &library).unwrap();
    library
});

pub fn skew_clock(gateway: &mut Command, seconds: i32) -> &mut Command {
    gateway.env("LD_PRELOAD", &*LIBRARY).env("SKEW_SECONDS", seconds.to_string())
}

#[tokio::test]
async fn a_gateway_whose_clock_is_an_hour_ahead_signs_and_waits_by_the_databases() {
    let database = Database::new().await;
    let gateway =
        Gateway::start(skew_clock(&mut build_gateway_command("serve", &database), 3600)).await;
    let deploy = json!({ "manifest": build_manifest(build_work_queue(json!({}))) });
    let context = TestContext::with_deployment(database, gateway, deploy).await;

    let due = Timestamp::real_now() + Duration::from_millis(500);
    let id: Uuid = context.as_app().enqueue("work", json!({ "runAt": due })).await.parse().unwrap();
    // A job's id is the one thing that shows the gateway's own clock.
    assert!(id.get_timestamp().unwrap().to_unix().0 as i64 >= due.seconds() + 3599);
    let request = &context.app.wait_for_requests(1).await[0];
    assert!(request.received_at >= due, "it ran early");
    assert!(
        request.header("webhook-timestamp").parse::<i64>().unwrap()
            <= request.received_at.seconds()
    );
}
