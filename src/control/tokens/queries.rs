//! The table `tokens`.

use sqlx::PgConnection;

use crate::{
    control::scope_filter::{bind_scope, in_scope},
    db::DbResult,
    model::{Role, Scope, Timestamp, Token, TokenHash, TokenId},
};

#[derive(sqlx::FromRow)]
pub struct TokenRow {
    #[sqlx(flatten)]
    pub token: Token,
    pub created_at: Timestamp,
}

/// All tokens, or only the one with `id`.
pub async fn list_tokens(
    connection: &mut PgConnection,
    id: Option<TokenId>,
) -> DbResult<Vec<TokenRow>> {
    let query =
        "SELECT * FROM onegate.tokens WHERE $1::uuid IS NULL OR id = $1 ORDER BY created_at, id";
    Ok(sqlx::query_as(query).bind(id).fetch_all(connection).await?)
}

pub async fn insert_token(
    connection: &mut PgConnection,
    hash: TokenHash,
    name: &str,
    role: Role,
    scope: &Scope,
    now: Timestamp,
) -> DbResult<TokenRow> {
    let query = "INSERT INTO onegate.tokens (app, env, portal, hash, name, role, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *";
    let query = bind_scope(query, scope).bind(hash).bind(name).bind(role).bind(now);
    Ok(query.fetch_one(connection).await?)
}

/// Makes `hash` the only token from `--admin-token`. Returns the ids that were added or removed.
pub async fn replace_configured_token(
    connection: &mut PgConnection,
    hash: TokenHash,
    name: &str,
    now: Timestamp,
) -> DbResult<Vec<TokenId>> {
    let query = "WITH replaced AS (DELETE FROM onegate.tokens WHERE from_settings AND hash <> $1 RETURNING id),
                 added AS (INSERT INTO onegate.tokens (hash, name, role, from_settings, created_at)
                           VALUES ($1, $2, 'operator', true, $3) ON CONFLICT DO NOTHING RETURNING id)
                 TABLE replaced UNION ALL TABLE added";
    Ok(sqlx::query_scalar(query).bind(hash).bind(name).bind(now).fetch_all(connection).await?)
}

pub async fn has_operator_token(connection: &mut PgConnection) -> DbResult<bool> {
    let query = "SELECT EXISTS (SELECT FROM onegate.tokens WHERE role = 'operator')";
    Ok(sqlx::query_scalar(query).fetch_one(connection).await?)
}

pub async fn delete_token(connection: &mut PgConnection, id: TokenId) -> DbResult<Option<Token>> {
    let query = "DELETE FROM onegate.tokens WHERE id = $1 RETURNING *";
    Ok(sqlx::query_as(query).bind(id).fetch_optional(connection).await?)
}

pub async fn delete_tokens_in_scope(
    connection: &mut PgConnection,
    scope: &Scope,
    role: Option<Role>,
) -> DbResult<Vec<TokenId>> {
    let query = concat!(
        "DELETE FROM onegate.tokens WHERE ",
        in_scope!(),
        " AND role = coalesce($4, role) RETURNING id"
    );
    let rows: Vec<(TokenId,)> = bind_scope(query, scope).bind(role).fetch_all(connection).await?;
    Ok(rows.into_iter().map(|(id,)| id).collect())
}
