//! The error of a control operation.

use http::StatusCode;

use crate::{
    db::DbError,
    model::Problem,
    net::client::ShareExceeded,
    protocol::enqueue::{EnqueueError, EnqueueErrorKind},
};

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0}")]
    Forbidden(String),
    /// Also for an object outside the caller's scope, so that its existence is not disclosed.
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Conflict(String),
    #[error("{}", summarize_problems(.0))]
    Invalid(Vec<Problem>),
    #[error(transparent)]
    Rejected(#[from] EnqueueError),
    /// The transaction was rolled back by a lock timeout or a deadlock.
    #[error(
        "database lock timeout: another transaction holds a row lock on a job or schedule, as an \
         open transaction does after onegate.cancel; nothing was changed"
    )]
    LockTimeout,
    /// A service that a job called did not respond.
    #[error("{0}")]
    Upstream(String),
    #[error(transparent)]
    ShareExceeded(#[from] ShareExceeded),
    #[error(transparent)]
    Internal(DbError),
}

pub type ControlResult<T> = Result<T, ControlError>;

fn summarize_problems(problems: &[Problem]) -> String {
    match problems {
        [] => "the input is not valid".into(),
        [only] => only.to_string(),
        [first, rest @ ..] => format!("{first} (and {} more)", rest.len()),
    }
}

impl ControlError {
    pub fn invalid(path: &str, message: impl ToString) -> Self {
        Self::Invalid(vec![Problem::new(path, message)])
    }

    /// A transient failure, which the caller should retry.
    pub fn unavailable(cause: impl ToString) -> Self {
        EnqueueErrorKind::DatabaseUnavailable.with_message(cause).into()
    }

    pub fn database_unavailable() -> Self {
        Self::unavailable("the database is unavailable; retry later")
    }

    pub fn to_status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
            Self::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Self::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
            Self::Rejected(error) => error.reason.status_and_code(),
            Self::LockTimeout => EnqueueErrorKind::DatabaseUnavailable.status_and_code(),
            Self::Upstream(_) => (StatusCode::BAD_GATEWAY, "service-unreachable"),
            Self::ShareExceeded(_) => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            Self::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        }
    }
}

impl From<Vec<Problem>> for ControlError {
    fn from(problems: Vec<Problem>) -> Self {
        Self::Invalid(problems)
    }
}

impl From<DbError> for ControlError {
    fn from(error: DbError) -> Self {
        match error {
            DbError::Unavailable(_) => {
                tracing::debug!(%error, "request failed");
                Self::database_unavailable()
            }
            DbError::Contended(_) => Self::LockTimeout,
            DbError::PoolShareExhausted(_) => Self::unavailable(error),
            _ if error.is_bad_value() => Self::invalid("", "text cannot hold a NUL character"),
            _ => Self::Internal(error),
        }
    }
}
