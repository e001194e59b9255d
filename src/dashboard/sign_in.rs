//! Signing in, with a token or a link, and out.

use askama::Template;
use axum::{
    Extension, Router,
    extract::{RawQuery, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use http::{HeaderMap, StatusCode, header};

use super::{
    Dashboard, ROOT, assets, cookies,
    error::{PageError, PageResult, render_page},
    form_fields::FormFields,
    links,
};
use crate::{
    control::{Control, ControlError, ControlResult, sign_ins::SIGN_IN_LIFETIME},
    net::server::Peer,
};

pub fn build_routes() -> Router<Dashboard> {
    Router::new()
        .route("/sign-in", get(show_form_or_redeem_link).post(sign_in_with_token))
        .route("/sign-out", post(sign_out))
}

/// A single-use link to the dashboard at `api_url` that signs a browser in as `token`.
pub async fn create_sign_in_link(
    control: &Control,
    api_url: &str,
    token: &str,
) -> ControlResult<String> {
    let caller = control.authenticator.authenticate(token).await?;
    let code =
        control.sign_ins.create_link_code(&caller.ok_or(ControlError::NotFound("token"))?).await?;
    Ok(format!("{api_url}{ROOT}/sign-in?code={code}"))
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    next: &'a str,
    problem: Option<String>,
    in_development: bool,
}

fn render_form(dashboard: &Dashboard, fields: &FormFields, error: Option<PageError>) -> PageResult {
    let status = error.as_ref().map_or(StatusCode::OK, |error| error.status);
    let problem = error.map(|error| error.cause);
    let page = SignInPage {
        next: fields.get("next"),
        problem,
        in_development: dashboard.is_clock_movable,
    };
    Ok((status, render_page(page)?).into_response())
}

async fn show_form_or_redeem_link(
    State(dashboard): State<Dashboard>,
    Extension(peer): Extension<Peer>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> PageResult {
    let fields = FormFields::parse(query.unwrap_or_default().as_bytes());
    let Some(code) = fields.get_optional("code") else {
        return render_form(&dashboard, &fields, None);
    };
    if let Some(cookie) = dashboard.control.sign_ins.redeem_link_code(&code).await? {
        return Ok(redirect_with_cookie(&cookie, ROOT, peer.tls));
    }
    // The same browser may follow its link twice.
    let cookie = cookies::read_cookie(&headers, cookies::SIGN_IN).unwrap_or_default();
    if dashboard.control.sign_ins.authenticate_cookie(&cookie).await?.is_some() {
        return Ok(Redirect::to(ROOT).into_response());
    }
    let cause = "that link has been used or has expired; sign in with a token";
    render_form(&dashboard, &fields, Some(PageError::new(StatusCode::UNAUTHORIZED, cause)))
}

async fn sign_in_with_token(
    State(dashboard): State<Dashboard>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    fields: FormFields,
) -> PageResult {
    // Behind a proxy that terminates TLS, only the browser knows the scheme.
    let origin = headers.get(header::ORIGIN);
    let secure = peer.tls || origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    match create_sign_in(&dashboard, &peer, fields.get("token")).await {
        Ok(cookie) => {
            Ok(redirect_with_cookie(&cookie, links::sanitize_redirect(fields.get("next")), secure))
        }
        Err(error) => render_form(&dashboard, &fields, Some(error)),
    }
}

async fn create_sign_in(
    dashboard: &Dashboard,
    peer: &Peer,
    token: &str,
) -> Result<String, PageError> {
    let caller = dashboard.control.authenticator.authenticate(token).await?;
    if !dashboard.auth_limiter.record_attempt(peer.addr.ip(), token, caller.is_some()) {
        let cause = "too many invalid tokens from this address; wait a few seconds";
        return Err(PageError::new(StatusCode::TOO_MANY_REQUESTS, cause));
    }
    let unknown = || PageError::new(StatusCode::UNAUTHORIZED, "that token is unknown or revoked");
    Ok(dashboard.control.sign_ins.sign_in(&caller.ok_or_else(unknown)?).await?)
}

fn redirect_with_cookie(cookie: &str, next: &str, secure: bool) -> Response {
    let mut response = Redirect::to(next).into_response();
    cookies::set_cookie(&mut response, cookies::SIGN_IN, cookie, SIGN_IN_LIFETIME, secure);
    response
}

async fn sign_out(State(dashboard): State<Dashboard>, headers: HeaderMap) -> PageResult {
    dashboard
        .control
        .sign_ins
        .sign_out(&cookies::read_cookie(&headers, cookies::SIGN_IN).unwrap_or_default())
        .await?;
    let mut response = Redirect::to(&links::build_url("/sign-in", &[])).into_response();
    cookies::clear_cookie(&mut response, cookies::SIGN_IN);
    Ok(response)
}
