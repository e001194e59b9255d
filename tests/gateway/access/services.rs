//! Calling a service from a running job.

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::support::*;
use crate::harness::*;

const SEND: &str = "/services/mail/call/send";

struct Fixture {
    context: TestContext,
    service: App,
    service_secret: String,
    /// With the context of a running job that a user enqueued.
    job: Api,
}

impl Fixture {
    async fn new() -> Self {
        Self::with_context(create_published_context().await).await
    }

    async fn with_context(context: TestContext) -> Self {
        let queues = json!([{ "name": "work" }, { "name": "quiet", "services": [] }]);
        let mut manifest = build_manifest(json!({ "services": ["mail", "sms"], "queues": queues }));
        manifest["scopes"] = json!(["mail", "sms"]);
        context.admin().put(ENVIRONMENT, json!({ "manifest": manifest })).await.expect(200);
        let service = App::start();
        let definition = json!({ "url": format!("{}/v1/mail", service.url), "methods": ["post"] });
        let registered = context.admin().put("/services/mail", definition).await.expect(201);
        let user = build_context_client(
            &context,
            &visit_edge(&context, HOST, &sign_jwt(json!({ "sub": "u1" }))).await,
        );
        let job = build_context_client(&context, &start_blocked_job(&context, &user, "work").await);
        let fixture = Self {
            context,
            service,
            service_secret: expect_string(&registered["signingSecret"]),
            job,
        };
        fixture
            .set_approvals(
                json!([{ "name": "mail", "options": { "appSetsCodes": true } }, { "name": "sms" }]),
            )
            .await;
        fixture
    }

    async fn set_approvals(&self, approvals: Value) {
        self.context.admin().put(INSTALLATION, json!({ "approvedServices": approvals })).await.ok();
    }
}

#[tokio::test]
async fn the_service_gets_the_apps_signed_identity_and_never_the_users_or_a_credential() {
    let Fixture { context, service, service_secret, job } = Fixture::new().await;
    service.respond_with(|_| build_response(418, &[("x-receipt", "7")], "short and stout"));
    let job = job.with_header("cookie", "session=1").with_header("x-one-user", "boss");
    let response = job.post("/services/mail/call/a%20b/send?to=x%26y", json!({ "n": 1 })).await;
    assert_eq!((response.status, response.text.as_str()), (418, "short and stout"));
    assert_eq!(response.headers["x-receipt"], "7");

    let [call] = &service.requests()[..] else { panic!("expected one call") };
    assert_eq!(
        (call.path.as_str(), &call.json),
        ("/v1/mail/a%20b/send?to=x%26y", &json!({ "n": 1 }))
    );
    assert_eq!(format!("http://{}", call.header("host")), service.url);
    for name in ["authorization", "cookie", "x-one-user"] {
        assert!(!call.headers.contains_key(name), "{name}");
    }
    let identity = decode_claims(call);
    assert_eq!(
        [&identity["app"], &identity["portalKey"], &identity["mode"]],
        ["crm", "default", "job"]
    );
    assert_eq!(identity["user"], json!(null));
    assert_eq!(identity["service"], json!({ "name": "mail", "options": { "appSetsCodes": true } }));
    assert!(context_is_signed_with(call, &service_secret));
    assert!(!context_is_signed_with(call, &context.signing_secret));
    assert_problem(build_context_client(&context, call).get("/jobs").await, 401, "ONE-OUT-E-010");

    let entry = &context.admin().get("/audit?limit=1").await.expect(200)["entries"][0];
    assert_eq!(
        [&entry["actor"], &entry["action"], &entry["portal"]],
        ["app:crm", "service.call", "default"]
    );
    assert_eq!(entry["detail"]["job"], identity["job"]["id"]);
    assert_eq!(entry["detail"]["path"], "/a%20b/send");
}

