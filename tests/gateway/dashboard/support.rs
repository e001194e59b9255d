//! A minimal browser (cookies and forms), and a fixture with data on every page.

use http::{HeaderMap, Method};
use serde_json::json;

use crate::harness::*;

pub const SCHEDULE: &str = "/schedules/crm/live/default/digest";
pub const QUEUE: &str = "/queues/crm/live/default/work";
pub const INSTALLED: &str = "/installations/crm/live/default";

#[derive(Clone)]
pub struct Browser {
    http: reqwest::Client,
    pub url: String,
    /// As `name=value`.
    pub cookie: String,
    /// `Origin` and `Sec-Fetch-Site`.
    origin_headers: HeaderMap,
}

impl Browser {
    pub fn new(url: &str) -> Self {
        let (http, cookie, origin_headers) = (build_http_client(), String::new(), HeaderMap::new());
        Self { http, url: url.into(), cookie, origin_headers }
            .with_origin_headers(&[("origin", url)])
    }

    pub async fn sign_in(api: &Api) -> Self {
        let browser = Self::new(&api.url);
        let response = browser.post("/sign-in", &[("token", &api.token)]).await;
        browser.with_cookie_from(&response)
    }

    #[track_caller]
    pub fn with_cookie_from(self, response: &ApiResponse) -> Self {
        assert_eq!(response.status, 303, "{}", response.text);
        Self {
            cookie: get_header(response, "set-cookie").split(';').next().unwrap().into(),
            ..self
        }
    }

    pub fn with_origin_headers(&self, headers: &[(&'static str, &str)]) -> Self {
        let parsed =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Self { origin_headers: parsed.collect(), ..self.clone() }
    }

    async fn send(&self, method: Method, page: &str, body: String) -> ApiResponse {
        let request = self.http.request(method, format!("{}/dashboard{page}", self.url));
        let request = request.header("cookie", &self.cookie).headers(self.origin_headers.clone());
        ApiResponse::read(request.body(body).send().await.unwrap()).await.unwrap()
    }

    /// `page` is below `/dashboard`.
    pub async fn get(&self, page: &str) -> ApiResponse {
        self.send(Method::GET, page, String::new()).await
    }

    pub async fn post(&self, page: &str, form: &[(&str, &str)]) -> ApiResponse {
        self.send(Method::POST, page, serde_urlencoded::to_string(form).unwrap()).await
    }

    pub async fn read(&self, page: &str) -> String {
        let response = self.get(page).await;
        assert_eq!(response.status, 200, "{page}: {}", response.text);
        response.text
    }

    pub async fn submit(&self, page: &str, form: &[(&str, &str)]) {
        let response = self.post(page, form).await;
        assert_eq!(response.status, 303, "{page}: {}", response.text);
        assert!(!get_header(&response, "location").contains("sign-in"));
    }

    pub async fn wait_for_text(&self, page: &str, text: &str) -> String {
        let shown = async || Some(self.read(page).await).filter(|html| html.contains(text));
        wait_until(&format!("{page} shows {text}"), shown).await
    }
}

#[track_caller]
pub fn get_header<'a>(response: &'a ApiResponse, name: &str) -> &'a str {
    response.headers[name].to_str().unwrap()
}

/// Each piece of `html` that lies between `start` and the next `end`.
pub fn extract_between<'a>(html: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    html.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// The first link or form action after `start`, as a page for [`Browser`].
pub fn find_link(html: &str, start: &str) -> Option<String> {
    let url = *extract_between(html.split_once(start)?.1, "=\"/dashboard", "\"").first()?;
    Some(url.replace("&#38;", "&"))
}

/// The portals `default` and `other`, and in `default` a failed and a pending job.
pub struct Fixture {
    pub context: TestContext,
    pub admin: Browser,
    pub failed: String,
    pub pending: String,
}

impl Fixture {
    pub async fn new() -> Self {
        Self::with_tenant_text("No such order").await
    }

    /// Puts `text` into every field that a tenant controls.
    pub async fn with_tenant_text(text: &'static str) -> Self {
        let mut manifest = build_manifest(json!({
            "services": ["mail.send", "files.read"],
            "queues": [{ "name": "work", "description": text }],
            "schedules": [{ "name": "digest", "cron": "0 9 29 2 *", "timeZone": "UTC", "description": text }],
        }));
        manifest["scopes"] = json!(["mail.send", "files.read"]);
        let database = Database::new().await;
        let gateway = Gateway::start_dev(&database).await;
        let deploy = json!({ "manifest": manifest, "portals": ["default", "other"] });
        let context = TestContext::with_deployment(database, gateway, deploy).await;
        let logs = [json!({ "level": "<i>\"", "message": text })];
        let rejection =
            json!({ "detail": text, "summary": text, "data": { text: text }, "logs": logs });
        context.app.respond_with(move |_| build_response(422, &[], rejection.to_string()));

        let app = context.as_app().in_portal("default");
        let failed = app.enqueue("work", json!({ "body": { text: text }, "orderKey": text })).await;
        let pending = app.enqueue("work", json!({ "delaySeconds": 86_400 })).await;
        app.wait_for_job_status(&failed, "failed").await;
        Self { admin: Browser::sign_in(context.admin()).await, context, failed, pending }
    }

    pub fn list_pages(&self) -> Vec<String> {
        let lists = "/jobs /jobs/replay /schedules /queues /apps /portals /installations /gateways /tokens /audit /clock";
        let job = format!("/jobs/{}", self.failed);
        lists.split(' ').chain(["", SCHEDULE, INSTALLED, &job]).map(Into::into).collect()
    }

    /// Every form that changes something in the portal `default` or beyond it.
    pub async fn list_forms(&self) -> Vec<(String, Vec<(&'static str, &'static str)>)> {
        let token =
            expect_string(&self.context.admin().get("/tokens").await.ok()["tokens"][1]["id"]);
        vec![
            (format!("/jobs/{}/replay", self.failed), vec![]),
            (format!("/jobs/{}/cancel", self.pending), vec![]),
            ("/jobs/replay?portal=default".into(), vec![]),
            (SCHEDULE.into(), vec![("cron", "0 8 29 2 *")]),
            (format!("{SCHEDULE}/enabled"), vec![("enabled", "false")]),
            (format!("{SCHEDULE}/run"), vec![]),
            (format!("{QUEUE}/paused"), vec![("paused", "true")]),
            (format!("{INSTALLED}/services"), vec![("service", "mail.send")]),
            ("/clock".into(), vec![("seconds", "1")]),
            (format!("{INSTALLED}/active"), vec![("active", "false")]),
            ("/apps/crm/live/paused".into(), vec![("paused", "true")]),
            ("/tokens".into(), vec![("name", "more")]),
            (format!("/tokens/{token}/revoke"), vec![]),
        ]
    }

    /// Every change writes one audit entry.
    pub async fn count_audit_entries(&self) -> i64 {
        self.context.database.query_count("SELECT count(*) FROM onegate.audit").await
    }
}
