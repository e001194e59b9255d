//! The context of a signed-in user's request, which every page and the layout need.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{FromRequestParts, Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use http::{StatusCode, Uri, header, request::Parts};

use super::{
    Dashboard, cookies,
    error::{PageError, PageResult},
    form_fields::FormFields,
    format::{format_duration, format_relative_time},
    links,
};
use crate::{
    control::{Caller, Control, NameQuery, access::CallerSlot, queues::QueueQuery},
    model::{Role, Scope, Timestamp},
};

pub const PAGE_SIZE: u32 = 25;
const NOTICE_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct PageContext {
    pub control: Arc<Control>,
    pub caller: Caller,
    pub now: Timestamp,
    pub is_clock_movable: bool,
    /// Relative to the dashboard's root.
    pub path: String,
    pub query: FormFields,
    /// The flash message of the change that redirected here.
    pub notice: Option<String>,
    /// The page that linked here, or whose form this is.
    pub back_url: String,
}

pub async fn require_sign_in(
    State(dashboard): State<Dashboard>,
    mut request: Request,
    next: Next,
) -> PageResult {
    let (headers, uri, is_page) = (request.headers(), request.uri(), request.method().is_safe());
    let referrer = headers.get(header::REFERER).and_then(|url| Uri::try_from(url.as_bytes()).ok());
    let back_url = referrer.as_ref().and_then(Uri::path_and_query).map_or("", |page| page.as_str());
    let back_url = links::sanitize_redirect(back_url).to_owned();
    let (path, query) =
        (uri.path().to_owned(), FormFields::parse(uri.query().unwrap_or_default().as_bytes()));
    let notice = cookies::read_cookie(headers, cookies::NOTICE).filter(|_| is_page);

    let caller = match cookies::read_cookie(headers, cookies::SIGN_IN) {
        Some(cookie) => dashboard.control.sign_ins.authenticate_cookie(&cookie).await?,
        None => None,
    };
    let Some(caller) = caller else {
        let next_url = if is_page { query.build_url(&path, &[]) } else { back_url };
        return Ok(
            Redirect::to(&links::build_url("/sign-in", &[("next", &next_url)])).into_response()
        );
    };
    CallerSlot::record(request.extensions(), &caller);
    let Dashboard { control, is_clock_movable, .. } = dashboard;
    let context = PageContext {
        now: control.clock.now(),
        control,
        caller,
        is_clock_movable,
        path,
        query,
        notice,
        back_url,
    };
    request.extensions_mut().insert(context.clone());

    let mut response = next.run(request).await;
    if let Some(error) = response.extensions_mut().remove::<PageError>() {
        response = error.render_in_layout(&context);
    }
    if context.notice.is_some() {
        cookies::clear_cookie(&mut response, cookies::NOTICE);
    }
    Ok(response)
}

impl<S: Sync> FromRequestParts<S> for PageContext {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        request.extensions.remove().ok_or(StatusCode::UNAUTHORIZED)
    }
}

/// The response to a form: a redirect to `page`, which shows `notice`.
pub fn redirect_with_notice(page: &str, notice: &str) -> PageResult {
    let mut response: Response = Redirect::to(page).into_response();
    cookies::set_cookie(&mut response, cookies::NOTICE, notice, NOTICE_LIFETIME, false);
    Ok(response)
}

impl PageContext {
    /// Decides only which controls are shown. The services authorize each request.
    pub fn may_write(&self) -> bool {
        matches!(self.caller.role(), Role::Operator | Role::Write)
    }

    pub fn is_unscoped(&self) -> bool {
        *self.caller.scope() == Scope::default()
    }

    pub fn is_in_section(&self, section: &str) -> bool {
        self.path.split('/').nth(1) == Some(section)
    }

    /// This page with one field of its query replaced.
    pub fn build_url_with(&self, name: &str, value: &str) -> String {
        self.query.build_url(&self.path, &[(name, value)])
    }

    pub fn build_unfiltered_url(&self) -> String {
        links::build_url(&self.path, &[])
    }

    /// Another page, within the same app, environment and portal.
    pub fn build_scoped_url(&self, page: &str, name: &str, value: &str) -> String {
        links::build_scoped_url(page, &self.query.to_scope(), &[(name, value)])
    }

    pub fn format_relative(&self, time: &Timestamp) -> String {
        format_relative_time(*time, self.now)
    }

    pub fn format_age(&self, time: &Timestamp) -> String {
        format_duration(self.now.since(*time))
    }

    pub fn to_queue_query(&self) -> QueueQuery {
        QueueQuery {
            scope: self.query.to_scope(),
            search: self.query.get("search").into(),
            cursor: self.query.get("cursor").into(),
            limit: PAGE_SIZE as usize,
        }
    }

    pub fn to_name_query(&self) -> NameQuery {
        let [search, cursor] = ["search", "cursor"].map(|name| self.query.get_optional(name));
        NameQuery { search, cursor, limit: Some(PAGE_SIZE) }
    }
}
