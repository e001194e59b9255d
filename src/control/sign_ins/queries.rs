//! The table `sign_ins`, which stores only hashes of cookies and link codes.

use std::time::Duration;

use sqlx::PgConnection;

use crate::{
    db::DbResult,
    model::{Token, TokenHash, TokenId},
};

#[derive(PartialEq)]
pub enum SignInKind {
    Cookie,
    Link,
}

/// Also deletes the rows that have expired.
pub async fn insert_sign_in(
    connection: &mut PgConnection,
    hash: TokenHash,
    token: TokenId,
    kind: SignInKind,
    lifetime: Duration,
) -> DbResult<()> {
    let query =
        "WITH expired AS (DELETE FROM onegate.sign_ins WHERE expires_at < clock_timestamp())
                 INSERT INTO onegate.sign_ins (hash, token_id, is_link, expires_at)
                 SELECT $1, id, $3, clock_timestamp() + $4 FROM onegate.tokens WHERE id = $2";
    let query = sqlx::query(query).bind(hash).bind(token).bind(kind == SignInKind::Link);
    query.bind(lifetime).execute(connection).await?;
    Ok(())
}

pub async fn find_token_by_cookie(
    connection: &mut PgConnection,
    hash: TokenHash,
) -> DbResult<Option<Token>> {
    let query = "SELECT t.* FROM onegate.sign_ins s JOIN onegate.tokens t ON t.id = token_id
                 WHERE s.hash = $1 AND NOT is_link AND expires_at > clock_timestamp()";
    Ok(sqlx::query_as(query).bind(hash).fetch_optional(connection).await?)
}

pub async fn consume_link(
    connection: &mut PgConnection,
    hash: TokenHash,
) -> DbResult<Option<Token>> {
    let query = "DELETE FROM onegate.sign_ins s USING onegate.tokens t
                 WHERE s.hash = $1 AND is_link AND expires_at > clock_timestamp() AND t.id = token_id
                 RETURNING t.*";
    Ok(sqlx::query_as(query).bind(hash).fetch_optional(connection).await?)
}

pub async fn delete_sign_in(connection: &mut PgConnection, hash: TokenHash) -> DbResult<()> {
    let query = "DELETE FROM onegate.sign_ins WHERE hash = $1";
    sqlx::query(query).bind(hash).execute(connection).await?;
    Ok(())
}
