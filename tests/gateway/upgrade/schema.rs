//! The migration itself: when it runs, what it rewrites, and the schema that it leaves.

use std::collections::BTreeSet;

use super::fixture::*;
use crate::harness::*;

/// Returns one line for each object of the schema `onegate`. Partitions of all days share lines.
async fn describe_schema(database: &Database) -> BTreeSet<String> {
    database.query_strings(include_str!("describe_schema.sql")).await.into_iter().collect()
}

#[track_caller]
fn assert_same_schema(actual: &BTreeSet<String>, expected: &BTreeSet<String>) {
    let missing: Vec<_> = expected.difference(actual).collect();
    let unexpected: Vec<_> = actual.difference(expected).collect();
    assert!(actual == expected, "missing: {missing:#?}\nunexpected: {unexpected:#?}");
}

#[tokio::test]
async fn the_upgraded_schema_equals_a_fresh_one() {
    let (upgraded, fresh) = (load_dump().await, Database::new().await);
    fresh.execute("SELECT onegate.ensure_partition(now())").await;
    let expected = describe_schema(&fresh).await;
    assert_ne!(describe_schema(&upgraded).await, expected);
    start_upgraded_gateway(&upgraded).await.stop().await;
    assert_same_schema(&describe_schema(&upgraded).await, &expected);
}

#[tokio::test]
async fn the_upgrade_rewrites_no_history_and_builds_no_index_on_it() {
    let database = load_dump().await;
    let partitions = "SELECT oid FROM pg_class WHERE relname IN ('job_history_20900301', 'job_history_20900302')";
    let files = format!(
        "SELECT concat_ws(' ', oid, relfilenode) FROM pg_class
         WHERE oid IN ({partitions} UNION SELECT indexrelid FROM pg_index WHERE indrelid IN ({partitions}))
         ORDER BY oid"
    );
    // An UPDATE keeps the file, but changes a row's ctid and xmin.
    let row_versions = "SELECT concat_ws(' ', id, ctid, xmin) FROM onegate.job_history";
    let files_before = database.query_strings(&files).await;
    let rows_before = database.query_strings(row_versions).await;
    assert_eq!((files_before.len(), rows_before.len()), (2 + 2 * 3, 14));

    start_upgraded_gateway(&database).await.stop().await;
    assert_eq!(database.query_strings(&files).await, files_before);
    let rows_after = database.query_strings(row_versions).await;
    assert!(rows_before.iter().all(|row| rows_after.contains(row)), "{rows_after:#?}");
}

#[tokio::test]
async fn the_upgrade_fails_and_changes_nothing_while_an_old_gateway_holds_a_lease() {
    let database = load_dump().await;
    database.execute("UPDATE onegate.nodes SET lease_until = now() + interval '1 hour'").await;
    let (schema, tables) = (describe_schema(&database).await, database.dump_tables().await);

    let error = expect_startup_error(&mut build_upgrade_command(&database)).await;
    assert!(error.contains("still holds a lease") && error.contains("killed gateway"), "{error}");
    assert_same_schema(&describe_schema(&database).await, &schema);
    assert_eq!(database.dump_tables().await, tables);

    database.execute("UPDATE onegate.nodes SET lease_until = now()").await;
    let gateway = start_upgraded_gateway(&database).await;
    assert_eq!(gateway.api.get_job(&FIXTURE.jobs["pending"]).await["status"], "pending");
}
