//! The API's error response.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};

use crate::{
    control::ControlError,
    protocol::{enqueue::EnqueueError, problem_json::ProblemJson},
};

pub struct ApiError(pub Box<ProblemJson>);

pub type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        Self(Box::new(ProblemJson::new(status, code, detail)))
    }

    pub fn malformed(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", detail)
    }

    pub fn too_large(max_bytes: usize) -> Self {
        let detail = format!("the body is larger than {} MiB", max_bytes >> 20);
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", detail)
    }
}

impl From<EnqueueError> for ApiError {
    fn from(error: EnqueueError) -> Self {
        ControlError::from(error).into()
    }
}

impl From<ControlError> for ApiError {
    fn from(error: ControlError) -> Self {
        let ((status, code), detail) = (error.to_status_and_code(), error.to_string());
        let problems = match error {
            ControlError::Invalid(problems) => problems,
            ControlError::Rejected(error) if !error.problem.path.is_empty() => vec![error.problem],
            ControlError::Internal(_) => {
                tracing::error!(error = detail, "request failed");
                return Self::new(
                    status,
                    code,
                    "internal error; the cause is in the gateway's log",
                );
            }
            _ => Vec::new(),
        };
        Self(Box::new(ProblemJson::new(status, code, detail).with_errors(problems)))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = ProblemJson::into_response::<Body>(*self.0);
        let (name, value) = match response.status() {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, "1")
            }
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
