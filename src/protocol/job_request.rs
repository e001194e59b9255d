//! The signed request that delivers a job.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Uri, header};
use serde::Serialize;

use super::{
    RESERVED_SEGMENT,
    context::{Claims, JobRef, Mode, RequestBuildError, User},
    headers,
    signature::sign_webhook,
};
use crate::model::{ClaimedJob, JobId, JobKind, PortalId, QueueRef, Timestamp, Trigger};

pub const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("onegate/", env!("CARGO_PKG_VERSION")));
pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// The identity is repeated in the body, because the signature covers only the body.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    id: JobId,
    kind: JobKind,
    name: &'a str,
    attempt: i32,
    trigger: Trigger,
    triggered_by: Option<&'a str>,
    scheduled_time: Timestamp,
    started_at: Timestamp,
    deadline: Timestamp,
    app: &'a str,
    environment: &'a str,
    portal: PortalId,
    portal_key: &'a str,
    user: &'a Option<User<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handler: Option<&'a str>,
}

/// The path, below an app's URL, of the handler for `kind` and `name`.
pub fn build_handler_path(kind: JobKind, name: &str) -> String {
    ["/", RESERVED_SEGMENT, "/jobs/", kind.as_str(), "/", name].concat()
}

/// `started_at` is on the movable clock. Whatever the app compares with its own clock is in `real_now`'s.
pub fn build(
    job: &ClaimedJob,
    queue: &QueueRef,
    started_at: Timestamp,
    real_now: Timestamp,
) -> Result<Request<Bytes>, RequestBuildError> {
    let installation = &queue.installation;
    let environment = &installation.environment;
    let (kind, name) = queue.rules().target();
    let deadline = real_now + queue.rules().policy.timeout();
    let claims = Claims {
        mode: Mode::Job,
        user: job.origin.user_sub.as_deref().map(|sub| User { sub: Cow::Borrowed(sub) }),
        job: Some(JobRef { id: job.id, kind, name: Cow::Borrowed(name) }),
        ..Claims::anonymous(installation, deadline)
    };
    let envelope = Envelope {
        id: job.id,
        kind,
        name,
        attempt: job.counts.attempts + 1,
        trigger: job.trigger,
        triggered_by: job.origin.scheduled_by.as_deref().filter(|_| job.trigger == Trigger::Manual),
        scheduled_time: job.scheduled_at,
        started_at,
        deadline: started_at + queue.rules().policy.timeout(),
        app: &environment.app,
        environment: &environment.name,
        portal: installation.portal.id,
        portal_key: &installation.portal.key,
        user: &claims.user,
        run_id: job.run_id,
        handler: queue.rules().handler.as_deref(),
    };

    // The body was checked when it was enqueued, so it is spliced in without being parsed again.
    let mut body = Vec::with_capacity(job.body.len() + 512);
    serde_json::to_writer(&mut body, &envelope)?;
    body.pop();
    for part in [",\"body\":", &job.body, "}"] {
        body.extend_from_slice(part.as_bytes());
    }

    let mut fields = http::HeaderMap::with_capacity(environment.headers.len() + 16);
    fields.extend(environment.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
    fields.insert(header::CONTENT_TYPE, JSON);
    fields.entry(header::USER_AGENT).or_insert(USER_AGENT);
    claims.write_headers(&mut fields, installation, &environment.signing_keys, real_now)?;
    sign_webhook(&mut fields, &environment.signing_keys, job.id.0, &body, real_now)?;
    if let Some(traceparent) = &job.origin.traceparent {
        fields.insert(headers::TRACEPARENT, HeaderValue::from_str(traceparent)?);
    }

    let mut request = Request::new(Bytes::from(body));
    *request.method_mut() = Method::POST;
    *request.uri_mut() =
        Uri::try_from([environment.url.base_path(), &build_handler_path(kind, name)].concat())?;
    *request.headers_mut() = fields;
    Ok(request)
}
