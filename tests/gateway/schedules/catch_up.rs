//! What runs after an outage or a pause.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn a_time_that_falls_between_two_gateways_runs_once() {
    let mut context =
        create_context_at("01-02 09:00", build_tick_schedule("0 10 * * *", json!({}))).await;
    context.advance_clock_to(&to_rfc3339("01-02 09:59")).await;
    context.gateway.stop().await;
    let to_a_second_past = "UPDATE onegate.settings SET clock_offset_micros =
        extract(epoch FROM '2090-01-02 10:00:01Z' - clock_timestamp()) * 1000000";
    context.database.execute(to_a_second_past).await;
    context.gateway = Gateway::start_dev(&context.database).await;

    context.advance_clock(600).await;
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);
    assert!(context.list_skipped_times().await.is_empty());
}

#[tokio::test]
async fn two_weeks_of_missed_minutes_leave_one_run_and_one_skipped_record() {
    for (policy, run, first_skipped) in
        [("skip", "01-16 09:00", "01-02 09:01"), ("once", "01-02 09:01", "01-02 09:02")]
    {
        let jobs = build_tick_schedule(EVERY_MINUTE, json!({ "catchUp": policy }));
        let context = create_context_at("01-02 09:00", jobs).await;
        context.simulate_outage_until("01-16 09:00:01").await;
        assert_eq!(context.list_run_times(), [run]);
        assert_eq!(context.list_skipped_times().await, [first_skipped]);
        assert_eq!(context.get_next_tick().await, "01-16 09:01");
    }
}

#[tokio::test]
async fn skip_runs_todays_time_a_minute_late_but_not_six_minutes_late() {
    let context =
        create_context_at("01-02 05:00", build_tick_schedule("0 6 * * *", json!({}))).await;
    context.simulate_outage_until("01-04 06:01").await;
    assert_eq!(context.list_run_times(), ["01-04 06:00"]);

    context.simulate_outage_until("01-05 06:06").await;
    assert_eq!(context.list_run_times(), ["01-04 06:00"]);
    assert_eq!(context.list_skipped_times().await, ["01-05 06:00", "01-02 06:00"]);
    assert_eq!(context.get_tick().await["lastStatus"], "skipped");
}

#[tokio::test]
async fn once_runs_a_single_missed_time_however_late_and_records_no_skip() {
    let context = create_context_at(
        "01-02 05:00",
        build_tick_schedule("0 6 * * *", json!({ "catchUp": "once" })),
    )
    .await;
    context.simulate_outage_until("01-02 23:00").await;
    assert_eq!(context.list_run_times(), ["01-02 06:00"]);
    assert!(context.list_skipped_times().await.is_empty());
}

#[tokio::test]
async fn a_pause_and_a_deactivation_count_as_outages() {
    for (policy, runs) in [("once", &["01-02 10:00"][..]), ("skip", &[])] {
        let context = create_context_at(
            "01-02 09:30",
            build_tick_schedule(HOURLY, json!({ "catchUp": policy })),
        )
        .await;
        context.admin().patch(ENVIRONMENT, json!({ "paused": true })).await.expect(200);
        context.advance_clock_to(&to_rfc3339("01-02 11:30")).await;
        context.admin().put(INSTALLATION, json!({ "active": false })).await.expect(200);
        context.admin().patch(ENVIRONMENT, json!({ "paused": false })).await.expect(200);
        context.advance_clock_to(&to_rfc3339("01-02 13:30")).await;
        context.run_tick_now().await.expect(403);
        assert!(context.list_run_times().is_empty());

        context.admin().put(INSTALLATION, json!({ "active": true })).await.expect(200);
        context.wait_until_idle().await;
        assert_eq!(context.list_run_times(), runs);
        assert_eq!(context.list_skipped_times().await.len(), 1);
        assert_eq!(context.get_next_tick().await, "01-02 14:00");
    }
}

#[tokio::test]
async fn deploying_again_or_removing_and_adding_within_the_due_minute_gives_one_run() {
    let jobs = build_tick_schedule(HOURLY, json!({ "catchUp": "once" }));
    let context = create_context_at("01-02 09:30", jobs.clone()).await;
    context.advance_clock_to(&to_rfc3339("01-02 10:00")).await;
    for next in [&jobs, &json!({}), &jobs] {
        context.redeploy(next.clone()).await.expect(200);
        context.wait_until_idle().await;
    }
    assert_eq!(context.list_run_times(), ["01-02 10:00"]);

    // Removed for three due times, and restored within the minute of the last.
    context.redeploy(json!({})).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 13:00:01")).await;
    context.redeploy(jobs).await.expect(200);
    context.wait_until_idle().await;
    assert_eq!(context.list_run_times(), ["01-02 10:00", "01-02 13:00"]);
    assert!(context.list_skipped_times().await.is_empty());
}
