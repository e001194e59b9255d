//! The counts behind the overview's charts.

use serde_json::json;

use super::support::*;
use crate::harness::*;

/// Jobs done and jobs failed.
async fn read_totals(browser: &Browser, query: &str) -> [u32; 2] {
    let html = browser.read(query).await;
    let figures = extract_between(&html, "<p><strong>", "<");
    [figures[0], figures[1]].map(|figure| figure.parse().unwrap())
}

#[tokio::test]
async fn charts_add_up_every_gateways_attempts_within_the_scope() {
    let Fixture { mut context, admin, .. } = Fixture::new().await;
    let mut second = Gateway::start_serve(&context.database).await;
    let shop = json!({ "url": context.app.url, "manifest": { "jobs": { "queues": [{ "name": "work" }] } } });
    let shop = context.admin().with_token(&expect_string(
        &context.admin().put("/apps/shop/env/live", shop).await.ok()["appToken"],
    ));
    let shared = "SELECT count(*) FROM onegate.nodes WHERE cardinality(shards) = 128";
    wait_until("both have shards", async || {
        (context.database.query_count(shared).await == 2).then_some(())
    })
    .await;
    context.app.respond_with_status(200);
    for (app, count) in [
        (context.as_app().in_portal("default"), 2),
        (context.as_app().in_portal("other"), 3),
        (shop, 4),
    ] {
        app.enqueue_batch((0..count).map(|_| json!({ "queue": "work" }))).await;
    }
    context.wait_until_idle().await;
    // Shutdown flushes the buffered counts.
    second.stop().await;
    context.restart().await;

    let mut admin = admin;
    admin.url = context.admin().url.clone();
    for (query, expected) in [
        ("", [9, 1]),
        ("?period=day", [9, 1]),
        ("?period=week&app=crm", [5, 1]),
        ("?portal=default", [6, 1]),
        ("?app=crm&env=live&portal=default", [2, 1]),
        ("?app=none", [0, 0]),
    ] {
        assert_eq!(read_totals(&admin, query).await, expected, "{query}");
    }
    for (scope, expected) in
        [(json!({ "portal": "other" }), [3, 0]), (json!({ "app": "shop" }), [4, 0])]
    {
        let browser = Browser::sign_in(&context.admin().create_token("read", scope).await).await;
        assert_eq!(read_totals(&browser, "").await, expected);
    }
}

#[tokio::test]
async fn a_bar_links_to_its_jobs_and_old_counts_are_removed() {
    let Fixture { context, admin, failed, pending } = &Fixture::new().await;
    context.admin().post(&format!("/jobs/{pending}/cancel"), json!({})).await.ok();
    let overview = admin.wait_for_text("", "1 failed · 0 retried").await;
    assert!(admin.read(&find_link(&overview, "<h2>Failures").unwrap()).await.contains(failed));

    let rows = "SELECT count(*) FROM onegate.attempt_stats";
    context.advance_clock(2 * 3600).await;
    wait_until("only hours are left", async || {
        (context.database.query_count(rows).await == 3).then_some(())
    })
    .await;
    assert_eq!(
        [read_totals(admin, "").await, read_totals(admin, "?period=day").await],
        [[0, 0], [0, 1]]
    );
    context.advance_clock(8 * 86_400).await;
    wait_until("none is left", async || {
        (context.database.query_count(rows).await == 0).then_some(())
    })
    .await;
}
