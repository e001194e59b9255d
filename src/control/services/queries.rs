//! Writes to the table `services`. The catalog has the query that reads it.

use sqlx::PgConnection;

use crate::{
    catalog::StoredService,
    db::{DbResult, SecretCipher},
};

pub async fn upsert_service(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    service: &StoredService,
) -> DbResult<()> {
    let query = "INSERT INTO onegate.services VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (name) DO UPDATE SET url = $2, methods = $3, in_jobs = $4, secret = $5";
    sqlx::query(query)
        .bind(&service.name)
        .bind(&service.url)
        .bind(&service.methods)
        .bind(service.in_jobs)
        .bind(cipher.encrypt(&service.secret)?)
        .execute(connection)
        .await?;
    Ok(())
}

/// Returns whether the service existed.
pub async fn delete_service(connection: &mut PgConnection, name: &str) -> DbResult<bool> {
    let query = sqlx::query("DELETE FROM onegate.services WHERE name = $1").bind(name);
    Ok(query.execute(connection).await?.rows_affected() > 0)
}
