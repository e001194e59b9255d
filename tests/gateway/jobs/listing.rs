//! Listing jobs: filters, order and cursors.

use serde_json::{Value, json};

use super::support::*;

async fn list_in_pages(api: &Api, limit: usize, filters: &str) -> Vec<Value> {
    let (mut jobs, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("/jobs?{filters}&limit={limit}&cursor={cursor}")).await.ok();
        let rows = page["jobs"].as_array().unwrap();
        jobs.extend_from_slice(rows);
        let Some(next) = page["nextCursor"].as_str() else { return jobs };
        assert_eq!(rows.len(), limit);
        cursor = next.into();
    }
}

#[tokio::test]
async fn every_filter_gives_live_jobs_soonest_first_then_ended_ones_newest_first_at_any_page_size()
{
    let schedules = json!([{ "name": "yearly", "cron": "0 0 1 7 *" }]);
    let queues = json!([{ "name": "work" }, { "name": "mail" }]);
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    gateway.api.post("/dev/clock", json!({ "to": "2100-01-01T12:00:00Z" })).await.ok();
    let manifest = build_manifest(json!({ "queues": queues, "schedules": schedules }));
    let deploy = json!({ "manifest": manifest, "portals": ["default", "acme"] });
    let context = TestContext::with_deployment(database, gateway, deploy).await;
    script_responses_from_bodies(&context.app);
    let enqueue =
        async |portal, queue, item| context.as_app().in_portal(portal).enqueue(queue, item).await;

    let a = enqueue("default", "work", json!({})).await;
    context.advance_clock(DAY).await;
    let b = enqueue("acme", "mail", json!({ "body": { "status": 400 } })).await;
    context.advance_clock(2 * DAY).await;
    let c = enqueue("acme", "work", json!({})).await;
    context.wait_until_idle().await;
    let run_now = format!("{INSTALLATION}/schedules/yearly/run");
    let d = expect_string(&context.admin().post(&run_now, json!({})).await.ok()["id"]);
    context.advance_clock(60).await;
    let e = enqueue("default", "mail", json!({ "delaySeconds": HOUR })).await;
    assert!(cancel_job(context.admin(), &e).await);
    let late = enqueue("default", "work", json!({ "delaySeconds": DAY })).await;
    let soon = enqueue("acme", "mail", json!({ "delaySeconds": HOUR, "orderKey": "k" })).await;
    let _gate = context.app.block_responses();
    let now = enqueue("acme", "work", json!({})).await;
    context.app.wait_for_requests(5).await;

    for (filters, expected) in [
        ("", vec![&now, &soon, &late, &e, &d, &c, &b, &a]),
        ("app=crm&env=live&portal=acme", vec![&now, &soon, &c, &b]),
        ("app=other", vec![]),
        ("env=other", vec![]),
        ("kind=schedule", vec![&d]),
        ("kind=queue&portal=default", vec![&late, &e, &a]),
        ("name=mail", vec![&soon, &e, &b]),
        ("status=pending", vec![&soon, &late]),
        ("status=running", vec![&now]),
        ("status=done", vec![&d, &c, &a]),
        ("status=failed", vec![&b]),
        ("status=cancelled", vec![&e]),
        ("status=skipped", vec![]),
        ("endedAfter=2100-01-02T03:00:00%2B03:00", vec![&e, &d, &c, &b]),
        ("endedBefore=4102617600000", vec![&b, &a]),
        ("endedAfter=2100-01-02T00:00:00Z&endedBefore=2100-01-03T00:00:00Z", vec![&b]),
        ("status=pending&endedAfter=0", vec![]),
    ] {
        for limit in [1, 2, 50] {
            let listed = collect_ids(&list_in_pages(context.admin(), limit, filters).await);
            assert_eq!(Vec::from_iter(&listed), expected, "{filters} in pages of {limit}");
        }
    }
}

#[tokio::test]
async fn pages_neither_repeat_nor_miss_jobs_that_share_a_time() {
    let context = TestContext::with_queue().await;
    let items = (0..120).map(|n| json!({ "queue": "work", "delaySeconds": n % 2 * HOUR }));
    let all = sort_ids(context.as_app().enqueue_batch(items).await);
    context.wait_until_idle().await;
    let same_instant =
        "UPDATE onegate.job_history SET finished_at = date_trunc('day', finished_at, 'UTC')";
    context.database.execute(same_instant).await;
    for filters in ["", "portal=default"] {
        assert_eq!(sort_ids(collect_ids(&list_in_pages(context.admin(), 7, filters).await)), all);
    }
}

#[tokio::test]
async fn a_bad_filter_is_rejected_by_name_and_an_extreme_one_causes_no_server_error() {
    let context = TestContext::with_queue().await;
    for filter in [
        "status=lost",
        "kind=cron",
        "limit=0",
        "limit=1001",
        "cursor=x",
        "endedAfter=today",
        "queue=work",
    ] {
        let response = context.admin().get(&format!("/jobs?{filter}")).await;
        assert!(matches!(response.status, 400 | 422), "{filter}: {}", response.text);
        assert!(response.text.contains(filter.split('=').next().unwrap()), "{}", response.text);
    }
    let far = format!("{}.{}", u64::MAX, uuid::Uuid::nil());
    for filter in [
        &format!("cursor=live.{far}"),
        &format!("cursor=ended.{far}"),
        "endedBefore=0001-01-01T00:00:00Z",
        "endedAfter=9999-01-01T00:00:00Z",
        "name=%00",
    ] {
        let response = context.admin().get(&format!("/jobs?{filter}")).await;
        assert!(response.status < 500, "{filter}: {}", response.text);
    }
}
