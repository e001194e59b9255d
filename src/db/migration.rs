//! Applies the migrations, and then the SQL functions if their text has changed.

use sha2::{Digest, Sha256};
use sqlx::{PgConnection, migrate::MigrateError};

use super::OpenError;

/// Every file of `migrations/functions`, concatenated by the build script.
const FUNCTIONS: &str = include_str!(concat!(env!("OUT_DIR"), "/functions.sql"));

/// Call inside a transaction that holds the schema lock.
pub(super) async fn migrate_schema(connection: &mut PgConnection) -> Result<(), OpenError> {
    let mut migrator = sqlx::migrate!();
    migrator.set_locking(false);
    migrator.dangerous_set_table_name("onegate.migrations");
    migrator.run_direct(None, &mut *connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => OpenError::NewerSchema(version),
        other => OpenError::Migration(other),
    })?;

    let query = "UPDATE onegate.settings SET functions_checksum = $1 WHERE functions_checksum IS DISTINCT FROM $1";
    let checksum = Sha256::digest(FUNCTIONS);
    if sqlx::query(query).bind(&checksum[..]).execute(&mut *connection).await?.rows_affected() > 0 {
        sqlx::raw_sql(FUNCTIONS).execute(&mut *connection).await?;
        sqlx::raw_sql("CALL onegate.configure_functions()").execute(connection).await?;
    }
    Ok(())
}
