//! Loads the dump of release 0.1.0, and starts the tested binary on it.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

pub const ACME: &str = "/apps/crm/env/live/portals/acme";

/// The secrets and ids that 0.1.0 returned while the dump was generated.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fixture {
    /// On the dev clock.
    dumped_at: String,
    secret_key: String,
    admin_token: String,
    pub jwt_secret: String,
    /// The signing secret of `crm` before its rotation, whose overlap has ended.
    pub expired_secret: String,
    pub service_secret: String,
    /// The body of the job `pending`, which only text storage preserves.
    pub raw_body: String,
    pub apps: BTreeMap<String, DeployedApp>,
    /// By role, and one under `revoked`.
    pub tokens: BTreeMap<String, String>,
    /// Job ids by label.
    pub jobs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeployedApp {
    manifest: Value,
    pub app_token: String,
    pub signing_secret: String,
}

pub static FIXTURE: LazyLock<Fixture> =
    LazyLock::new(|| serde_json::from_str(include_str!("v0.1.0/fixture.json")).unwrap());

/// Returns a database in the state in which 0.1.0 was killed, with the dev clock at that moment.
pub async fn load_dump() -> Database {
    let database = Database::empty().await.with_short_lease();
    database.execute(include_str!("v0.1.0/dump.sql")).await;
    let reset_clock = format!(
        "UPDATE onegate.settings
         SET clock_offset_micros = extract(epoch FROM '{}' - clock_timestamp()) * 1e6",
        FIXTURE.dumped_at
    );
    database.execute(&reset_clock).await;
    database
}

pub fn build_upgrade_command(database: &Database) -> Command {
    let mut command = build_gateway_command("dev", database);
    command.env("ONEGATE_SECRET_KEY", &FIXTURE.secret_key);
    command.env("ONEGATE_ADMIN_TOKEN", &FIXTURE.admin_token);
    command
}

/// Both environments are paused in the dump, so the gateway sends nothing until [`resume_apps`].
pub async fn start_upgraded_gateway(database: &Database) -> Gateway {
    let mut gateway = Gateway::start(&mut build_upgrade_command(database)).await;
    gateway.api.token.clone_from(&FIXTURE.admin_token);
    gateway
}

/// Waits until the attempts of the killed gateway have been recorded as interrupted.
pub async fn wait_for_rescue(admin: &Api) {
    let is_rescued = async || admin.list_jobs("status=running").await.is_empty().then_some(());
    wait_until("no job is running", is_rescued).await;
}

/// Replaces every URL of the dump with that of a new mock app, and resumes both environments.
pub async fn resume_apps(admin: &Api) -> App {
    let app = App::start();
    admin.put("/services/mail.send", json!({ "url": app.url })).await.expect(200);
    admin.put(ACME, json!({ "alertUrl": null })).await.expect(200);
    for (slug, DeployedApp { manifest, .. }) in &FIXTURE.apps {
        let route = format!("/apps/{slug}/env/live");
        let report = admin.put(&route, json!({ "url": app.url, "manifest": manifest })).await.ok();
        let no_changes = json!({ "added": [], "changed": [], "removed": [], "failedJobs": 0 });
        assert_eq!(report["changes"], no_changes);
        admin.patch(&route, json!({ "paused": false, "alertUrl": null })).await.expect(200);
    }
    app
}

/// Returns once all work that is due by `time` on the dev clock has run.
pub async fn advance_clock_to(admin: &Api, time: &str) {
    admin.post("/dev/clock", json!({ "to": time })).await.expect(200);
}
