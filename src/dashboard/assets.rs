//! The style sheet, the script and the icon, compiled into the binary.

use std::{hash::BuildHasher, sync::LazyLock};

use axum::{Router, routing::get};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

const CSS: &str = concat!(
    include_str!("assets/theme.css"),
    include_str!("assets/layout.css"),
    include_str!("assets/controls.css"),
    include_str!("assets/data.css"),
    include_str!("assets/charts.css"),
);

const ASSETS: [(&str, &str, &str); 3] = [
    ("dashboard.css", "text/css; charset=utf-8", CSS),
    ("dashboard.js", "text/javascript; charset=utf-8", include_str!("assets/dashboard.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// It changes with the assets' content, so browsers may cache them.
pub fn build_url(name: &str) -> String {
    static VERSION: LazyLock<u64> =
        LazyLock::new(|| foldhash::quality::FixedState::default().hash_one(ASSETS));
    format!("{}/assets/{name}?v={:x}", super::ROOT, *VERSION)
}

pub fn build_routes() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (name, content_type, content)| {
        let headers = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "max-age=86400")];
        router.route(&format!("/assets/{name}"), get(async move || (headers, content)))
    })
}
