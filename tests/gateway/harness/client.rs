//! An API client that buffers each response for assertions.

use std::time::Duration;

use http::{HeaderMap, Method};
use serde_json::Value;

pub fn build_http_client() -> reqwest::Client {
    _ = onegate::net::server::crypto_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    // Loading the system's roots for each client would take longer than most tests.
    client.tls_certs_only([]).timeout(Duration::from_secs(120)).build().unwrap()
}

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    /// The listener's URL, without `/api/v1`.
    pub url: String,
    pub token: String,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct ApiResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the text is not JSON.
    pub json: Value,
}

impl ApiResponse {
    pub async fn read(response: reqwest::Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.text);
        self.json
    }
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        let (url, token) = (url.into(), token.into());
        Self { http: build_http_client(), url, token, headers: HeaderMap::new() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.insert(name, value.parse().unwrap());
        api
    }

    pub fn in_portal(&self, key: &str) -> Self {
        self.with_header("x-one-portal-key", key)
    }

    /// Returns transport errors instead of panicking. `route` is relative to `/api/v1`.
    pub async fn try_send(
        &self,
        method: Method,
        route: &str,
        body: impl Into<reqwest::Body>,
    ) -> reqwest::Result<ApiResponse> {
        let request = self.http.request(method, format!("{}/api/v1{route}", self.url));
        let request = request.bearer_auth(&self.token).headers(self.headers.clone());
        ApiResponse::read(request.body(body).send().await?).await
    }

    pub async fn send(
        &self,
        method: Method,
        route: &str,
        body: impl Into<reqwest::Body>,
    ) -> ApiResponse {
        self.try_send(method, route, body).await.unwrap()
    }

    pub async fn get(&self, route: &str) -> ApiResponse {
        self.send(Method::GET, route, "").await
    }

    pub async fn delete(&self, route: &str) -> ApiResponse {
        self.send(Method::DELETE, route, "").await
    }

    pub async fn post(&self, route: &str, body: Value) -> ApiResponse {
        self.send(Method::POST, route, body.to_string()).await
    }

    pub async fn put(&self, route: &str, body: Value) -> ApiResponse {
        self.send(Method::PUT, route, body.to_string()).await
    }

    pub async fn patch(&self, route: &str, body: Value) -> ApiResponse {
        self.send(Method::PATCH, route, body.to_string()).await
    }

    /// Creates a token named `test {role}`, and returns a client that uses it.
    pub async fn create_token(&self, role: &str, mut scope: Value) -> Self {
        (scope["name"], scope["role"]) = (format!("test {role}").into(), role.into());
        self.with_token(&expect_string(&self.post("/tokens", scope).await.expect(201)["token"]))
    }

    /// Returns the job's id.
    pub async fn enqueue(&self, queue: &str, item: Value) -> String {
        expect_string(&self.post(&format!("/queues/{queue}/jobs"), item).await.expect(202)["id"])
    }

    pub async fn enqueue_batch(&self, items: impl IntoIterator<Item = Value>) -> Vec<String> {
        let batch = serde_json::json!({ "jobs": Vec::from_iter(items) });
        let accepted = self.post("/jobs/batch", batch).await.expect(202);
        accepted["ids"].as_array().unwrap().iter().map(expect_string).collect()
    }

    pub async fn get_job(&self, id: &str) -> Value {
        self.get(&format!("/jobs/{id}")).await.expect(200)
    }

    /// Waits until the job has `status`, and returns it.
    pub async fn wait_for_job_status(&self, id: &str, status: &str) -> Value {
        let has_status =
            async || Some(self.get_job(id).await).filter(|job| job["status"] == status);
        super::wait_until(&format!("job {id} is {status}"), has_status).await
    }

    /// Reads every page of `/jobs?{filters}`.
    pub async fn list_jobs(&self, filters: &str) -> Vec<Value> {
        let (mut jobs, mut cursor) = (Vec::new(), String::new());
        loop {
            let route = format!("/jobs?{filters}&limit=1000&cursor={cursor}");
            let page = self.get(&route).await.expect(200);
            jobs.extend_from_slice(page["jobs"].as_array().unwrap());
            let Some(next) = page["nextCursor"].as_str() else { return jobs };
            cursor = next.into();
        }
    }
}

#[track_caller]
pub fn expect_string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).into()
}
