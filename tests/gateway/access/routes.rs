//! Every route in the served OpenAPI document, with every role, in and out of scope.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{route_table::*, support::*};
use crate::harness::*;

struct Caller {
    role: &'static str,
    token_scope: TokenScope,
    api: Api,
}

impl Caller {
    fn has_access(&self, required: RequiredAccess) -> bool {
        let is_app = matches!(self.role, "enqueue" | "user's context" | "job's context");
        match required {
            RequiredAccess::AnyToken => true,
            RequiredAccess::Read => !is_app,
            RequiredAccess::Write => matches!(self.role, "write" | "operator"),
            RequiredAccess::Operator => self.role == "operator",
            RequiredAccess::AppToken => is_app,
            RequiredAccess::AppTokenOrWrite => self.role != "read",
            RequiredAccess::RunningJob => self.role == "job's context",
        }
    }

    /// A 409 is not an authorization failure, and lets a row keep the state unchanged for the next row.
    fn get_allowed_statuses(&self, required: RequiredAccess, scopes: &[TokenScope]) -> &[u16] {
        match (self.has_access(required), scopes.contains(&self.token_scope), required) {
            (true, true, _) => &[200, 201, 202, 204, 409],
            (true, false, _) => &[404],
            (false, _, RequiredAccess::AppToken) => &[401],
            (false, true, _) => &[403],
            (false, false, _) => &[403, 404],
        }
    }
}

fn build_scope(token_scope: TokenScope) -> Value {
    match token_scope {
        TokenScope::Everything => json!({}),
        TokenScope::ItsApp => json!({ "app": "crm" }),
        TokenScope::ItsEnvironment => json!({ "app": "crm", "env": "live" }),
        TokenScope::ItsPortal => json!({ "portal": "default" }),
        TokenScope::Itself => json!({ "app": "crm", "env": "live", "portal": "default" }),
        TokenScope::OtherApp => json!({ "app": "billing", "env": "live" }),
        TokenScope::OtherEnvironment => json!({ "app": "crm", "env": "staging" }),
        TokenScope::OtherPortal => json!({ "portal": "acme" }),
    }
}

async fn create_context_with_neighbours(service: &App) -> TestContext {
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    let mut deploy: Value = serde_json::from_str(MANIFEST).unwrap();
    let context = TestContext::with_deployment(database, gateway, deploy.clone()).await;
    let admin = context.admin();
    (deploy["url"], deploy["portals"]) = (json!(context.app.url), json!(["globex"]));
    for neighbour in ["/apps/billing/env/live", "/apps/crm/env/staging"] {
        admin.put(neighbour, deploy.clone()).await.expect(201);
    }
    publish_app(admin, "default", HOST).await;
    publish_app(admin, "acme", "acme.example").await;
    let methods = ["GET", "POST", "PUT", "PATCH", "DELETE"];
    admin.put("/services/mail", json!({ "url": service.url, "methods": methods })).await.ok();
    admin.put(INSTALLATION, json!({ "approvedServices": [{ "name": "mail" }] })).await.ok();
    context
}

/// The operator comes last, since its calls may delete resources that the other callers request.
async fn create_callers(context: &TestContext) -> Vec<Caller> {
    let mut callers = Vec::new();
    for &token_scope in ANY_SCOPE {
        let scope = build_scope(token_scope);
        let for_an_app = scope.get("env").map(|_| "enqueue");
        for role in ["read", "write"].into_iter().chain(for_an_app) {
            let api = context.admin().create_token(role, scope.clone()).await;
            callers.push(Caller { role, token_scope, api });
        }
    }
    for (token_scope, host) in
        [(TokenScope::Itself, HOST), (TokenScope::OtherPortal, "acme.example")]
    {
        let api = build_context_client(
            context,
            &visit_edge(context, host, &sign_jwt(json!({ "sub": "u1" }))).await,
        );
        callers.push(Caller { role: "user's context", token_scope, api });
    }
    let job = start_blocked_job(context, &context.as_app().in_portal("default"), "work").await;
    callers.push(Caller {
        role: "job's context",
        token_scope: TokenScope::Itself,
        api: build_context_client(context, &job),
    });
    callers.push(Caller {
        role: "operator",
        token_scope: TokenScope::Everything,
        api: context.admin().clone(),
    });
    callers
}

fn expand_route(route: &str) -> String {
    route.replace(" I", " E/portals/{portal}").replace(" E", " /apps/{app}/env/{env}")
}

pub async fn list_documented_routes(api: &Api) -> BTreeSet<String> {
    let document = api.get("/openapi.json").await.expect(200);
    let mut routes = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys();
        routes.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    routes
}

#[tokio::test]
async fn every_route_admits_only_its_roles_within_their_scopes() {
    let context = create_context_with_neighbours(&App::start()).await;
    let listed: BTreeSet<_> = ROUTES.iter().map(|row| expand_route(row.0)).collect();
    let documented = list_documented_routes(context.admin()).await;
    let differing: Vec<_> = documented.symmetric_difference(&listed).collect();
    assert!(differing.is_empty(), "route_table.rs and the document differ in {differing:?}");

    let callers = create_callers(&context).await;
    let job = context
        .as_app()
        .in_portal("default")
        .enqueue("work", json!({ "delaySeconds": 9999 }))
        .await;
    let extra_token =
        context.admin().post("/tokens", json!({ "name": "spare", "role": "read" })).await;
    let values = [
        ("{app}", "crm"),
        ("{env}", "live"),
        ("{portal}", "default"),
        ("{key}", "default"),
        ("{path}", "send"),
        ("queues/{name}", "queues/work"),
        ("schedules/{name}", "schedules/nightly"),
        ("services/{name}", "services/mail"),
        ("jobs/{id}", &format!("jobs/{job}")),
        ("tokens/{id}", &format!("tokens/{}", expect_string(&extra_token.json["id"]))),
    ];

    let mut violations = Vec::new();
    for &(route, required, scopes, body) in ROUTES {
        let filled =
            values.iter().fold(expand_route(route), |route, (from, to)| route.replace(from, to));
        let (method, path) = filled.split_once(' ').unwrap();
        let call = async |api: &Api| {
            api.in_portal("default").send(method.parse().unwrap(), path, body).await
        };
        assert_problem(call(&context.admin().with_token("")).await, 401, "ONE-OUT-E-010");
        for caller @ Caller { role, token_scope, api } in &callers {
            let ApiResponse { status, text, .. } = call(api).await;
            let leaks =
                !INSIDE.contains(token_scope) && status < 400 && text.contains("\"default\"");
            if leaks || !caller.get_allowed_statuses(required, scopes).contains(&status) {
                violations
                    .push(format!("{route} with {role} for {token_scope:?}: {status} {text}"));
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}
