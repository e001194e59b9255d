//! The ways in which a statement fails, which callers must treat differently.

use sqlx::postgres::{PgDatabaseError, PgSeverity};

#[derive(Debug, thiserror::Error)]
pub enum DbError {
    /// A write may or may not have committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(sqlx::Error),
    /// Rolled back because another transaction held a lock. A retry may succeed.
    #[error("database lock conflict: {0}")]
    Contended(sqlx::Error),
    /// Rolled back for another reason.
    #[error("the database rejected a statement: {0}")]
    Rejected(sqlx::Error),
    /// No statement was sent.
    #[error("the tenant's share of database connections was exhausted for {} s", .0.as_secs())]
    PoolShareExhausted(std::time::Duration),
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
}

pub type DbResult<T> = Result<T, DbError>;

impl DbError {
    pub fn timed_out() -> Self {
        Self::Unavailable(std::io::Error::from(std::io::ErrorKind::TimedOut).into())
    }

    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }

    fn has_code(&self, matches: impl Fn(&str) -> bool) -> bool {
        let (Self::Rejected(sqlx::Error::Database(reply))
        | Self::Unavailable(sqlx::Error::Database(reply))) = self
        else {
            return false;
        };
        reply.code().is_some_and(|code| matches(&code))
    }

    /// Whether the cause is a value that Postgres cannot store, such as text with a NUL.
    pub fn is_bad_value(&self) -> bool {
        self.has_code(|code| ["22021", "22P05"].contains(&code))
    }

    /// Whether the statement's data is at fault: an invalid value or a violated constraint.
    pub fn is_data_error(&self) -> bool {
        self.has_code(|code| code.starts_with("22") || code.starts_with("23"))
    }

    /// Whether a statement was sent, and the gateway or the server ended it for its duration.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Unavailable(sqlx::Error::Io(cause)) if cause.kind() == std::io::ErrorKind::TimedOut)
            || self.has_code(|code| code == "57014")
    }

    /// Whether the statement certainly wrote nothing.
    pub fn is_rolled_back(&self) -> bool {
        matches!(self, Self::Contended(_) | Self::Rejected(_))
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        if let sqlx::Error::ColumnDecode { .. } | sqlx::Error::ColumnNotFound(_) = error {
            return Self::unreadable(error);
        }
        let reply =
            error.as_database_error().and_then(|reply| reply.try_downcast_ref::<PgDatabaseError>());
        let Some(code) =
            reply.filter(|reply| reply.severity() == PgSeverity::Error).map(PgDatabaseError::code)
        else {
            return Self::Unavailable(error);
        };
        match (code, code.get(..2)) {
            ("55P03", _) | (_, Some("40")) => Self::Contended(error),
            // A standby after a failover; a broken connection, no resources, a shutdown or failing storage.
            ("25006", _) | (_, Some("08" | "53" | "57" | "58")) => Self::Unavailable(error),
            _ => Self::Rejected(error),
        }
    }
}
