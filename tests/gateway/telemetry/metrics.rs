//! Job and edge metrics, and who may scrape them.

use std::collections::BTreeSet;

use serde_json::json;

use super::scrape::{Scrape, request_metrics};
use crate::harness::*;

#[tokio::test]
async fn only_an_admin_token_without_a_scope_may_scrape() {
    let context =
        super::create_context_with_env(&[("ONEGATE_APP_API_ADDR", "127.0.0.1:0")], "serve").await;
    let admin = context.admin();
    for (role, scope, status) in [
        ("read", json!({}), 200),
        ("read", json!({ "app": "crm" }), 403),
        ("write", json!({ "portal": "default" }), 403),
    ] {
        assert_eq!(request_metrics(&admin.create_token(role, scope).await).await.status, status);
    }
    assert_eq!(request_metrics(&context.as_app()).await.status, 403);
    assert_eq!(request_metrics(&admin.with_token("wrong")).await.status, 401);
    for other_listener in
        [context.gateway.find_output_line("apps "), context.gateway.edge_url.clone()]
    {
        assert_eq!(request_metrics(&Api::new(&other_listener, ADMIN_TOKEN)).await.status, 404);
    }
}

#[tokio::test]
async fn enqueues_and_outcomes_are_counted_from_zero() {
    let context =
        TestContext::new(json!({ "queues": [{ "name": "work", "maxRetries": 1 }] })).await;
    Scrape::fetch(context.admin()).await.assert_values(&[("jobs_failed_total name=work", 0)]);

    context.app.respond_with(|request| {
        build_response(request.json["body"].as_u64().unwrap() as u16, &[], "")
    });
    for status in [200, 200, 201, 422, 500] {
        let job = json!({ "body": status, "idempotencyKey": format!("key-{status}") });
        context.as_app().post("/queues/work/jobs", job).await.ok();
    }
    context.advance_clock(3600).await;

    Scrape::fetch(context.admin()).await.assert_values(&[
        ("jobs_enqueued_total app=crm env=live kind=queue name=work", 4),
        ("attempts_total name=work outcome=done", 2),
        ("attempts_total name=work outcome=rejected", 1),
        ("attempts_total name=work outcome=error", 2),
        ("attempts_total", 5),
        ("jobs_failed_total name=work", 2),
        ("attempt_duration_seconds_count kind=queue", 5),
        // A retry is late from its own time on, not from the job's.
        ("attempt_lateness_seconds_bucket kind=queue le=30", 5),
        ("shards_owned", 256),
    ]);
}

#[tokio::test]
async fn a_run_that_is_caught_up_is_late_from_its_scheduled_time() {
    let context = TestContext::with_queue().await;
    context.jump_clock_to("2090-01-01T08:00:00Z").await;
    let daily =
        json!({ "name": "daily", "cron": "0 9 * * *", "catchUp": "once", "timeZone": "UTC" });
    context.redeploy(json!({ "schedules": [daily] })).await.ok();
    context.jump_clock_to("2090-01-01T11:00:00Z").await;
    context.wait_until_idle().await;

    let scrape = Scrape::fetch(context.admin()).await;
    scrape.assert_values(&[("attempt_lateness_seconds_count kind=schedule", 1)]);
    let late = scrape.sum("attempt_lateness_seconds_sum kind=schedule").unwrap();
    assert!((7200.0..7300.0).contains(&late), "{late}");
}

#[tokio::test]
async fn the_backlog_has_a_size_and_an_age_unless_it_is_paused() {
    let queue = json!({ "name": "work", "concurrency": 1, "delivery": "at-most-once" });
    let context = TestContext::new(json!({ "queues": [queue] })).await;
    let (admin, _gate) = (context.admin(), context.app.block_responses());
    let jobs = [0, 0, 86400].map(|delay| json!({ "queue": "work", "delaySeconds": delay }));
    context.as_app().enqueue_batch(jobs).await;
    context.app.wait_for_requests(1).await;

    let scrape =
        Scrape::fetch_until(admin, "oldest_due_job_seconds name=work", |age| age > 0.5).await;
    scrape.assert_values(&[("jobs_pending name=work", 2), ("jobs_running name=work", 1)]);

    admin.patch(&format!("{INSTALLATION}/queues/work"), json!({ "paused": true })).await.ok();
    Scrape::fetch(admin).await.assert_values(&[("oldest_due_job_seconds", 0), ("jobs_pending", 2)]);
}

#[tokio::test]
async fn a_queue_with_an_open_circuit_is_reported() {
    let context = TestContext::with_queue().await;
    context.app.respond_with_status(401);
    context.as_app().enqueue_batch(vec![json!({ "queue": "work" }); 100]).await;
    Scrape::fetch_until(context.admin(), "queues_held name=work", |count| count == 1.0).await;
}

#[tokio::test]
async fn the_edge_distinguishes_its_own_responses_from_the_apps() {
    let context = TestContext::with_queue().await;
    context.admin().put(INSTALLATION, json!({ "hosts": ["crm.test"] })).await.ok();
    for (host, status) in [("crm.test", 200), ("crm.test", 503), ("crm.test", 999), ("x.test", 200)]
    {
        context.app.respond_with_status(status);
        build_http_client()
            .get(&context.gateway.edge_url)
            .header("host", host)
            .send()
            .await
            .unwrap();
    }
    Scrape::fetch(context.admin()).await.assert_values(&[
        ("edge_requests_total answered_by=app status=2xx", 1),
        ("edge_requests_total answered_by=app status=5xx", 2),
        ("edge_requests_total answered_by=gateway status=4xx", 1),
        ("edge_answer_seconds_count", 4),
    ]);
}

#[tokio::test]
async fn job_types_beyond_the_bound_share_one_series() {
    let context = super::create_context_with_env(&[("ONEGATE_MAX_QUEUES", "600")], "serve").await;
    let names: Vec<_> = (0..520).map(|n| format!("queue-{n}")).collect();
    let queues: Vec<_> = names.iter().map(|name| json!({ "name": name })).collect();
    context.redeploy(json!({ "queues": queues })).await.ok();
    let later = names.iter().map(|name| json!({ "queue": name, "delaySeconds": 3600 }));
    context.as_app().enqueue_batch(later).await;

    let scrape =
        Scrape::fetch_until(context.admin(), "jobs_pending", |pending| pending == 520.0).await;
    scrape.assert_values(&[
        ("jobs_enqueued_total name=_other", 20),
        ("jobs_pending name=_other", 20),
    ]);
    assert_eq!(scrape.list_values("jobs_enqueued_total").len(), 501);
}

fn find_metric_names(file: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter_map(|word| word.strip_prefix("onegate_")).map(Into::into).collect()
}

#[tokio::test]
async fn the_rules_and_the_dashboard_name_real_metrics_and_the_manual_lists_them_all() {
    let context = TestContext::with_queue().await;
    let scrape = Scrape::fetch_until(context.admin(), "survey_age_seconds", |_| true).await;
    for file in ["alerts.yaml", "alerts.test.yaml", "grafana-dashboard.json"] {
        let named = find_metric_names(&format!("deploy/monitoring/{file}"));
        assert!(named.len() > 10, "{file}");
        for metric in named {
            assert!(scrape.sum(&metric).is_some(), "{file} names {metric}");
        }
    }
    let types = scrape.0.lines().filter_map(|line| line.strip_prefix("# TYPE onegate_"));
    let served = types.map(|line| line.split(' ').next().unwrap().into()).collect();
    assert_eq!(find_metric_names("docs/monitoring.md"), served);
}
