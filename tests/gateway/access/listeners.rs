//! What each listener serves, with TLS and without the database.

use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{routes::list_documented_routes, support::*};
use crate::{edge::helpers::Certificate, harness::*};

#[tokio::test]
async fn the_app_api_serves_apps_alone() {
    let database = Database::new().await;
    let gateway = Gateway::start(
        build_gateway_command("serve", &database).args(["--app-api-addr", "127.0.0.1:0"]),
    )
    .await;
    let deploy = json!({ "manifest": build_manifest(json!({ "queues": [{ "name": "work" }] })) });
    let context = TestContext::with_deployment(database, gateway, deploy).await;
    let app = Api::new(&context.gateway.find_output_line("apps "), &context.app_token);
    let job = start_blocked_job(&context, &app, "work").await;
    app.with_token(job.header("x-one-context")).enqueue("work", json!({})).await;

    let operator = app.with_token(ADMIN_TOKEN);
    assert_problem(operator.get("/jobs").await, 401, "ONE-OUT-E-010");
    let for_apps = list_documented_routes(&app).await;
    let own: Vec<_> = for_apps.iter().filter(|route| !route.contains("/call/")).collect();
    let expected = [
        "GET /jobs",
        "GET /jobs/{id}",
        "POST /jobs/batch",
        "POST /jobs/{id}/cancel",
        "POST /queues/{name}/jobs",
    ];
    assert_eq!(own, expected);
    for route in list_documented_routes(context.admin()).await.difference(&for_apps) {
        let (method, path) = route.split_once(' ').unwrap();
        let response = operator.send(method.parse().unwrap(), path, "").await;
        assert!([404, 405].contains(&response.status), "{route}: {}", response.text);
    }
    for page in ["/", "/metrics"] {
        let request =
            build_http_client().get(format!("{}{page}", app.url)).bearer_auth(ADMIN_TOKEN);
        assert_eq!(request.send().await.unwrap().status(), 404, "{page}");
    }
    assert_problem(context.admin().get("/dev/clock").await, 404, "no such route");
}

#[tokio::test]
async fn a_certificate_puts_every_listener_behind_tls() {
    let (files, root) = Certificate::new();
    let mut command = build_gateway_command("serve", &Database::new().await);
    command.arg("--tls-cert").arg(files.path("cert")).arg("--tls-key").arg(files.path("key"));
    let gateway = Gateway::start(command.args(["--app-api-addr", "127.0.0.1:0"])).await;
    let roots = [reqwest::Certificate::from_der(&root).unwrap()];
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots);
    let client = client.resolve("localhost", ([127, 0, 0, 1], 0).into()).build().unwrap();

    for (listener, status) in [("API ", 200), ("apps ", 401), ("edge ", 404)] {
        let url =
            gateway.find_output_line(listener).replace("127.0.0.1", "localhost") + "/api/v1/jobs";
        let send_request = |url: &str| client.get(url).bearer_auth(ADMIN_TOKEN).send();
        assert_eq!(send_request(&url).await.unwrap().status(), status, "{url}");
        assert!(send_request(&url.replace("https:", "http:")).await.is_err(), "{url}");
    }
}

#[tokio::test]
async fn the_edge_serves_users_while_the_database_is_unavailable_and_the_api_returns_503() {
    let context = create_published_context().await;
    let name = &context.database.name;
    let mut server = PgConnection::connect(&get_shared_postgres().await.url()).await.unwrap();
    let mut run =
        async |sql: String| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut server).await.unwrap();
    run(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    run(format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"))
        .await;
    let enqueued_with = async |api: &Api, status| {
        Some(api.post("/queues/work/jobs", json!({})).await)
            .filter(|response| response.status == status)
    };
    let unavailable =
        wait_until("the API returns 503", async || enqueued_with(&context.as_app(), 503).await)
            .await;
    assert!(unavailable.headers.contains_key("retry-after"));
    assert_problem(unavailable, 503, "ONE-OUT-E-017");

    let page = visit_edge(&context, HOST, &sign_jwt(json!({ "sub": "u1" }))).await;
    assert_eq!(page.header("x-one-user"), "u1");

    run(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    wait_until("the API accepts jobs again", async || {
        enqueued_with(&build_context_client(&context, &page), 202).await
    })
    .await;
}

#[tokio::test]
async fn the_edge_trusts_forwarding_headers_only_from_trusted_proxies() {
    let context = create_published_context().await;
    let mut command = build_gateway_command("serve", &context.database);
    let trusting =
        Gateway::start(command.args(["--trusted-proxies", "10.0.0.0/8,127.0.0.1"])).await;
    for (gateway, expected) in
        [(&context.gateway, "127.0.0.1"), (&trusting, "203.0.113.9, 127.0.0.1")]
    {
        let request = build_http_client().get(&gateway.edge_url).header("host", HOST);
        request.header("x-forwarded-for", "203.0.113.9").send().await.unwrap();
        assert_eq!(context.app.requests().pop().unwrap().header("x-forwarded-for"), expected);
    }
}
