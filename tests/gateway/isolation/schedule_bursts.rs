//! One app's due schedules do not keep another's from firing.

use serde_json::json;

use super::helpers::*;

#[tokio::test]
async fn a_neighbours_schedule_fires_behind_more_than_a_batch_of_earlier_ones() {
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    let portals: Vec<_> = (0..1100).map(|index| format!("portal-{index}")).collect();
    let manifest =
        build_manifest(json!({ "schedules": [{ "name": "burst", "cron": "0 0 1 1 *" }] }));
    let deploy = json!({ "manifest": manifest, "portals": portals });
    let context = TestContext::with_deployment(database, gateway, deploy).await;
    let jobs = json!({ "schedules": [{ "name": "later", "cron": "1 0 1 1 *" }] });
    context.admin().put(NEIGHBOUR_ENVIRONMENT, build_neighbour_deploy(jobs)).await.expect(201);

    // Locked rows stay due, which makes a burst that lasts for as long as the test needs.
    let mut connection = context.database.connect().await;
    let lock = "BEGIN; SELECT FROM onegate.schedules WHERE cron = '0 0 1 1 *' FOR UPDATE";
    sqlx::raw_sql(lock).execute(&mut connection).await.unwrap();
    context.jump_clock_to("2090-01-01T12:00:00Z").await;

    let has_fired = async || context.admin().list_jobs("app=neighbour").await.pop();
    wait_until("the neighbour's schedule has fired", has_fired).await;
    assert!(context.admin().list_jobs("app=crm").await.is_empty());
}
