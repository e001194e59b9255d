//! The dashboard: pages rendered on the server, on the same services as the API.
//!
//! Every page works without scripts. `assets/dashboard.js` adds live updates by fetching the same page again.

mod assets;
mod chart;
mod cookies;
mod error;
mod form_fields;
mod format;
mod links;
mod page_context;
mod pages;
mod security;
mod sign_in;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware::{from_fn, from_fn_with_state},
    response::Redirect,
    routing::get,
};
pub use sign_in::create_sign_in_link;

use crate::control::{Control, access::AuthFailureLimiter};

const ROOT: &str = "/dashboard";
const MAX_FORM_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Dashboard {
    pub control: Arc<Control>,
    pub auth_limiter: Arc<AuthFailureLimiter>,
    pub is_clock_movable: bool,
}

impl Dashboard {
    /// Its requests must carry their `Peer`.
    pub fn into_router(self) -> Router {
        let pages = pages::build_routes(self.is_clock_movable)
            .layer(from_fn_with_state(self.clone(), page_context::require_sign_in))
            .merge(sign_in::build_routes().with_state(self))
            .merge(assets::build_routes())
            .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
            .layer(from_fn(security::enforce_security));
        let to_overview = get(async || Redirect::to(ROOT));
        Router::new()
            .nest(ROOT, pages)
            .route("/", to_overview.clone())
            .route("/dashboard/", to_overview)
    }
}
