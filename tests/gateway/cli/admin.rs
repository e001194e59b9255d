//! Apps, portals, installations, services, tokens, the audit log and gateways.

use serde_json::json;

use super::shell::{Shell, assert_contains};
use crate::harness::{ENVIRONMENT, TestContext, build_manifest, expect_string};

#[tokio::test]
async fn a_portal_gets_an_app_and_loses_it_only_with_confirmation() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let secret = "s".repeat(32);
    shell.write("identity", json!({ "hs256Secret": secret, "issuer": "sso", "audience": "crm" }));
    let created =
        shell.read_stdout("portals set acme --name 'Acme Ltd' --identity @identity").await;
    assert!(created.contains(r#""issuer":"sso""#) && !created.contains(&secret), "{created}");
    assert_eq!(shell.read_json("portals set acme --no-identity").await["identity"], json!(null));
    assert_contains(&shell.read_stdout("portals").await, &["Acme Ltd", "default"]);
    assert_eq!(shell.read_stdout("portals list --search acm").await.lines().count(), 2);

    shell
        .read_stdout(
            "install --portal acme --hosts a.example,b.example --concurrency 4 --max-pending 9",
        )
        .await;
    shell.read_stdout("install --portal acme --active false").await;
    let listed = shell.read_stdout("installations --portal acme").await;
    assert_contains(&listed, &["HOSTS\ncrm live acme inactive a.example, b.example"]);
    assert_contains(
        &shell.read_stdout("installations show --portal acme").await,
        &[r#""concurrency":4"#, r#""maxPending":9"#],
    );
    assert_eq!(shell.read_json("install --portal acme --hosts").await["hosts"], json!([]));

    shell.run("portals delete acme --yes").await.expect_failure(6, "add --cascade");
    shell.run("uninstall --portal acme").await.expect_failure(2, "--yes");
    shell.read_stdout("installations show --portal acme").await;
    shell.read_stdout("uninstall --portal acme --yes").await;
    shell.read_stdout("portals delete acme --yes").await;
    shell.run("portals show acme").await.expect_failure(5, "no such portal");
}

#[tokio::test]
async fn approving_one_service_keeps_the_others() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let mut document =
        build_manifest(json!({ "services": ["mail", "sms"], "queues": [{ "name": "work" }] }));
    document["scopes"] = json!(["mail", "sms"]);
    context.admin().put(ENVIRONMENT, json!({ "manifest": document })).await.ok();
    for name in ["mail", "sms"] {
        let line = format!("services set {name} --url {} --methods POST", context.app.url);
        assert_contains(&shell.read_stdout(&line).await, &["whsec_"]);
    }
    shell.read_stdout("services set sms --in-jobs false").await;
    assert_contains(
        &shell.read_stdout("services").await,
        &["mail POST true http", "sms POST false http"],
    );

    shell.read_stdout(r#"install --approve mail={"from":"crm"}"#).await;
    shell.read_stdout("install --approve sms").await;
    shell.run("install --revoke mial").await.expect_failure(5, "not approved");
    let left = shell.read_json("install --revoke sms").await;
    assert_eq!(left["approvedServices"], json!([{ "name": "mail", "options": { "from": "crm" } }]));
    shell.read_stdout("services delete sms --yes").await;
    assert_eq!(shell.read_json("services").await["services"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn admins_who_approve_and_revoke_at_once_undo_nothing_of_each_others() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.read_stdout("install --approve old").await;
    let lines = ["approve mail", "revoke old", "approve sms", "approve files"]
        .map(|flag| format!("install --{flag}"));
    futures_util::future::join_all(lines.iter().map(|line| shell.read_stdout(line))).await;
    let approved = shell.read_json("installations show").await["approvedServices"].take();
    let mut names =
        Vec::from_iter(approved.as_array().unwrap().iter().map(|one| expect_string(&one["name"])));
    names.sort();
    assert_eq!(names, ["files", "mail", "sms"]);

    let too_many = Vec::from_iter((0..48).map(|n| format!("--approve service-{n}"))).join(" ");
    shell.run(&format!("install {too_many}")).await.expect_failure(1, "at most 50");
}

#[tokio::test]
async fn a_token_does_what_its_role_allows_until_it_is_revoked() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let created = shell.read_json("tokens create support --role read --portal default").await;
    let reader = Shell::connect(&context.admin().with_token(&expect_string(&created["token"])));
    reader.read_stdout("queues").await;
    reader.run("enqueue work").await.expect_failure(4, "error: ");
    let listed = shell.read_stdout("tokens").await;
    assert!(!listed.contains(&expect_string(&created["token"])));
    assert_contains(&listed, &["read */*/default 2", "support"]);
    shell.read_stdout(&format!("tokens revoke {}", expect_string(&created["id"]))).await;
    reader.run("queues").await.expect_failure(4, "token");
    assert_contains(&shell.read_stdout("audit --limit 2").await, &["token.revoke", "token.create"]);
    assert_contains(&shell.read_stdout("gateways").await, &[" alive "]);
}

#[tokio::test]
async fn an_environment_is_paused_given_new_secrets_and_deleted() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.read_stdout("apps pause").await;
    assert_contains(&shell.read_stdout("apps").await, &["crm live 1.0.0 paused", &context.app.url]);
    assert_eq!(shell.read_json("apps resume").await["paused"], false);
    assert_contains(
        &shell.read_stdout(&format!("apps alerts {}", context.app.url)).await,
        &["ALERT_SECRET=whsec_"],
    );
    assert_eq!(shell.read_json("apps alerts --off").await["alertUrl"], json!(null));

    let rotated = shell.read_stdout("apps rotate-secret --overlap 1h --revoke-tokens").await;
    assert_contains(&rotated, &["ONEGATE_SIGNING_SECRET=whsec_", "ONEGATE_APP_TOKEN="]);
    context.as_app().get("/jobs").await.expect(401);
    shell.run("apps delete --cascade").await.expect_failure(2, "crm/live with all its jobs");
    shell.read_stdout("apps delete --cascade --yes").await;
    shell.run("apps").await.expect_failure(0, "No environments");
}
