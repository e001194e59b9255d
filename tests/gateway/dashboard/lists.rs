//! Paging, searching and filtering.

use std::collections::BTreeSet;

use serde_json::json;

use super::support::*;
use crate::harness::*;

/// The first link of each row, on every page of a list.
async fn list_rows(browser: &Browser, first_page: &str) -> Vec<String> {
    let (mut rows, mut next) = (Vec::new(), Some(first_page.to_owned()));
    while let Some(page) = next {
        let html = browser.read(&page).await;
        let links = extract_between(&html, r#"<a class="name" href=""#, "\"");
        assert!(links.len() <= 25);
        rows.extend(links.into_iter().map(String::from));
        next = find_link(&html, r#"rel="next""#);
    }
    rows
}

#[tokio::test]
async fn paging_shows_each_row_once_and_keeps_the_filters() {
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    let jobs = json!({
        "queues": [{ "name": "work" }, { "name": "work-more" }],
        "schedules": [{ "name": "digest", "cron": "0 9 29 2 *" }],
    });
    let portals: Vec<_> = (0..30).map(|n| format!("shop-{n}")).collect();
    let context = TestContext::with_deployment(
        database,
        gateway,
        json!({ "manifest": build_manifest(jobs), "portals": portals }),
    )
    .await;
    let items = (0..60).map(|n| json!({ "queue": "work", "delaySeconds": n % 2 * 3600 }));
    let ids = context.as_app().in_portal("shop-7").enqueue_batch(items).await;
    context.wait_until_idle().await;

    let browser = Browser::sign_in(context.admin()).await;
    for (page, count) in [
        ("/queues", 60),
        ("/queues?search=MORE", 30),
        ("/queues?search=shop-2", 22),
        ("/queues?app=shop", 0),
        ("/schedules", 30),
        ("/schedules?portal=shop-2", 1),
        ("/installations", 30),
        ("/portals?search=shop-1", 11),
        ("/apps?search=crm", 1),
        ("/apps?search=shop", 0),
        ("/jobs", 60),
        ("/jobs?status=done&name=work&kind=&endedAfter=2020-01-01T00:00", 30),
        ("/jobs?endedBefore=2020-01-01T00:00:30", 0),
    ] {
        let rows = list_rows(&browser, page).await;
        assert_eq!((rows.len(), BTreeSet::from_iter(&rows).len()), (count, count), "{page}");
    }
    let by_id = browser.get(&format!("/jobs?name={}", ids[0])).await;
    assert_eq!(get_header(&by_id, "location"), format!("/dashboard/jobs/{}", ids[0]));
}

#[tokio::test]
async fn open_circuits_and_failing_schedules_are_listed_first() {
    let context = TestContext::new(json!({
        "queues": [{ "name": "work" }, { "name": "idle" }],
        "schedules": [{ "name": "tick", "cron": "* * * * *", "maxRetries": 0 }, { "name": "leap", "cron": "0 0 29 2 *" }],
    }))
    .await;
    let browser = Browser::sign_in(context.admin()).await;
    context.advance_clock(900).await;
    assert!(browser.read("").await.contains("No queue is held"));

    context.app.respond_with_status(503);
    context.advance_clock(120).await;
    context.as_app().enqueue_batch((0..30).map(|_| json!({ "queue": "work" }))).await;
    let overview = browser.wait_for_text("", "do not reach their handler").await;
    let attention = extract_between(&overview, "Needs attention", "</section>")[0];
    assert!(attention.contains(">work</a>") && attention.contains("failed in a row"));
    assert!(!attention.contains("idle") && !attention.contains("leap"));
    let runs = extract_between(
        extract_between(attention, "\"run-history\"", "</span>")[0],
        "<a class=\"",
        "\"",
    );
    assert_eq!((runs.len(), runs[0], runs[11]), (12, "done", "failed"));

    browser.submit("/schedules/crm/live/default/leap/enabled", &[("enabled", "false")]).await;
    browser.submit("/queues/crm/live/default/idle/paused", &[("paused", "true")]).await;
    for (page, name) in [
        ("/queues?state=held", "work"),
        ("/queues?state=busy", "work"),
        ("/queues?state=paused", "idle"),
        ("/schedules?state=failing", "tick"),
        ("/schedules?state=disabled", "leap"),
    ] {
        let rows = list_rows(&browser, page).await;
        assert!(rows.len() == 1 && rows[0].ends_with(name), "{page}: {rows:?}");
    }
}
