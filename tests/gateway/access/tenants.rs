//! Privilege escalation by tenants, and token revocation.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn an_apps_own_tokens_cannot_claim_a_host_approve_a_service_or_move_the_app() {
    let context = TestContext::with_queue().await;
    let approval = json!({ "approvedServices": [{ "name": "mail" }] });
    let deploy =
        |field: &str, value| json!({ "manifest": build_manifest(json!({})), field: value });
    let attempts = [
        (INSTALLATION, json!({ "hosts": ["bank.example"] })),
        (INSTALLATION, json!({ "limits": { "concurrency": 9999 } })),
        (INSTALLATION, approval.clone()),
        (INSTALLATION, json!({ "addApprovals": [{ "name": "mail" }] })),
        (INSTALLATION, json!({ "removeApprovals": ["mail"] })),
        ("/apps/crm/env/live/portals/acme", json!({})),
        (ENVIRONMENT, deploy("url", json!(App::start().url))),
        (ENVIRONMENT, deploy("portals", json!(["acme"]))),
    ];
    let deployer = context.admin().create_token("write", json!({ "app": "crm" })).await;
    let unscoped = context.admin().create_token("write", json!({})).await;
    let before = context.admin().get("/installations").await.expect(200);
    for caller in [&context.as_app(), &deployer, &unscoped] {
        for (route, body) in &attempts {
            assert_problem(caller.put(route, body.clone()).await, 403, "forbidden");
        }
    }
    let both =
        context.admin().create_token("write", json!({ "app": "crm", "portal": "default" })).await;
    assert_problem(both.put(INSTALLATION, approval.clone()).await, 403, "approves services");
    assert_eq!(context.admin().get("/installations").await.expect(200), before);

    let customer = context.admin().create_token("write", json!({ "portal": "default" })).await;
    customer.put(INSTALLATION, approval).await.expect(200);
    let host = json!({ "install": [{ "app": "crm", "hosts": ["bank.example"] }] });
    assert_problem(customer.put("/portals/default", host).await, 403, "hosts");
    assert_problem(
        customer.put("/portals/default", json!({ "identity": null })).await,
        403,
        "identity",
    );
}

#[tokio::test]
async fn a_portals_token_cannot_learn_which_apps_exist_elsewhere() {
    let context = TestContext::with_queue().await;
    let outsider = context.admin().create_token("write", json!({ "portal": "acme" })).await;
    let existing = outsider.put("/apps/crm/env/live/portals/acme", json!({})).await;
    let missing = outsider.put("/apps/none/env/live/portals/acme", json!({})).await;
    assert_eq!((existing.status, existing.json), (403, missing.json));
}

#[tokio::test]
async fn a_host_belongs_to_one_installation() {
    let context = create_published_context().await;
    let same = json!({ "hosts": ["CRM.example.:443"] });
    assert_problem(context.admin().put("/apps/crm/env/live/portals/acme", same).await, 409, HOST);
    context.admin().get("/portals/acme").await.expect(404);
}

#[tokio::test]
async fn a_new_token_works_at_once_and_a_revoked_one_is_rejected_within_a_second_on_another_gateway()
 {
    let context = TestContext::with_queue().await;
    let other = Gateway::start_dev(&context.database).await;
    let created = context.admin().post("/tokens", json!({ "name": "ci", "role": "read" })).await;
    let remote = other.api.with_token(&expect_string(&created.json["token"]));
    remote.get("/apps").await.expect(200);

    context
        .admin()
        .delete(&format!("/tokens/{}", expect_string(&created.json["id"])))
        .await
        .expect(204);
    assert_problem(
        context.admin().with_token(&remote.token).get("/apps").await,
        401,
        "ONE-OUT-E-010",
    );
    // The one-second guarantee is in real time, whatever the machine's speed.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_problem(remote.get("/apps").await, 401, "ONE-OUT-E-010");
}

#[tokio::test]
async fn a_deleted_portals_tokens_do_not_open_a_new_portal_with_its_key() {
    let context = create_published_context().await;
    let customer = context.admin().create_token("read", json!({ "portal": "default" })).await;
    let context_token = build_context_client(&context, &visit_edge(&context, HOST, "").await);
    context.admin().delete("/portals/default?cascade=true").await.expect(204);
    publish_app(context.admin(), "default", HOST).await;
    for old in [customer, context_token] {
        assert_problem(old.get("/jobs").await, 401, "ONE-OUT-E-010");
    }
}

#[tokio::test]
async fn only_an_operators_alert_url_may_be_a_non_public_address() {
    let context = TestContext::with_queue().await;
    let on_loopback = json!({ "alertUrl": App::start().url });
    let writer = context.admin().create_token("write", json!({})).await;
    for (method, route) in [("PATCH", ENVIRONMENT), ("PUT", INSTALLATION)] {
        let set = async |api: &Api| {
            api.send(method.parse().unwrap(), route, on_loopback.to_string()).await
        };
        assert_problem(set(&writer).await, 422, "alertUrl");
        assert_eq!(writer.get(route).await.expect(200)["alertUrl"], json!(null));
        assert!(set(context.admin()).await.expect(200)["alertSecret"].is_string());
    }
}
