//! The edge's own error responses. They are public, so none names an address.

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{ALLOW, CONNECTION, RETRY_AFTER},
};
use http_body_util::Full;

use crate::{
    net::client::{ConnectError, SendError, ShareExceeded},
    protocol::{context::RequestBuildError, path_rule::InvalidPath, problem_json::ProblemJson},
};

#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    /// The same for an unknown host, an inactive installation and the reserved path.
    #[error("there is nothing at this address")]
    NotFound,
    #[error("the request must name one host, as a name with an optional port")]
    BadHost,
    #[error(transparent)]
    InvalidPath(InvalidPath),
    #[error("the path leads outside the app")]
    OutsideApp,
    #[error("CONNECT and TRACE are not supported")]
    UnsupportedMethod,
    #[error("the only transfer coding supported is chunked")]
    TransferCoding,
    #[error("the token lists more than {0} bytes of permissions")]
    TooManyPermissions(usize),
    #[error("the request cannot be forwarded")]
    Unsendable(#[from] RequestBuildError),
    #[error("the app sent no valid response")]
    Upstream(SendError),
    #[error("the app switched to a protocol that was not requested")]
    UnrequestedUpgrade,
    #[error("timed out waiting for the app")]
    TimedOut,
    #[error(transparent)]
    ShareExceeded(#[from] ShareExceeded),
    #[error("all of the edge's connections to apps are in use")]
    PoolExhausted,
}

impl From<InvalidPath> for ProxyError {
    fn from(error: InvalidPath) -> Self {
        match error {
            InvalidPath::Reserved => Self::NotFound,
            malformed => Self::InvalidPath(malformed),
        }
    }
}

impl From<SendError> for ProxyError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::ResponseTimeout(_) | SendError::NoConnection(ConnectError::TimedOut) => {
                Self::TimedOut
            }
            SendError::NoConnection(ConnectError::PoolExhausted) => Self::PoolExhausted,
            other => Self::Upstream(other),
        }
    }
}

impl ProxyError {
    pub fn to_response(&self) -> Response<Full<Bytes>> {
        let mut response = self.to_problem().into_response();
        let headers = response.headers_mut();
        match self {
            Self::UnsupportedMethod => {
                let methods = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS";
                headers.insert(ALLOW, HeaderValue::from_static(methods));
            }
            Self::ShareExceeded(_) | Self::PoolExhausted => {
                headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
                // Clients that retry at once would never be idle, and so would fill the listener.
                headers.insert(CONNECTION, HeaderValue::from_static("close"));
            }
            _ => {}
        }
        response
    }

    fn to_problem(&self) -> ProblemJson {
        let (status, code) = match self {
            Self::NotFound => (StatusCode::NOT_FOUND, "not-found"),
            Self::BadHost => (StatusCode::BAD_REQUEST, "bad-host"),
            Self::InvalidPath(_) | Self::OutsideApp => (StatusCode::BAD_REQUEST, "bad-path"),
            Self::UnsupportedMethod => (StatusCode::METHOD_NOT_ALLOWED, "method-not-allowed"),
            Self::TransferCoding => (StatusCode::BAD_REQUEST, "bad-body"),
            Self::TooManyPermissions(_) => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "too-many-permissions")
            }
            Self::Unsendable(_) => (StatusCode::BAD_REQUEST, "bad-request"),
            Self::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "gateway-timeout"),
            Self::ShareExceeded(_) | Self::PoolExhausted => {
                (StatusCode::SERVICE_UNAVAILABLE, "busy")
            }
            Self::Upstream(error) if let Some(error) = error.request_body_error() => {
                return error.to_problem();
            }
            Self::Upstream(_) | Self::UnrequestedUpgrade => {
                (StatusCode::BAD_GATEWAY, "bad-gateway")
            }
        };
        ProblemJson::new(status, code, self)
    }
}
