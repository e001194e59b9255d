//! The table `audit`.

use std::ops::Range;

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    control::{
        Caller,
        scope_filter::{bind_scope, in_scope},
    },
    db::DbResult,
    model::{Scope, Timestamp},
};

#[derive(sqlx::FromRow)]
pub struct AuditRow {
    pub id: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    #[sqlx(flatten)]
    pub scope: Scope,
    pub detail: Value,
    pub detail_bytes: i64,
}

pub async fn insert_audit_entry(
    connection: &mut PgConnection,
    now: Timestamp,
    caller: &Caller,
    action: &str,
    scope: &Scope,
    detail: &Value,
) -> DbResult<()> {
    let query = "INSERT INTO onegate.audit (app, env, portal, at, actor, action, detail) VALUES ($1, $2, $3, $4, $5, $6, $7::json)";
    let query = bind_scope::<()>(query, scope).bind(now).bind(caller.name()).bind(action);
    query.bind(detail.to_string()).fetch_all(connection).await?;
    Ok(())
}

/// The id of the latest entry that deleted an app, environment or portal that `scope` names.
pub async fn find_last_deletion(
    connection: &mut PgConnection,
    scope: &Scope,
) -> DbResult<Option<i64>> {
    let query = "SELECT max(id) FROM onegate.audit
                 WHERE action IN ('environment.delete', 'portal.delete')
                   AND (portal = $3 OR app = $1 AND (env = $2 OR detail->>'wholeApp' = 'true'))";
    let (id,) = bind_scope(query, scope).fetch_one(connection).await?;
    Ok(id)
}

/// Newest first, ending with the row whose `detail` takes the total to `byte_limit`.
pub async fn list_audit_entries(
    connection: &mut PgConnection,
    scope: &Scope,
    ids: Range<i64>,
    row_limit: i64,
    byte_limit: i64,
) -> DbResult<Vec<AuditRow>> {
    let query = concat!(
        "SELECT * FROM (
             SELECT *, sum(detail_bytes) OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING) AS total_bytes
             FROM (SELECT *, octet_length(detail::text)::bigint AS detail_bytes FROM onegate.audit
                   WHERE ", in_scope!(), " AND id >= $4 AND id < $5 ORDER BY id DESC LIMIT $6) entry) entry
         WHERE total_bytes - detail_bytes < $7 ORDER BY id DESC"
    );
    let query = bind_scope(query, scope).persistent(false).bind(ids.start).bind(ids.end);
    Ok(query.bind(row_limit).bind(byte_limit).fetch_all(connection).await?)
}
