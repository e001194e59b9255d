//! The sample app of `onegate demo`: an ordinary HTTP server that checks signatures and handles jobs.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};

use crate::{
    model::{SigningKeys, Timestamp},
    protocol::{enqueue::MAX_ITEM_BYTES, headers, job_request, path_rule, signature},
};

pub const SLUG: &str = "sample";

pub fn manifest() -> Value {
    json!({
        "app": { "slug": SLUG, "version": "1.0.0" },
        "jobs": {
            "schedules": [{ "name": "every-minute", "cron": "* * * * *", "timeZone": "UTC" }],
            "queues": [{ "name": "greet" }, { "name": "flaky", "retryDelaySeconds": 1 }],
        },
    })
}

/// The signing key is set after the deploy.
#[derive(Clone, Default)]
pub struct SampleApp(pub Arc<OnceLock<SigningKeys>>);

impl SampleApp {
    pub async fn handle(self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, body) = request.into_parts();
        if path_rule::check(head.uri.path()).is_ok() {
            return json_response(StatusCode::OK, json!({ "hello": "from the sample app" }));
        }
        let body = Limited::new(body, MAX_ITEM_BYTES)
            .collect()
            .await
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        let verified = self.0.get().is_some_and(|keys| {
            signature::is_signed(&head.headers, keys, &body, Timestamp::real_now())
        });
        match serde_json::from_slice(&body) {
            Ok(job) if verified => run_job(&job),
            _ => json_response(
                StatusCode::UNAUTHORIZED,
                json!({ "detail": "the signature does not match" }),
            ),
        }
    }
}

fn run_job(job: &Value) -> Response<Full<Bytes>> {
    let done = |summary: String| json_response(StatusCode::OK, json!({ "summary": summary }));
    match (job["name"].as_str(), job["body"]["name"].as_str()) {
        (Some("greet"), Some(name)) => done(format!("Hello, {name}")),
        (Some("greet"), None) => {
            let mut response = json_response(
                StatusCode::UNPROCESSABLE_ENTITY,
                json!({ "detail": "the body has no name" }),
            );
            response
                .headers_mut()
                .insert(headers::ERROR, http::HeaderValue::from_static("SAMPLE-E-001"));
            response
        }
        (Some("flaky"), _) if job["attempt"] == 1 => json_response(
            StatusCode::INTERNAL_SERVER_ERROR,
            json!({ "detail": "the mail server is busy" }),
        ),
        (Some("flaky"), _) => done("The mail went out".into()),
        _ => done(format!("Ran for {}", job["scheduledTime"].as_str().unwrap_or_default())),
    }
}

fn json_response(status: StatusCode, body: Value) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(format!("{body}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(http::header::CONTENT_TYPE, job_request::JSON);
    response
}
