//! Database metrics, and `/metrics` during a database outage.

use serde_json::json;
use sqlx::Executor;

use super::scrape::{Scrape, request_metrics};
use crate::harness::*;

const OLDEST: &str = "database_oldest_transaction_seconds";

#[tokio::test]
async fn a_scrape_shows_the_age_of_a_transaction_that_has_locked_the_job_tables() {
    let context = TestContext::with_queue().await;
    context.as_app().enqueue("work", json!({})).await;
    context.wait_until_idle().await;
    let mut other = context.database.connect().await;
    let lock = "BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK onegate.job_history, onegate.jobs; SELECT pg_sleep(1)";
    other.execute(lock).await.unwrap();

    let scrape = Scrape::fetch_until(context.admin(), OLDEST, |_| true).await;
    assert!(scrape.sum(OLDEST) >= Some(1.0), "{}", scrape.0);
    scrape
        .assert_values(&[("database_up", 1), ("database_statement_seconds_count task=enqueue", 1)]);
}

#[tokio::test]
async fn another_roles_snapshot_is_seen_without_the_right_to_read_its_activity() {
    let database = Database::empty().await;
    let role = format!("plain_{}", database.name);
    database
        .execute(&format!(
            "CREATE ROLE {role} LOGIN; GRANT CREATE ON DATABASE {} TO {role}",
            database.name
        ))
        .await;
    let as_role = Database { url: format!("{}&user={role}", database.url), ..database.clone() };
    assert_eq!(
        as_role.query_count("SELECT count(*) FROM pg_user WHERE usename = user AND usesuper").await,
        0
    );
    let gateway = Gateway::start_serve(&as_role).await;

    let mut other = database.connect().await;
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    Scrape::fetch_until(&gateway.api, OLDEST, |age| age > 2.0).await;
    other.execute("COMMIT").await.unwrap();
    Scrape::fetch_until(&gateway.api, OLDEST, |age| age < 2.0).await;
}

#[tokio::test]
async fn without_the_database_a_known_token_gets_the_metrics_that_name_no_tenant() {
    let context = TestContext::with_queue().await;
    let reader = context.admin().create_token("read", json!({})).await;
    assert!(Scrape::fetch(&reader).await.0.contains("crm"));

    let (name, other_database) = (&context.database.name, Database::empty().await);
    other_database.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    other_database
        .execute(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        ))
        .await;
    Scrape::fetch_until(&reader, "database_up", |up| up == 0.0).await;
    let scrape =
        Scrape::fetch_until(&reader, "database_errors_total task=poll", |errors| errors > 1.0)
            .await;
    scrape.assert_values(&[("ready", 0)]);
    assert!(!scrape.0.contains("crm"), "{}", scrape.0);
    assert_eq!(request_metrics(&reader.with_token("wrong")).await.status, 401);
    assert_eq!(request_metrics(&context.as_app()).await.status, 403);

    other_database.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    assert!(Scrape::fetch_until(&reader, "database_up", |up| up == 1.0).await.0.contains("crm"));
}
