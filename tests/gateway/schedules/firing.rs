//! One job for each due time, and never early.

use chrono::TimeDelta;
use serde_json::json;

use super::support::*;
use crate::harness::*;

/// `lag` is how far the database's time is behind this machine's.
async fn assert_none_was_early(context: &TestContext, lag: TimeDelta) {
    let offset =
        context.database.query_count("SELECT clock_offset_micros FROM onegate.settings").await;
    for request in context.app.requests() {
        let arrived = request.received_at.0 - lag + TimeDelta::microseconds(offset);
        assert!(arrived >= parse_time(&request.json["scheduledTime"]), "it came at {arrived}");
    }
}

#[tokio::test]
async fn twenty_portals_on_two_gateways_each_get_the_minute_once_and_never_early() {
    let database = Database::new().await;
    let (first, second) =
        (Gateway::start_dev(&database).await, Gateway::start_dev(&database).await);
    wait_until("both own shards", async || {
        let listed = first.api.get("/gateways").await.expect(200);
        (listed["gateways"][0]["shards"] == 128 && listed["gateways"][1]["shards"] == 128)
            .then_some(())
    })
    .await;
    let portals: Vec<_> = (10..30).map(|n| format!("portal-{n}")).collect();
    let deploy = json!({ "manifest": build_manifest(build_tick_schedule(EVERY_MINUTE, json!({}))), "portals": portals });
    let context = deploy_at(database, first, "01-02 09:59", deploy).await;

    // The last second passes in real time, as it would under `serve`.
    context.jump_clock_to(&to_rfc3339("01-02 09:59:59")).await;
    context.app.wait_for_requests(20).await;
    assert_none_was_early(&context, TimeDelta::zero()).await;
    context.advance_clock_to(&to_rfc3339("01-02 10:02:10")).await;

    for portal in &portals {
        let requests = context.app.requests().into_iter();
        let own = requests.filter(|request| request.json["portalKey"] == *portal);
        let times: Vec<_> =
            own.map(|request| format_short_time(&request.json["scheduledTime"])).collect();
        assert_eq!(times, ["01-02 10:00", "01-02 10:01", "01-02 10:02"], "{portal}");
    }
    for gateway in [&context.gateway, &second] {
        assert!(gateway.read_output().contains("schedule tick"), "one gateway sent everything");
    }
}

#[tokio::test]
async fn a_gateway_whose_own_clock_is_eight_seconds_ahead_runs_once_and_not_early() {
    let database = Database::empty().await;
    database
        .execute(
            "ALTER FUNCTION pg_catalog.clock_timestamp() RENAME TO machine_time;
             CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz
             LANGUAGE sql AS $$ SELECT machine_time() - interval '8 seconds' $$",
        )
        .await;
    let gateway = Gateway::start_dev(&database).await;
    let deploy = json!({ "manifest": build_manifest(build_tick_schedule(HOURLY, json!({}))) });
    let context = deploy_at(database, gateway, "01-02 09:30", deploy).await;

    context.jump_clock_to(&to_rfc3339("01-02 09:59:59")).await;
    context.app.wait_for_requests(1).await;
    assert_none_was_early(&context, TimeDelta::seconds(8)).await;
    context.advance_clock(60).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
}

#[tokio::test]
async fn a_run_names_its_schedule_and_has_a_rising_run_id() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    context.advance_clock_to(&to_rfc3339("01-02 11:30")).await;

    let [first, second] = &context.app.requests()[..] else { panic!("expected two runs") };
    assert_eq!(first.path, "/__one/jobs/schedule/tick");
    for (field, value) in [("kind", "schedule"), ("name", "tick"), ("trigger", "schedule")] {
        assert_eq!(first.json[field], value);
    }
    for field in ["body", "user", "triggeredBy"] {
        assert_eq!(first.json.get(field), Some(&json!(null)), "{field}");
    }
    assert_eq!((&first.json["runId"], &second.json["runId"]), (&json!(1), &json!(2)));
    let tick = context.get_tick().await;
    assert_eq!((&tick["lastStatus"], &tick["source"]), (&json!("done"), &json!("manifest")));
    assert_eq!(tick["lastRunAt"], second.json["startedAt"]);
    assert_eq!(format_short_time(&tick["nextRunAt"]), "01-02 12:00");
}

#[tokio::test]
async fn a_time_in_a_dst_gap_runs_only_with_dst_gap_run() {
    for (policy, expected) in
        [("skip", &["03-27 00:30"][..]), ("run", &["03-26 01:00", "03-27 00:30"])]
    {
        let fields = json!({ "timeZone": "Europe/Berlin", "dstGap": policy });
        let context =
            create_context_at("03-25 12:00", build_tick_schedule("30 2 * * *", fields)).await;
        context.advance_clock_to(&to_rfc3339("03-27 12:00")).await;
        assert_eq!(context.list_run_times(), expected);
        assert!(context.list_skipped_times().await.is_empty());
    }
}

#[tokio::test]
async fn changing_dst_gap_does_not_revive_a_gap_that_has_passed() {
    let with = |policy| {
        let fields = json!({ "timeZone": "Europe/Berlin", "dstGap": policy, "catchUp": "once" });
        build_tick_schedule("30 2 * * *", fields)
    };
    let context = create_context_at("03-25 12:00", with("skip")).await;
    context.advance_clock_to(&to_rfc3339("03-26 12:00")).await;
    context.redeploy(with("run")).await.expect(200);
    context.advance_clock_to(&to_rfc3339("03-27 12:00")).await;
    assert_eq!(context.list_run_times(), ["03-27 00:30"]);
}

#[tokio::test]
async fn next_times_are_recomputed_when_the_zone_data_changes() {
    let mut context =
        create_context_at("01-02 06:00", build_tick_schedule("0 9 * * *", json!({}))).await;
    context
        .database
        .execute("UPDATE onegate.schedules SET next_run_at = '2090-01-02 10:00Z'")
        .await;
    context.restart().await;
    assert_eq!(context.get_next_tick().await, "01-02 10:00");

    context.database.execute("UPDATE onegate.settings SET zone_data = '2025b'").await;
    context.restart().await;
    context.advance_clock_to(&to_rfc3339("01-02 12:00")).await;
    assert_eq!(context.list_run_times(), ["01-02 09:00"]);
}

#[tokio::test]
async fn a_schedule_does_not_wait_behind_a_queues_backlog() {
    let mut jobs = build_tick_schedule(HOURLY, json!({}));
    jobs["queues"] = build_work_queue()["queues"].take();
    let context = create_context_at("01-02 09:30", jobs).await;
    context.admin().put(INSTALLATION, json!({ "limits": { "concurrency": 2 } })).await.expect(200);
    let _gate = context.app.block_responses();
    context.as_app().enqueue_batch(vec![json!({ "queue": "work" }); 50]).await;
    context.app.wait_for_requests(2).await;

    context.jump_clock_to(&to_rfc3339("01-02 10:00")).await;
    assert_eq!(context.app.wait_for_requests(3).await[2].json["name"], "tick");
}
