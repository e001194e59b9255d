//! The HTTP API. A handler only translates: the services in `control` authorize and do the work.

mod admin;
mod auth;
mod enqueue;
mod environments;
mod error;
mod extract;
mod health;
mod installations;
mod jobs;
mod metrics;
mod openapi;
mod portals;
mod request_body;
mod response_body;
mod responses;
mod schedules;
mod services;

use std::sync::Arc;

use axum::{Router, body::Body, routing::get};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
pub use openapi::build_document;
use tower_service::Service;
use utoipa_axum::router::OpenApiRouter;

pub use self::{
    admin::Now,
    enqueue::AcceptedBatch,
    environments::App,
    extract::CascadeQuery,
    jobs::{Cancelled, Job},
    responses::ListItem,
};
use self::{error::ApiError, response_body::charge_response};
use crate::{
    control::{
        Control,
        access::{AuthFailureLimiter, CallerSlot},
    },
    net::server::{Peer, TimedBody},
};

const PREFIX: &str = "/api/v1";

/// The callers that a listener serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// App tokens and context tokens, on the routes that they may use.
    Apps,
    Everyone,
    /// Everyone, and the clock can be moved.
    Developer,
}

struct ListenerState {
    control: Arc<Control>,
    audience: Audience,
    auth_limiter: Arc<AuthFailureLimiter>,
}

type ApiState = Arc<ListenerState>;
type Routes = OpenApiRouter<ApiState>;

fn build_routes(audience: Audience) -> Routes {
    let app_routes = Routes::new()
        .merge(enqueue::build_app_routes())
        .merge(jobs::build_app_routes())
        .merge(services::build_app_routes());
    if audience == Audience::Apps {
        return app_routes;
    }
    let admin_routes = [
        enqueue::build_admin_routes(),
        jobs::build_admin_routes(),
        services::build_admin_routes(),
        environments::build_routes(),
        installations::build_routes(),
        portals::build_routes(),
        schedules::build_routes(),
        admin::build_routes(),
    ];
    let clock = (audience == Audience::Developer).then(admin::build_clock_routes);
    admin_routes.into_iter().chain(clock).fold(app_routes, Routes::merge)
}

#[derive(Clone)]
pub struct ApiServer {
    router: Router,
    control: Arc<Control>,
}

impl ApiServer {
    pub fn new(
        control: Arc<Control>,
        audience: Audience,
        auth_limiter: Arc<AuthFailureLimiter>,
    ) -> Self {
        let state = ListenerState { control: control.clone(), audience, auth_limiter };
        let api =
            Router::from(build_routes(audience)).route("/openapi.json", get(openapi::get_document));
        let mut router = Router::new();
        if audience != Audience::Apps {
            router = router.route("/metrics", get(metrics::get_metrics));
        }
        let router = router
            .nest(PREFIX, api)
            .merge(health::build_routes())
            .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "not-found", "no such route"))
            .method_not_allowed_fallback(async || {
                let detail = "this route does not allow that method";
                ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method-not-allowed", detail)
            });
        Self { router: router.with_state(Arc::new(state)), control }
    }

    /// Serves more routes on the same listener.
    pub fn merge_routes(self, routes: Router) -> Self {
        Self { router: self.router.merge(routes), ..self }
    }

    pub fn handle_request(
        &self,
        mut request: Request<Incoming>,
        peer: Peer,
    ) -> impl Future<Output = Response<Body>> + use<> {
        let (control, caller) = (self.control.clone(), CallerSlot::default());
        let is_read_only = request.method().is_safe();
        request.extensions_mut().insert(peer);
        request.extensions_mut().insert(caller.clone());
        let routed = self.router.clone().call(request.map(TimedBody::new));
        async move {
            let Ok(response) = routed.await;
            charge_response(&control, &caller, is_read_only, response).await
        }
    }
}
