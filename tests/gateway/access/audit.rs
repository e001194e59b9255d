//! The audit log.

use serde_json::{Value, json};

use crate::harness::*;

/// Reads every audit entry in pages of four, and returns them oldest first.
async fn list_entries(api: &Api) -> Vec<Value> {
    let (mut entries, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("/audit?limit=4&cursor={cursor}")).await.expect(200);
        entries.extend_from_slice(page["entries"].as_array().unwrap());
        let Some(next) = page["nextCursor"].as_str() else { break };
        cursor = next.into();
    }
    entries.reverse();
    entries
}

#[tokio::test]
async fn every_change_leaves_one_entry_that_names_its_actor() {
    let context = TestContext::with_queue().await;
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 9999 })).await;
    let operator = context.admin().create_token("operator", json!({})).await;
    let extra_token = operator.post("/tokens", json!({ "name": "spare", "role": "read" })).await;
    let deploy = json!({ "manifest": build_manifest(json!({ "queues": [{ "name": "work" }, { "name": "more" }] })) });
    let (job, schedule) = (format!("/jobs/{id}"), format!("{INSTALLATION}/schedules/own"));
    let changes = [
        (
            "token.revoke",
            "DELETE",
            format!("/tokens/{}", expect_string(&extra_token.json["id"])),
            json!({}),
        ),
        ("environment.deploy", "PUT", ENVIRONMENT.into(), deploy),
        ("environment.rollback", "POST", format!("{ENVIRONMENT}/rollback"), json!({})),
        ("environment.update", "PATCH", ENVIRONMENT.into(), json!({ "paused": true })),
        ("environment.rotate", "POST", format!("{ENVIRONMENT}/secret/rotate"), json!({})),
        ("queue.pause", "PATCH", format!("{INSTALLATION}/queues/work"), json!({ "paused": true })),
        ("job.cancel", "POST", format!("{job}/cancel"), json!({})),
        ("job.replay", "POST", format!("{job}/replay"), json!({})),
        ("job.cancel", "POST", format!("{job}/cancel"), json!({})),
        ("job.delete", "DELETE", job, json!({})),
        ("jobs.replay", "POST", "/jobs/replay".into(), json!({})),
        ("schedule.create", "PUT", schedule.clone(), json!({ "cron": "0 3 * * *" })),
        ("schedule.update", "PATCH", schedule.clone(), json!({ "enabled": false })),
        ("schedule.run", "POST", format!("{schedule}/run"), json!({})),
        ("schedule.delete", "DELETE", schedule, json!({})),
        ("service.put", "PUT", "/services/mail".into(), json!({ "url": context.app.url })),
        ("service.delete", "DELETE", "/services/mail".into(), json!({})),
        ("portal.create", "PUT", "/portals/acme".into(), json!({})),
        ("portal.delete", "DELETE", "/portals/acme".into(), json!({})),
        ("installation.update", "PUT", INSTALLATION.into(), json!({ "active": false })),
        ("installation.delete", "DELETE", INSTALLATION.into(), json!({})),
        ("environment.delete", "DELETE", ENVIRONMENT.into(), json!({})),
    ];
    for (_, method, route, body) in &changes {
        operator.send(method.parse().unwrap(), route, body.to_string()).await.ok();
    }
    operator.delete(ENVIRONMENT).await.expect(404);

    let mut entries = list_entries(&operator).await;
    entries.retain(|entry| entry["actor"] == "test operator");
    let actions: Vec<_> = entries.iter().map(|entry| expect_string(&entry["action"])).collect();
    assert_eq!(actions, [&["token.create"], &changes.map(|change| change.0)[..]].concat());
}

#[tokio::test]
async fn a_scoped_token_reads_only_its_own_entries() {
    let context = TestContext::with_queue().await;
    for portal in ["acme", "globex"] {
        context
            .admin()
            .put(&format!("{ENVIRONMENT}/portals/{portal}"), json!({}))
            .await
            .expect(201);
    }
    let customer = context.admin().create_token("read", json!({ "portal": "acme" })).await;
    let seen = list_entries(&customer).await;
    let seen: Vec<_> = seen.iter().map(|entry| [&entry["action"], &entry["portal"]]).collect();
    assert_eq!(seen, [["installation.create", "acme"], ["token.create", "acme"]]);
    customer.get("/audit?portal=globex").await.expect(404);
}

async fn list_actions(api: &Api) -> Vec<String> {
    list_entries(api).await.iter().map(|entry| expect_string(&entry["action"])).collect()
}

#[tokio::test]
async fn the_next_owner_of_a_portals_key_reads_nothing_of_the_last_ones() {
    let context = TestContext::with_queue().await;
    let (admin, acme) = (context.admin(), format!("{ENVIRONMENT}/portals/acme"));
    let vendor = admin.create_token("read", json!({ "app": "crm" })).await;
    admin.put(&acme, json!({ "hosts": ["old.example"] })).await.expect(201);
    admin.delete("/portals/acme?cascade=true").await.expect(204);
    admin.put(&acme, json!({})).await.expect(201);

    for scope in [json!({ "app": "crm", "portal": "acme" }), json!({ "portal": "acme" })] {
        let next_owner = admin.create_token("read", scope).await;
        assert_eq!(list_actions(&next_owner).await[..2], ["installation.create", "token.create"]);
        assert!(!next_owner.get("/audit").await.text.contains("old.example"));
    }
    for observer in [admin, &vendor] {
        assert!(observer.get("/audit?portal=acme").await.text.contains("old.example"));
    }
}

#[tokio::test]
async fn the_next_owner_of_a_slug_reads_nothing_of_the_last_ones() {
    let context = TestContext::with_queue().await;
    let (admin, staging) = (context.admin(), "/apps/crm/env/staging");
    let deploy = json!({ "url": context.app.url, "manifest": build_manifest(json!({})) });
    let first_owner = admin.create_token("read", json!({ "app": "crm" })).await;
    admin.put(staging, deploy.clone()).await.expect(201);
    admin.delete(&format!("{staging}?cascade=true")).await.expect(204);
    assert_eq!(list_actions(&first_owner).await.len(), 4);
    let tester = admin.create_token("read", json!({ "app": "crm", "env": "staging" })).await;
    assert_eq!(list_actions(&tester).await, ["token.create"]);

    // An app also ends with its last environment.
    let mut last_owner = first_owner;
    for app in [ENVIRONMENT, "/apps/crm"] {
        admin.delete(&format!("{app}?cascade=true")).await.expect(204);
        admin.put(ENVIRONMENT, deploy.clone()).await.expect(201);
        last_owner.get("/audit").await.expect(401);
        last_owner = admin.create_token("read", json!({ "app": "crm" })).await;
        assert_eq!(list_actions(&last_owner).await, ["environment.deploy", "token.create"]);
    }
    assert_eq!(
        list_actions(admin).await.iter().filter(|action| action.ends_with(".deploy")).count(),
        4
    );
}
