//! Authorizing and parsing an enqueue request, and passing its jobs to the engine.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Caller, ControlError, ControlResult, Dependencies,
    access::{RequiredRole, TenantResolver, require_active},
};
use crate::{
    catalog::Index,
    engine::{
        Engine,
        enqueue::{Accepted, NewJob, StoreJobsError},
    },
    fairness::Permit,
    model::{Installation, JobId, JobOrigin, Role, Scope, quote_text},
    protocol::{
        enqueue::{
            EnqueueError, EnqueueErrorKind, EnqueueParser, ValidatedJob, is_valid_traceparent,
        },
        headers::PORTAL_KEY,
    },
};

/// A larger batch is parsed on a blocking thread, so that it does not stall the main thread.
const MAX_INLINE_PARSE_BYTES: usize = 1 << 20;
/// The memory of a parsed job in addition to its text.
const JOB_OVERHEAD_BYTES: usize = 256;

/// The installation that the jobs are for.
#[derive(Clone, Copy)]
pub enum EnqueueTarget<'a> {
    /// An installation of the calling app. `portal` selects one if its token covers several.
    Caller { portal: Option<&'a str> },
    /// One that an admin names.
    Installation(&'a Scope),
}

pub struct EnqueueRequest<'a> {
    pub target: EnqueueTarget<'a>,
    /// The queue of a single job. `None` for a batch.
    pub queue: Option<&'a str>,
    pub json: Bytes,
    pub traceparent: Option<&'a str>,
}

pub struct EnqueueService {
    resolver: TenantResolver,
    engine: Arc<Engine>,
}

impl EnqueueService {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        Self { resolver: TenantResolver::new(dependencies), engine: dependencies.engine.clone() }
    }

    /// Returns once the jobs are committed. `memory` covers `request.json`, and is held until then.
    pub async fn enqueue_jobs(
        &self,
        caller: &Caller,
        request: EnqueueRequest<'_>,
        mut memory: Permit,
    ) -> ControlResult<Vec<Accepted>> {
        let (installation, jobs) = match self.parse_request(caller, &request).await {
            // Another gateway may have just deployed the queue or installed the app.
            Err(ControlError::Rejected(EnqueueError {
                reason: EnqueueErrorKind::UndeclaredQueue | EnqueueErrorKind::NotAllowed,
                ..
            })) => {
                self.resolver.refresh().await?;
                self.parse_request(caller, &request).await?
            }
            parsed => parsed?,
        };
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let EnqueueRequest { json, traceparent, .. } = request;
        memory.resize((json.len() + jobs.len() * JOB_OVERHEAD_BYTES) as u64);
        drop(json);

        let origin = build_origin(caller, traceparent);
        let jobs = jobs.into_iter().map(|job| NewJob::new(JobId::generate(), job, origin.clone()));
        self.engine.enqueue(installation, jobs.collect(), memory).await.map_err(|error| match error
        {
            StoreJobsError::Rejected(error) => error.into(),
            StoreJobsError::Database(error) => error.into(),
        })
    }

    async fn parse_request(
        &self,
        caller: &Caller,
        request: &EnqueueRequest<'_>,
    ) -> ControlResult<(Arc<Installation>, Vec<ValidatedJob>)> {
        let installation = match request.target {
            EnqueueTarget::Caller { portal } => {
                find_caller_installation(&self.resolver.read_catalog(), caller, portal)?
            }
            EnqueueTarget::Installation(scope) => {
                self.resolver.resolve_installation(caller, RequiredRole::Write, scope).await?
            }
        };
        require_active(&installation)?;
        caller.require_writable_session(&installation)?;
        let parser =
            EnqueueParser { installation: installation.clone(), now: self.engine.clock.now() };
        let jobs = if request.queue.is_some() || request.json.len() <= MAX_INLINE_PARSE_BYTES {
            parse_jobs(&parser, &request.json, request.queue)?
        } else {
            let json = request.json.clone();
            let parsed = tokio::task::spawn_blocking(move || parse_jobs(&parser, &json, None));
            parsed.await.map_err(ControlError::unavailable)??
        };
        Ok((installation, jobs))
    }
}

fn parse_jobs(
    parser: &EnqueueParser,
    json: &[u8],
    queue: Option<&str>,
) -> Result<Vec<ValidatedJob>, EnqueueError> {
    let text = str::from_utf8(json).map_err(|error| {
        EnqueueErrorKind::Malformed.with_message(format!("the body is not UTF-8: {error}"))
    })?;
    match queue {
        Some(_) => Ok(vec![parser.parse_item(text, queue)?]),
        None => parser.parse_batch(text),
    }
}

fn build_origin(caller: &Caller, traceparent: Option<&str>) -> JobOrigin {
    let context = caller.context();
    let user_sub =
        context.and_then(|context| context.user.as_ref()).map(|user| user.sub.to_string());
    let parent_id = context.and_then(|context| context.job.as_ref()).map(|job| job.id.to_string());
    let scheduled_by =
        parent_id.or_else(|| user_sub.clone()).or_else(|| Some(caller.name().into()));
    let traceparent = traceparent.filter(|text| is_valid_traceparent(text)).map(Into::into);
    JobOrigin { scheduled_by, user_sub, traceparent }
}

fn find_caller_installation(
    catalog: &Index,
    caller: &Caller,
    requested_portal: Option<&str>,
) -> Result<Arc<Installation>, EnqueueError> {
    let (Role::Enqueue, Scope { app: Some(app), env: Some(env), portal: token_portal }) =
        (caller.role(), caller.scope())
    else {
        let cause = "this route takes an app token or a context token; admins enqueue under the installation's path";
        return Err(EnqueueErrorKind::BadToken.with_message(cause));
    };
    let not_installed = |portal: &str| {
        EnqueueErrorKind::UndeclaredQueue.with_message(format!(
            "this token reaches no installation in portal {}",
            quote_text(portal)
        ))
    };
    let installations = catalog.get_installations_by_portal(app, env);
    match (token_portal.as_deref(), requested_portal) {
        (Some(portal), Some(requested)) if portal != requested => Err(not_installed(requested)),
        (Some(portal), _) | (_, Some(portal)) => installations
            .and_then(|installations| installations.get(portal))
            .cloned()
            .ok_or_else(|| not_installed(portal)),
        (None, None) if installations.is_some_and(|installations| installations.len() > 1) => {
            Err(EnqueueErrorKind::Malformed.with_message(format!(
                "the app is installed in several portals; name one in the {PORTAL_KEY} header"
            )))
        }
        (None, None) => installations
            .and_then(|installations| installations.values().next())
            .cloned()
            .ok_or_else(|| {
                EnqueueErrorKind::UndeclaredQueue.with_message("the app is installed in no portal")
            }),
    }
}
