//! The pages behind the sign-in. A handler only translates: the services authorize and do the work.

mod admin;
mod clock;
mod jobs;
mod overview;
mod queues;
mod schedules;
mod tenants;
mod tokens;

use axum::{Router, routing::get};
use serde::Deserialize;

use super::{
    error::PageError,
    page_context::{PAGE_SIZE, PageContext},
};
use crate::{
    control::{ControlError, Page},
    model::Scope,
};

/// What every page and its template use.
mod prelude {
    pub(super) use askama::Template;
    pub(super) use axum::{
        Router,
        extract::Path,
        routing::{get, post},
    };

    pub(super) use crate::{
        control::{ControlError, Page},
        dashboard::{
            assets,
            error::{PageError, PageResult, render_page},
            form_fields::FormFields,
            format::*,
            links,
            page_context::{PAGE_SIZE, PageContext, redirect_with_notice},
        },
    };
}

pub fn build_routes(is_clock_movable: bool) -> Router {
    let sections = [
        jobs::build_routes(),
        schedules::build_routes(),
        queues::build_routes(),
        tenants::build_routes(),
        tokens::build_routes(),
        admin::build_routes(),
    ];
    let overview = Router::new().route("/", get(overview::show_overview));
    let all = sections
        .into_iter()
        .chain(is_clock_movable.then(clock::build_routes))
        .fold(overview, Router::merge);
    all.fallback(async || PageError::from(ControlError::NotFound("page")))
}

#[derive(Deserialize)]
struct QueuePath {
    app: String,
    env: String,
    portal: String,
    name: String,
}

impl QueuePath {
    fn to_scope(&self) -> Scope {
        Scope::environment(&self.app, &self.env).in_portal(&self.portal)
    }
}

/// Searches and paginates a list that its service returns whole. The cursor is an offset.
fn paginate_list<T>(all: Vec<T>, context: &PageContext, to_text: impl Fn(&T) -> String) -> Page<T> {
    let search = context.query.get("search").to_lowercase();
    let offset: usize = context.query.get("cursor").parse().unwrap_or_default();
    let mut found =
        all.into_iter().filter(|item| to_text(item).to_lowercase().contains(&search)).skip(offset);
    let items: Vec<_> = found.by_ref().take(PAGE_SIZE as usize).collect();
    Page { next_cursor: found.next().map(|_| (offset + items.len()).to_string()), items }
}
