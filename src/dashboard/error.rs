//! Rendering a page, or an error page.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

use super::{
    assets,
    format::{format_scope, format_sentence, format_variant},
    page_context::PageContext,
};
use crate::control::ControlError;

pub type PageResult = Result<Response, PageError>;

#[derive(Clone)]
pub struct PageError {
    pub status: StatusCode,
    pub cause: String,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    context: &'a PageContext,
    error: &'a PageError,
}

#[derive(Template)]
#[template(path = "error_standalone.html")]
struct StandaloneErrorPage<'a> {
    error: &'a PageError,
}

pub fn render_page(page: impl Template) -> PageResult {
    Ok(Html(page.render().map_err(PageError::internal)?).into_response())
}

impl PageError {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: format_sentence(&cause.to_string()) }
    }

    pub fn malformed(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    fn internal(error: impl ToString) -> Self {
        tracing::error!(error = error.to_string(), "cannot render a page");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the cause is in the gateway's log")
    }

    fn get_title(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::SERVICE_UNAVAILABLE => "Temporarily unavailable",
            status if status.is_server_error() => "Internal error",
            _ => "Request failed",
        }
    }

    /// With the navigation, for a signed-in user.
    pub fn render_in_layout(&self, context: &PageContext) -> Response {
        self.build_response(ErrorPage { context, error: self })
    }

    fn build_response(&self, page: impl Template) -> Response {
        (self.status, Html(page.render().unwrap_or_default())).into_response()
    }
}

impl From<ControlError> for PageError {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Upstream(_) | ControlError::Internal(_) => Self::internal(error),
            _ => Self::new(error.to_status_and_code().0, error),
        }
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let mut response = self.build_response(StandaloneErrorPage { error: &self });
        response.extensions_mut().insert(self);
        response
    }
}
