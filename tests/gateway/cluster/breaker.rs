//! The circuit breaker.

use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::support::*;
use crate::harness::*;

async fn get_queue(context: &TestContext) -> Value {
    context.admin().get(&format!("{INSTALLATION}/queues")).await.ok()["queues"][0].clone()
}

#[tokio::test]
async fn ten_minutes_of_401_open_the_circuit_raise_one_alert_and_cost_a_job_every_5_seconds() {
    let mut context = TestContext::new(build_work_queue(json!({ "concurrency": 1 }))).await;
    let alerts = App::start();
    let set = context.admin().patch(ENVIRONMENT, json!({ "alertUrl": alerts.url })).await.ok();
    context.app.respond_with_status(401);
    let started_at = parse_time(&context.admin().get("/dev/clock").await.ok()["now"]);
    context.as_app().enqueue_batch(build_numbered_jobs("work", 300)).await;
    let alert = &alerts.wait_for_requests(1).await[0];
    Webhook::new(&expect_string(&set["alertSecret"]))
        .unwrap()
        .verify(&alert.bytes, &alert.headers)
        .unwrap();
    assert_eq!((&alert.json["type"], &alert.json["name"]), (&json!("queue.held"), &json!("work")));
    let unsent = "SELECT count(*) FROM onegate.alerts";
    wait_until("the alert is delivered", async || {
        (context.database.query_count(unsent).await == 0).then_some(())
    })
    .await;

    // The circuit stays open across a restart.
    context.restart().await;
    context.advance_clock(600).await;
    let seconds = parse_time(&context.admin().get("/dev/clock").await.ok()["now"])
        .since(started_at)
        .as_secs();
    let failed = context.admin().list_jobs("status=failed").await.len() as u64;
    assert!((20 + 60..=20 + 2 + seconds / 5).contains(&failed), "{failed} in {seconds} seconds");
    assert_eq!(get_queue(&context).await["held"], true);

    context.app.respond_with_status(200);
    context.advance_clock(6).await;
    assert_eq!(get_queue(&context).await["pending"], 0);
    wait_until("the circuit closes", async || {
        (get_queue(&context).await["held"] == false).then_some(())
    })
    .await;
    let replayed = context.admin().post("/jobs/replay", json!({ "name": "work" })).await.ok();
    assert!(replayed["count"].as_u64().unwrap() >= failed);
    context.wait_until_idle().await;
    assert_eq!(context.admin().list_jobs("status=done").await.len(), 300);
    assert_eq!((alerts.requests().len(), context.database.query_count(unsent).await), (1, 0));
}

#[tokio::test]
async fn a_handlers_own_errors_and_a_queue_without_a_breaker_never_open_the_circuit() {
    let queues = json!([{ "name": "work" }, { "name": "bare", "circuitBreaker": false }]);
    let context = TestContext::new(json!({ "queues": queues })).await;
    set_concurrency(context.admin(), "default", 2).await;
    context.app.respond_with(|request| match request.json["name"] == "work" {
        true => build_response(404, &[("x-one-error", "no-such-user")], ""),
        false => build_response(404, &[], ""),
    });
    context
        .as_app()
        .enqueue_batch(build_numbered_jobs("work", 50).chain(build_numbered_jobs("bare", 50)))
        .await;
    context.wait_until_idle().await;
    assert_eq!(context.admin().list_jobs("status=failed").await.len(), 100);
}

#[tokio::test]
async fn each_other_deployment_error_opens_the_circuit() {
    let names = ["on-502", "on-504", "on-403", "on-405", "unreachable"];
    let queues = names.map(|name| json!({ "name": name, "concurrency": 1, "maxRetries": 0 }));
    let context = TestContext::new(json!({ "queues": queues })).await;
    context.app.respond_with(|request| {
        build_response(expect_string(&request.json["name"])[3..].parse().unwrap(), &[], "")
    });
    // Bound, so that it is nobody else's port, and not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();

    for name in names {
        if name == "unreachable" {
            let url = format!("http://{}", closed.local_addr().unwrap());
            let deploy =
                json!({ "url": url, "manifest": build_manifest(json!({ "queues": queues })) });
            context.admin().put(ENVIRONMENT, deploy).await.ok();
        }
        context.as_app().enqueue_batch(build_numbered_jobs(name, 60)).await;
        let route = format!("{INSTALLATION}/queues/{name}");
        let get_open_queue = async || {
            Some(context.admin().get(&route).await.ok()).filter(|queue| queue["held"] == true)
        };
        wait_until(&format!("the circuit of {name} is open"), get_open_queue).await;
        context.wait_until_idle().await;
        let failed = context.admin().list_jobs(&format!("name={name}&status=failed")).await.len();
        assert!((20..40).contains(&failed), "{failed} of {name}");
    }
}
