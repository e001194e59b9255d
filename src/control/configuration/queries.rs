//! The version of the configuration, and the log of what each version changed.

use sqlx::PgConnection;

use crate::{
    catalog::ChangedIds,
    db::{DbResult, SecretCipher},
};

/// Takes the cluster-wide configuration lock, and returns the new version.
pub async fn increment_config_version(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
) -> DbResult<i64> {
    let query = "UPDATE onegate.settings SET config_version = config_version + 1 RETURNING config_version, key_check";
    let (version, key_check): (i64, Vec<u8>) = sqlx::query_as(query).fetch_one(connection).await?;
    // After another gateway has rotated the key, this one must not encrypt with the old key.
    cipher.decrypt::<()>(&key_check)?;
    Ok(version)
}

pub async fn insert_config_change(
    connection: &mut PgConnection,
    version: i64,
    changed_ids: &ChangedIds,
) -> DbResult<()> {
    sqlx::query("INSERT INTO onegate.config_changes VALUES ($1, $2, $3)")
        .bind(version)
        .bind(&changed_ids.installations)
        .bind(&changed_ids.tokens)
        .execute(connection)
        .await?;
    Ok(())
}
