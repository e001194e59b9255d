//! The database role that `docs/production.md` makes.

use serde_json::json;

use crate::harness::*;

/// Such a role has the schema on its search path, so Postgres names the schema's types without it.
#[tokio::test]
async fn a_plain_role_that_has_the_schemas_name_runs_everything() {
    let database = Database::empty().await;
    database
        .execute("CREATE ROLE onegate LOGIN; CREATE SCHEMA onegate AUTHORIZATION onegate")
        .await;
    let database = Database { url: format!("{}&user=onegate", database.url), ..database };
    assert_eq!(database.query_count("SELECT count(*) WHERE current_schema = 'onegate'").await, 1);
    let gateway = Gateway::start_dev(&database).await;
    let schedule = json!({ "name": "daily", "cron": "0 9 * * *", "timeZone": "UTC" });
    let jobs = json!({ "queues": [{ "name": "work" }], "schedules": [schedule] });
    let context = TestContext::with_deployment(
        database,
        gateway,
        json!({ "manifest": build_manifest(jobs) }),
    )
    .await;

    context.as_app().enqueue("work", json!({ "delaySeconds": 60 })).await;
    context.advance_clock(86_400).await;

    for kind in ["queue", "schedule"] {
        assert_eq!(context.admin().list_jobs(&format!("kind={kind}")).await[0]["status"], "done");
    }
    let schedules = context.admin().get(&format!("{INSTALLATION}/schedules")).await.ok();
    assert_eq!(schedules["schedules"][0]["lastStatus"], "done");
    assert!(context.admin().get("/tokens").await.ok().to_string().contains("enqueue"));
}
