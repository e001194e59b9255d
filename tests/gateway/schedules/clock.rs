//! The dev clock.

use std::ops::Range;

use chrono::{DateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Europe::Berlin;
use futures_util::future::join_all;
use serde_json::json;

use super::support::*;
use crate::harness::*;

/// Deploys at the start of `steps`, advances five days for each, and restarts after every tenth.
/// Step 0 starts on January 1. Returns the requests that the app received.
async fn run_five_day_steps(steps: Range<i64>) -> Vec<ReceivedRequest> {
    let schedules = json!([
        { "name": "hourly", "cron": HOURLY, "timeZone": "Europe/Berlin" },
        { "name": "daily", "cron": "0 9 * * *", "timeZone": "Europe/Berlin" },
    ]);
    let get_start =
        |step: i64| parse_time(&json!(to_rfc3339("01-01 00:30"))) + TimeDelta::days(5 * step);
    let start = format_short_time(&json!(get_start(steps.start).to_rfc3339()));
    let mut context = create_context_at(&start, json!({ "schedules": schedules })).await;
    for step in steps {
        context.advance_clock_to(&get_start(step + 1).to_rfc3339()).await;
        if step % 10 == 9 {
            context.restart().await;
        }
    }
    context.app.requests()
}

#[tokio::test]
async fn a_year_of_hourly_and_daily_schedules_with_restarts_sees_each_due_time_once() {
    // Each of the 9,000 runs takes several round trips, so the quarters run concurrently.
    let quarters = [0..18, 18..36, 36..54, 54..73].map(run_five_day_steps);
    let requests = join_all(quarters).await.concat();

    let times_of = |name: &str| -> Vec<DateTime<Utc>> {
        let requests = requests.iter().filter(|sent| sent.json["name"] == name);
        requests.map(|request| parse_time(&request.json["scheduledTime"])).collect()
    };
    let new_year = parse_time(&json!(to_rfc3339("01-01 00:00")));
    let hours: Vec<_> = (1..=365 * 24).map(|hour| new_year + TimeDelta::hours(hour)).collect();
    let days = new_year.date_naive().iter_days().take(365);
    let at_nine = days.map(|day| Berlin.from_local_datetime(&day.and_hms_opt(9, 0, 0).unwrap()));
    let mornings: Vec<_> = at_nine.map(|local| local.unwrap().to_utc()).collect();
    for (name, expected) in [("hourly", hours), ("daily", mornings)] {
        let seen = times_of(name);
        assert_eq!(seen.iter().zip(&expected).find(|(seen, due)| seen != due), None, "{name}");
        assert_eq!(seen.len(), expected.len(), "{name}");
    }
}

#[tokio::test]
async fn run_mode_takes_schedules_delays_and_retries_in_order() {
    let mut jobs = build_tick_schedule(HOURLY, json!({}));
    jobs["queues"] = json!([{ "name": "work", "retryDelaySeconds": 3000, "maxRetries": 1 }]);
    let context = create_context_at("01-02 09:30", jobs).await;
    context.app.respond_with(|sent| {
        build_response(if sent.json["name"] == "work" { 500 } else { 200 }, &[], "")
    });
    context.as_app().enqueue("work", json!({ "runAt": to_rfc3339("01-02 10:30") })).await;

    let moved = context.admin().post("/dev/clock", json!({ "advanceSeconds": 3 * 3600 })).await;
    assert!(format_short_time(&moved.expect(200)["now"]).starts_with("01-02 12:3"));
    let expected =
        ["10:00", "10:30", "11:00", "10:30", "12:00"].map(|time| format!("01-02 {time}"));
    assert_eq!(context.list_run_times(), expected);
}

#[tokio::test]
async fn the_clock_rejects_past_times_and_invalid_input() {
    let context = create_context_at("01-02 09:30", json!({})).await;
    for (input, path) in [
        (json!({ "to": to_rfc3339("01-02 09:00") }), "to"),
        (json!({ "to": "9000-01-01T00:00:00Z" }), "to"),
        (json!({ "advanceSeconds": -1 }), "advanceSeconds"),
        (json!({ "advanceSeconds": 1e18 }), "advanceSeconds"),
        (json!({ "advanceSeconds": 1, "mode": "fly" }), "mode"),
        (json!({ "to": "tomorrow" }), "to"),
        (json!({ "to": to_rfc3339("01-03 09:00"), "advanceSeconds": 1 }), ""),
        (json!({}), ""),
    ] {
        assert_eq!(list_problem_paths(context.admin().post("/dev/clock", input).await), [path]);
    }
    context.as_app().post("/dev/clock", json!({ "advanceSeconds": 3600 })).await.expect(403);
    let now = context.admin().get("/dev/clock").await.expect(200);
    assert!(format_short_time(&now["now"]).starts_with("01-02 09:3"));
}

#[tokio::test]
async fn serve_has_no_clock_route() {
    let gateway = Gateway::start_serve(&Database::new().await).await;
    gateway.api.post("/dev/clock", json!({ "advanceSeconds": 1 })).await.expect(404);
    gateway.api.get("/dev/clock").await.expect(404);
}
