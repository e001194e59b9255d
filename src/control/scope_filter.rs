//! Restricting a query to a [`Scope`].

use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};

use crate::model::Scope;

/// A condition on the columns `app`, `env` and `portal`, for the scope bound as `$1` to `$3`.
macro_rules! in_scope {
    () => {
        "($1::text IS NULL OR app = $1) AND ($2::text IS NULL OR env = $2) AND ($3::text IS NULL OR portal = $3)"
    };
}
pub(super) use in_scope;

/// Starts a query whose first three parameters are `scope`.
pub(super) fn bind_scope<'q, T: for<'r> FromRow<'r, PgRow>>(
    sql: &'static str,
    scope: &'q Scope,
) -> QueryAs<'q, Postgres, T, PgArguments> {
    sqlx::query_as(sql).bind(&scope.app).bind(&scope.env).bind(&scope.portal)
}
