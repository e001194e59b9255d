//! Forwarding a running job's request to a service, under the app's identity.

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, Uri, header};
use serde_json::json;

use crate::{
    clock::Clock,
    control::{
        Caller, ControlError, ControlResult, Dependencies,
        access::{TenantResolver, require_active},
        audit::queries::insert_audit_entry,
        jobs::queries::find_queue_of_running_job,
    },
    db::Database,
    fairness::TenantKey,
    model::{Approval, Installation, QueueId, Service, quote_text},
    net::client::{Egress, NetworkScope, ResponseBody, Route},
    protocol::{
        context::{Claims, REQUEST_LIFETIME},
        header_rule::{self, Sender},
        path_rule,
    },
};

pub struct ServiceProxy {
    database: Database,
    resolver: TenantResolver,
    egress: Egress,
    clock: Clock,
}

/// A call that the manifest, the portal and the service's registration all allow.
struct AuthorizedCall {
    service: Arc<Service>,
    installation: Arc<Installation>,
    approval: Approval,
}

impl ServiceProxy {
    pub(in crate::control) fn new(dependencies: &Dependencies) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            egress: dependencies.egress.clone(),
            clock: dependencies.engine.clock.clone(),
        }
    }

    /// The URI of `request` is the path and query relative to the service's URL.
    pub async fn call_service(
        &self,
        caller: &Caller,
        name: &str,
        request: Request<Bytes>,
    ) -> ControlResult<Response<ResponseBody>> {
        let context = caller.context().and_then(|context| Some((context, context.job.as_ref()?)));
        let (context, job) = context.ok_or_else(|| {
            let cause = "only a running job calls services, with its context token";
            ControlError::Forbidden(cause.into())
        })?;
        let (method, path) = (request.method(), request.uri().path());
        let mut connection = self.database.acquire(self.resolver.resolve_caller(caller)).await?;
        let queue = find_queue_of_running_job(&mut connection, job.id).await?;
        let call = self.authorize_call(queue, name, method, path);
        let detail = json!({
            "service": name, "job": job.id, "method": method.as_str(), "path": path,
            "refused": call.as_ref().err().map(ToString::to_string),
        });
        // Before the call, so that no call is made without an audit entry.
        let (now, scope) = (self.clock.now(), caller.scope());
        insert_audit_entry(&mut connection, now, caller, "service.call", scope, &detail).await?;
        drop(connection);
        let call = call?;
        let share = self.egress.acquire_share(TenantKey::of(&call.installation)).await?;
        let mut response = self.forward_request(call, context, request).await?;
        response.body_mut().attach_permit(share);
        Ok(response)
    }

    /// `queue` is that of the calling job, if it is running.
    fn authorize_call(
        &self,
        queue: Option<QueueId>,
        name: &str,
        method: &Method,
        path: &str,
    ) -> ControlResult<AuthorizedCall> {
        let forbid = |cause: &str| {
            ControlError::Forbidden(format!("the service {} {cause}", quote_text(name)))
        };
        let catalog = self.resolver.read_catalog();
        let queue = queue.and_then(|queue| catalog.get_queue(queue));
        let queue =
            queue.ok_or_else(|| ControlError::Forbidden("the job is not running".into()))?;
        let installation = queue.installation.clone();
        require_active(&installation)?;
        // An admin's schedule may outlive the manifest that declared its services.
        let is_declared = installation.environment.manifest.declared_services().contains(name);
        if !is_declared || !queue.rules().policy.services.iter().any(|service| service == name) {
            return Err(forbid("is not declared for this job in the manifest"));
        }
        let approval = installation.approved_services.iter().find(|entry| entry.name == name);
        let approval = approval.cloned().ok_or_else(|| forbid("is not approved in this portal"))?;
        let service =
            catalog.get_service(name).cloned().ok_or_else(|| forbid("is not registered"))?;
        if !service.in_jobs {
            return Err(forbid("does not allow calls from jobs"));
        }
        if !service.methods.iter().any(|allowed| allowed == method.as_str()) {
            return Err(forbid(&format!("does not allow the method {method}")));
        }
        if !path_rule::stays_inside(path) {
            return Err(forbid("cannot be called with a path that may leave its URL"));
        }
        Ok(AuthorizedCall { service, installation, approval })
    }

    async fn forward_request(
        &self,
        AuthorizedCall { service, installation, approval }: AuthorizedCall,
        context: &Claims<'static>,
        request: Request<Bytes>,
    ) -> ControlResult<Response<ResponseBody>> {
        let now = self.clock.real_now();
        let (mut head, body) = request.into_parts();
        let relative_uri = head.uri.path_and_query().map_or("/", |uri| uri.as_str());
        head.uri = Uri::try_from([service.url.base_path(), relative_uri].concat())
            .map_err(|cause| ControlError::invalid("path", cause))?;
        header_rule::clean_request(&mut head.headers, Sender::Untrusted);
        head.headers.remove(header::AUTHORIZATION);
        head.headers.remove(header::COOKIE);
        let exp = context.exp.min((now + REQUEST_LIFETIME).seconds());
        let claims = Claims { user: None, service: Some(approval), exp, ..context.clone() };
        claims
            .write_headers(&mut head.headers, &installation, &service.signing_keys, now)
            .map_err(|cause| ControlError::invalid("", cause))?;

        // A call may not be idempotent, so it never uses an idle connection, which may be stale.
        let route = Route { scope: NetworkScope::AppNetworks, fresh_connection: true };
        let timeout = Duration::from_secs((context.exp - now.seconds()).max(1).unsigned_abs());
        let send = self.egress.send(&service.url, Request::from_parts(head, body.into()), route);
        let result = tokio::time::timeout(timeout, send).await;
        let to_error = |cause: &dyn Display| {
            // Only the log gets the cause, which may contain an internal address.
            tracing::warn!(service = service.name, %cause, "a service did not respond");
            ControlError::Upstream(format!("the service {} did not respond", service.name))
        };
        let mut response =
            result.map_err(|cause| to_error(&cause))?.map_err(|cause| to_error(&cause))?;
        header_rule::clean_response(response.headers_mut());
        Ok(response)
    }
}