#[tokio::test]
async fn each_rejection_names_what_is_missing_and_reaches_no_service() {
    let fixture = Fixture::new().await;
    let Fixture { context, job, service, .. } = &fixture;
    let forbidden = async |caller: &Api, route, cause| {
        assert_problem(caller.post(route, json!({})).await, 403, cause);
    };
    let visitor = build_context_client(context, &visit_edge(context, HOST, "").await);
    for caller in [context.admin(), &context.as_app(), &visitor] {
        forbidden(caller, SEND, "only a running job").await;
    }
    let quiet = build_context_client(
        context,
        &start_blocked_job(context, &context.as_app(), "quiet").await,
    );
    forbidden(&quiet, SEND, "not declared for this job").await;
    forbidden(job, "/services/fax/call/send", "not declared").await;
    forbidden(job, "/services/sms/call/send", "not registered").await;
    assert_problem(job.send(Method::DELETE, SEND, "").await, 403, "the method DELETE");
    context.admin().put("/services/mail", json!({ "inJobs": false })).await.expect(200);
    forbidden(job, SEND, "does not allow calls from jobs").await;
    fixture.set_approvals(json!([])).await;
    forbidden(job, SEND, "not approved").await;
    let entry = &context.admin().get("/audit?limit=1").await.expect(200)["entries"][0];
    assert!(expect_string(&entry["detail"]["refused"]).contains("not approved"));

    context.app.respond_with_status(200);
    context
        .admin()
        .wait_for_job_status(&context.as_app().enqueue("work", json!({})).await, "done")
        .await;
    forbidden(
        &build_context_client(context, &context.app.requests().pop().unwrap()),
        SEND,
        "not running",
    )
    .await;
    context.admin().put(INSTALLATION, json!({ "active": false })).await.expect(200);
    forbidden(job, SEND, "inactive").await;
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn a_path_cannot_leave_the_services_url() {
    let Fixture { job, service, context: _context, .. } = Fixture::new().await;
    // Uses a raw socket, because an HTTP client would normalize these paths.
    let status_for = async |path: &str| {
        let address = job.url.trim_start_matches("http://");
        let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let request = format!(
            "POST /api/v1/services/mail/call/{path} HTTP/1.1\r\nHost: gateway\r\n\
             Authorization: Bearer {}\r\nConnection: close\r\n\r\n",
            job.token
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        with_timeout(socket.read_to_string(&mut response)).await.unwrap();
        response[9..12].to_owned()
    };
    for path in [
        "../x",
        "a/../../x",
        "%2e%2e/x",
        "%252e%252E/x",
        "..%2fx",
        "..%5cx",
        "..;/x",
        ".%09./x",
        "__one/x",
    ] {
        assert_eq!(status_for(path).await, "403", "{path}");
    }
    for path in ["", "/other.example/x", "a..b?up=../.."] {
        assert_eq!(status_for(path).await, "200", "{path}");
        assert_eq!(service.requests().pop().unwrap().path, format!("/v1/mail/{path}"));
    }
    assert_eq!(service.requests().len(), 3);
}

#[tokio::test]
async fn a_service_that_closes_the_connection_is_a_502_that_hides_its_address() {
    let Fixture { context, job, .. } = Fixture::new().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    context.admin().put("/services/mail", json!({ "url": url })).await.expect(200);
    let (response, ()) = tokio::join!(job.post(SEND, json!({})), async {
        _ = with_timeout(listener.accept()).await
    });
    assert!(!response.text.contains("127.0.0.1"), "{}", response.text);
    assert_problem(response, 502, "service-unreachable");
}

#[tokio::test]
async fn calls_to_a_hung_service_beyond_the_installations_share_get_503() {
    let mut context = create_published_context().await;
    context.gateway.stop().await;
    let command = build_gateway_command("dev", &context.database);
    context.gateway = Gateway::start(&mut limit_open_files(&command, 1024)).await;
    let Fixture { context: _context, service, job, .. } = Fixture::with_context(context).await;
    let gate = service.block_responses();

    let mut calls: FuturesUnordered<_> = (0..50).map(|_| job.post(SEND, json!({}))).collect();
    let rejected = calls.next().await.unwrap();
    assert_eq!(rejected.status, 503, "{}", rejected.text);
    assert_eq!(rejected.headers["retry-after"], "1");
    assert!(rejected.text.contains("connections for service calls (30)"), "{}", rejected.text);
    // Four fifths of four fifths of 30, which leaves 11 for other tenants.
    assert_eq!(service.wait_for_requests(19).await.len(), 19);

    gate.cancel();
    calls.count().await;
    assert_eq!(job.post(SEND, json!({})).await.status, 200);
}
