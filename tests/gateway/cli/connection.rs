//! Gateway selection, and connection errors.

use serde_json::json;

use super::shell::{Shell, assert_contains};
use crate::harness::{
    Api, App, Database, Gateway, INSTALLATION, TestContext, build_gateway_command, build_response,
};

#[tokio::test]
async fn each_connection_failure_has_its_own_exit_code() {
    Shell::new().run("queues").await.expect_failure(4, "set ONEGATE_TOKEN");
    Shell::new().run("queues --gateway localhost:1").await.expect_failure(2, "http://");

    let mut context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    let rejected = shell.run("queues --token og_wrong --json").await.expect_failure(4, "token");
    assert_contains(&rejected.stdout, &[r#""status":401"#]);
    shell.run("queues show nope").await.expect_failure(5, "no such queue");
    shell.run("queues --app cmr").await.expect_failure(5, r#"did you mean "crm""#);
    context.gateway.stop().await;
    shell.run("queues").await.expect_failure(3, "Connection refused");
}

#[tokio::test]
async fn a_server_that_is_not_the_api_is_named_and_its_redirect_is_not_followed() {
    let other = App::start();
    other.respond_with(|_| build_response(302, &[("location", "/login")], "<html>"));
    let shell = Shell::connect(&Api::new(&other.url, "og_token"));
    shell
        .run("tokens")
        .await
        .expect_failure(1, "302 Found, which is not a response of onegate's API");
    assert_eq!(other.requests().len(), 1);
}

#[tokio::test]
async fn a_name_cannot_lead_to_another_route() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.run("schedules delete ..").await.expect_failure(2, "is not a name");
    for name in ["%2e%2e", "../../default", "x/../.."] {
        shell.run(&format!("schedules delete {name}")).await.expect_failure(5, "no such schedule");
    }
    context.admin().get(INSTALLATION).await.expect(200);
}

#[tokio::test]
async fn among_several_portals_none_is_guessed() {
    let context = TestContext::with_queue().await;
    let portal = json!({ "install": [{ "app": "crm" }] });
    context.admin().put("/portals/acme", portal).await.ok();
    let shell = Shell::connect(context.admin());
    shell.run("queues pause work").await.expect_failure(2, "choose with --portal: acme, default");

    let token = shell.read_stdout("tokens create acme-admin --role write --portal acme").await;
    let portal_shell = Shell::connect(&context.admin().with_token(&token));
    assert_eq!(portal_shell.read_stdout("queues pause work").await, "Paused work in crm/live/acme");
    assert_contains(&shell.read_stdout("queues --portal default").await, &["work 0 0 - active"]);
}

#[tokio::test]
async fn among_several_apps_the_manifest_in_the_working_directory_selects_one() {
    let context = TestContext::with_queue().await;
    let shell = Shell::connect(context.admin());
    shell.write(
        "blog.json",
        json!({ "app": { "slug": "blog" }, "jobs": { "queues": [{ "name": "post" }] } }),
    );
    shell.write("onegate.json", json!({ "app": { "slug": "undeployed" } }));
    shell.run("queues").await.expect_failure(5, "no such app: \"undeployed\"");
    std::fs::remove_file(shell.path("onegate.json")).unwrap();
    shell.read_stdout(&format!("deploy blog.json --url {}", context.app.url)).await;
    shell.run("queues").await.expect_failure(2, "choose with --app: blog, crm");
    shell.write("onegate.json", shell.read("blog.json"));
    assert_contains(&shell.read_stdout("queues").await, &["post 0"]);
}

#[tokio::test]
async fn completions_cover_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Shell::new().read_stdout(&format!("completions {shell}")).await;
        assert_contains(&script, &["replay", "allow-removals"]);
    }
}

#[tokio::test]
async fn over_https_the_gateways_certificate_must_be_trusted() {
    let files = Shell::new();
    let created = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    files.write("cert.pem", created.cert.pem());
    files.write("key.pem", created.signing_key.serialize_pem());
    let mut serve = build_gateway_command("serve", &Database::new().await);
    serve.arg("--tls-cert").arg(files.path("cert.pem")).arg("--tls-key").arg(files.path("key.pem"));
    let gateway = Gateway::start(&mut serve).await;

    let mut shell = Shell::connect(&gateway.api);
    shell.run("tokens").await.expect_failure(3, "certificate");
    shell.variables.push(("SSL_CERT_FILE", files.path("cert.pem").display().to_string()));
    assert_contains(&shell.read_stdout("tokens").await, &["operator"]);
}
