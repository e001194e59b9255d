//! The `application/problem+json` response that every listener sends for an error.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};

use crate::model::{Problem, format_one_line};

const MAX_DETAIL_CHARS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ProblemJson {
    pub status: u16,
    /// The status code's reason phrase.
    #[schema(value_type = String)]
    pub title: Cow<'static, str>,
    /// For programs to match on, such as `not-found` or `ONE-OUT-E-012`.
    #[schema(value_type = String)]
    pub code: Cow<'static, str>,
    /// A human-readable cause.
    pub detail: String,
    /// The validation errors, each with its path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Problem>,
}

impl ProblemJson {
    pub fn new(
        status: StatusCode,
        code: impl Into<Cow<'static, str>>,
        detail: impl ToString,
    ) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().into(),
            code: code.into(),
            detail: format_one_line(&detail.to_string(), MAX_DETAIL_CHARS),
            errors: Vec::new(),
        }
    }

    pub fn with_errors(self, errors: Vec<Problem>) -> Self {
        Self { errors, ..self }
    }

    pub fn into_response<B: From<Bytes>>(self) -> Response<B> {
        // Strings and a number always serialize.
        let json = serde_json::to_vec(&self).unwrap_or_default();
        let mut response = Response::new(Bytes::from(json).into());
        *response.status_mut() =
            StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let content_type = HeaderValue::from_static("application/problem+json");
        response.headers_mut().insert(CONTENT_TYPE, content_type);
        response
    }
}
