//! These tests all run in 2090, and write its times as `01-31 09:00` or `01-31 09:00:57`, in UTC.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::harness::*;

pub const HOURLY: &str = "0 * * * *";
pub const EVERY_MINUTE: &str = "* * * * *";
pub const TICK: &str = "/apps/crm/env/live/portals/default/schedules/tick";

pub fn to_rfc3339(short_time: &str) -> String {
    let seconds = if short_time.matches(':').count() == 1 { ":00" } else { "" };
    format!("2090-{}{seconds}Z", short_time.replace(' ', "T"))
}

#[track_caller]
pub fn parse_time(value: &Value) -> DateTime<Utc> {
    expect_string(value).parse().unwrap()
}

#[track_caller]
pub fn format_short_time(value: &Value) -> String {
    let full = parse_time(value).format("%Y-%m-%d %H:%M:%S%.f").to_string();
    let in_2090 = full.trim_start_matches("2090-");
    in_2090.trim_suffix(":00").into()
}

/// A `jobs` section with the one schedule `tick`, in UTC unless `fields` say otherwise.
pub fn build_tick_schedule(cron: &str, fields: Value) -> Value {
    let mut schedule = json!({ "name": "tick", "cron": cron, "timeZone": "UTC" });
    schedule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "schedules": [schedule] })
}

pub fn build_work_queue() -> Value {
    json!({ "queues": [{ "name": "work" }] })
}

pub async fn create_context_at(start: &str, jobs: Value) -> TestContext {
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    deploy_at(database, gateway, start, json!({ "manifest": build_manifest(jobs) })).await
}

pub async fn deploy_at(db: Database, gateway: Gateway, start: &str, deploy: Value) -> TestContext {
    gateway
        .api
        .post("/dev/clock", json!({ "to": to_rfc3339(start), "mode": "jump" }))
        .await
        .expect(200);
    TestContext::with_deployment(db, gateway, deploy).await
}

/// The paths of a 422's problems.
#[track_caller]
pub fn list_problem_paths(response: ApiResponse) -> Vec<String> {
    let mut paths = collect_field(&response.expect(422)["errors"], "path");
    paths.sort();
    paths
}

#[track_caller]
pub fn collect_field(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| expect_string(&row[field])).collect()
}

impl TestContext {
    /// The scheduled time of every request so far.
    pub fn list_run_times(&self) -> Vec<String> {
        self.app
            .requests()
            .iter()
            .map(|request| format_short_time(&request.json["scheduledTime"]))
            .collect()
    }

    /// The first missed time of every `skipped` record.
    pub async fn list_skipped_times(&self) -> Vec<String> {
        let skipped = self.admin().list_jobs("status=skipped").await;
        skipped.iter().map(|job| format_short_time(&job["scheduledTime"])).collect()
    }

    pub async fn get_tick(&self) -> Value {
        self.admin().get(TICK).await.expect(200)
    }

    pub async fn get_next_tick(&self) -> String {
        format_short_time(&self.get_tick().await["nextRunAt"])
    }

    pub async fn run_tick_now(&self) -> ApiResponse {
        self.admin().post(&format!("{TICK}/run"), json!({})).await
    }

    /// Jumps to `short_time` as after an outage, and waits for the catch-up runs.
    pub async fn simulate_outage_until(&self, short_time: &str) {
        self.jump_clock_to(&to_rfc3339(short_time)).await;
        self.wait_until_idle().await;
    }
}
