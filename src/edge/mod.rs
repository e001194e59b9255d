//! The public reverse proxy: it routes to an installation by host, blocks the reserved path,
//! and adds the user's signed identity.
//!
//! It reads only the catalog, so it keeps serving while the database is unavailable.

mod cookies;
mod error;
mod forwarding;
mod identity;
mod jwks;
mod signing_key;
mod target;
mod users;
mod websocket;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Version, header::HOST, request::Parts};
use http_body::Body as _;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use ipnet::IpNet;

use self::{error::ProxyError, jwks::KeySets};
use crate::{
    catalog::Catalog,
    fairness::TenantKey,
    model::Installation,
    net::client::{self, Egress, NetworkScope, ResponseBody, Route, SendError},
    net::server::Peer,
    protocol::{
        context::RequestBuildError,
        header_rule::{self, Sender},
    },
    telemetry::metrics::{METRICS, Responder},
};

/// The edge's own response, or the app's.
pub type Body = Either<Full<Bytes>, ResponseBody>;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long an app may take to start its response. Long polling needs it high.
    pub response_timeout: Duration,
    /// The age at which published keys are fetched again. A revoked key stays valid for about this long.
    pub key_refresh_interval: Duration,
    /// The minimum time between fetches for unknown keys, which any forged token can cause.
    pub key_retry_interval: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            response_timeout: Duration::from_secs(60),
            key_refresh_interval: Duration::from_mins(5),
            key_retry_interval: Duration::from_secs(2),
        }
    }
}

#[derive(Clone)]
pub struct Edge(Arc<EdgeState>);

struct EdgeState {
    catalog: Catalog,
    egress: Egress,
    trusted_proxies: Vec<IpNet>,
    key_sets: KeySets,
}

impl Edge {
    pub fn new(catalog: Catalog, egress: Egress, trusted_proxies: Vec<IpNet>) -> Self {
        Self::with_timing(catalog, egress, trusted_proxies, Timing::default())
    }

    pub fn with_timing(
        catalog: Catalog,
        egress: Egress,
        trusted_proxies: Vec<IpNet>,
        timing: Timing,
    ) -> Self {
        let key_sets = KeySets::new(egress.clone(), timing);
        let egress = egress.with_response_timeout(timing.response_timeout);
        Self(Arc::new(EdgeState { catalog, egress, trusted_proxies, key_sets }))
    }

    /// The future does not borrow the edge, so a listener's handler can return it as it is.
    pub fn handle(
        &self,
        request: Request<Incoming>,
        peer: Peer,
    ) -> impl Future<Output = Response<Body>> + Send + use<> {
        let (edge, (mut head, body)) = (self.0.clone(), request.into_parts());
        async move {
            let started_at = Instant::now();
            let (responder, response) = match edge.proxy(&mut head, body, &peer, started_at).await {
                Ok(response) => (Responder::App, response.map(Either::Right)),
                Err(error) => (Responder::Gateway, error.to_response().map(Either::Left)),
            };
            METRICS.edge.record_response(responder, response.status(), started_at.elapsed());
            response
        }
    }
}

impl EdgeState {
    async fn proxy(
        &self,
        head: &mut Parts,
        body: Incoming,
        peer: &Peer,
        started_at: Instant,
    ) -> Result<Response<ResponseBody>, ProxyError> {
        target::validate(head)?;
        let authority = target::get_authority(head)?;
        let installation = self.find_installation(&authority)?;
        let app = &installation.environment.url;
        target::prepend_base_path(app, &mut head.uri)?;
        let client_tunnel = websocket::take_client_upgrade(head);
        // Removal comes first, so that a client's `Connection` cannot name what the gateway adds.
        header_rule::clean_request(&mut head.headers, self.classify_sender(peer));
        cookies::clean(&mut head.headers).map_err(RequestBuildError::from)?;
        // Acquired first, so that requests that wait for signing keys also count as the tenant's.
        let tenant = TenantKey::of(&installation);
        let permit = self.egress.acquire_share(tenant).await?;
        let user = match &installation.portal.identity {
            // Boxed, so that the future stays small for a portal without users.
            Some(identity) => {
                Box::pin(users::identify(&head.headers, identity, &self.key_sets, tenant)).await?
            }
            None => None,
        };

        // Called again for a retry, so that no request is cloned in advance.
        let build_request = |body| -> Result<_, RequestBuildError> {
            let mut request = Request::new(body);
            *request.method_mut() = head.method.clone();
            *request.uri_mut() = head.uri.clone();
            let headers = request.headers_mut();
            *headers = identity::build_headers(user.as_ref(), &installation, started_at)?;
            for (name, value) in head.headers.iter().filter(|(name, _)| **name != HOST) {
                headers.append(name, value.clone());
            }
            forwarding::write_headers(headers, peer, &authority)?;
            // Last, since these may replace `Authorization`.
            for (name, value) in &installation.environment.headers {
                headers.insert(name, value.clone());
            }
            if client_tunnel.is_some() {
                websocket::write_headers(headers);
            }
            Ok(request)
        };
        let is_retryable = body.is_end_stream() && head.method.is_idempotent();
        let build_retry =
            || is_retryable.then(|| build_request(client::Body::default()).ok()).flatten();
        // An app that declines an upgrade may stop reading HTTP from that connection.
        let route =
            Route { scope: NetworkScope::AppNetworks, fresh_connection: client_tunnel.is_some() };
        let mut request = build_request(body.into())?;
        let result = self.egress.send_with_retry(app, &mut request, route, build_retry).await;
        let mut response = result.inspect_err(|error| log_failure(&installation, error))?;

        let app_tunnel = websocket::take_app_upgrade(&mut response);
        header_rule::clean_response(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let (client, app) =
                client_tunnel.zip(app_tunnel).ok_or(ProxyError::UnrequestedUpgrade)?;
            websocket::write_headers(response.headers_mut());
            tokio::spawn(websocket::run_tunnel(client, app, permit));
        } else {
            response.body_mut().attach_permit(permit);
        }
        Ok(response)
    }

    fn find_installation(&self, authority: &HeaderValue) -> Result<Arc<Installation>, ProxyError> {
        let host = target::normalize_host(authority)?;
        let found = self.catalog.read().find_installation_by_host(&host).cloned();
        found.filter(|installation| installation.active).ok_or(ProxyError::NotFound)
    }

    fn classify_sender(&self, peer: &Peer) -> Sender {
        let trusted = self.trusted_proxies.iter().any(|proxies| proxies.contains(&peer.addr.ip()));
        if trusted { Sender::TrustedProxy } else { Sender::Untrusted }
    }
}

/// The response omits the cause, so the log must have it.
fn log_failure(installation: &Installation, cause: &SendError) {
    if cause.request_body_error().is_some() {
        return;
    }
    let Installation { environment, portal, .. } = installation;
    let (app, env, portal) = (&environment.app, &environment.name, &portal.key);
    tracing::warn!(app, env, portal, %cause, "the edge got no response from an app");
}
