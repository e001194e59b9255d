//! Opening the database: connecting, migrating and checking the secret key.

use std::{io::ErrorKind, time::Duration};

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, migrate::MigrateError};

use super::{
    Database, DbError, DbResult, SecretCipher, database_url::DatabaseUrl,
    keepalive::enable_keepalives,
};
use crate::model::Secret;

const MIN_SERVER_VERSION: u32 = 15_00_00;
const INITIAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Every encrypted column, as table and column.
const ENCRYPTED_COLUMNS: [(&str, &str); 7] = [
    ("settings", "key_check"),
    ("environments", "secrets"),
    ("environments", "alert_target"),
    ("installations", "alert_target"),
    ("portals", "identity"),
    ("services", "secret"),
    ("alerts", "target"),
];

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL is not valid; expected postgres://user:password@host:5432/database")]
    InvalidUrl,
    #[error("cannot connect to the database {location}: {cause}")]
    Unreachable { location: String, cause: String },
    #[error(
        "cannot verify the database {location}: {cause}; add sslrootcert=FILE to the URL's query to trust \
         the authority that signed its certificate, or sslmode=disable to do without TLS on a private network"
    )]
    Unverified { location: String, cause: String },
    #[error("the database server is too old; onegate needs PostgreSQL 15 or newer")]
    OldServer,
    #[error("the database's encoding is {0}; onegate needs UTF8")]
    Encoding(String),
    #[error(
        "the database's default isolation is {0}; give onegate's role its own with \
         ALTER ROLE ... SET default_transaction_isolation = 'read committed'"
    )]
    Isolation(String),
    #[error(
        "the database was set up by a newer onegate (it has migration {0}); upgrade this gateway"
    )]
    NewerSchema(i64),
    #[error("cannot migrate the database: {0}")]
    Migration(MigrateError),
    #[error(
        "the secret key does not match the one that encrypted this database; start with that key, \
         or pass it as --previous-secret-key to move to the new one"
    )]
    WrongKey,
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

impl Database {
    pub async fn open(
        url: &str,
        key: &Secret,
        previous_key: Option<&Secret>,
    ) -> Result<Self, OpenError> {
        let url = DatabaseUrl::parse(url, |name| std::env::var(name).ok())
            .ok_or(OpenError::InvalidUrl)?;
        let cipher = SecretCipher::new(key);
        // A throwaway connection, so that no plan or type cached before a migration is used after it.
        let mut connection = connect(&url).await?;
        enable_keepalives(&mut connection).await?;
        let mut transaction = connection.begin().await?;
        lock_schema(&mut transaction).await?;
        // First, since even a migration that is rolled back would lock another deployment's tables.
        let outdated =
            check_key(&mut transaction, &cipher, previous_key.map(SecretCipher::new)).await?;
        super::migration::migrate_schema(&mut transaction).await?;
        adopt_key(&mut transaction, &cipher, outdated).await?;
        transaction.commit().await?;
        connection.close().await?;
        Ok(Self::new(url.options, cipher))
    }
}

async fn connect(url: &DatabaseUrl) -> Result<PgConnection, OpenError> {
    let options = &url.options;
    let location = || {
        let database = options.get_database().unwrap_or(options.get_username());
        format!("{database} at {}:{}", options.get_host(), options.get_port())
    };
    let unreachable = |cause: String| OpenError::Unreachable { location: location(), cause };
    let unverified = |cause: String| OpenError::Unverified { location: location(), cause };
    let mut connection = tokio::time::timeout(INITIAL_CONNECT_TIMEOUT, options.connect())
        .await
        .map_err(|_| unreachable("no response".into()))?
        .map_err(|error| match error {
            sqlx::Error::Tls(cause) if url.verifies_by_default => unverified(cause.to_string()),
            // This is how rustls rejects a certificate.
            sqlx::Error::Io(cause)
                if url.verifies_by_default && cause.kind() == ErrorKind::InvalidData =>
            {
                unverified(cause.to_string())
            }
            sqlx::Error::Io(cause) => unreachable(cause.to_string()),
            sqlx::Error::Database(reply) => unreachable(reply.message().into()),
            other => unreachable(other.to_string()),
        })?;
    if connection.server_version_num().is_some_and(|version| version < MIN_SERVER_VERSION) {
        return Err(OpenError::OldServer);
    }
    let settings = "SELECT current_setting('server_encoding'), current_setting('default_transaction_isolation')";
    match sqlx::query_as::<_, (String, String)>(settings).fetch_one(&mut connection).await? {
        (encoding, _) if encoding != "UTF8" => Err(OpenError::Encoding(encoding)),
        // The fence must see what was committed while it waited for its lock.
        (_, isolation) if !isolation.starts_with("read ") => Err(OpenError::Isolation(isolation)),
        _ => Ok(connection),
    }
}

async fn lock_schema(db: &mut PgConnection) -> Result<(), OpenError> {
    // sqlx's own lock lasts for the session, and would be left behind in a pooler's connection.
    // The schema is made only if missing: IF NOT EXISTS would still need the right to create one.
    sqlx::raw_sql(
        "SELECT pg_advisory_xact_lock(hashtext('onegate.migrate'), 0);
         SET LOCAL client_min_messages = warning;
         DO $$ BEGIN IF to_regnamespace('onegate') IS NULL THEN CREATE SCHEMA onegate; END IF; END $$",
    )
    .execute(&mut *db)
    .await?;
    Ok(())
}

/// Writes nothing. Returns `previous` if that is the key which the database is encrypted with.
async fn check_key(
    db: &mut PgConnection,
    cipher: &SecretCipher,
    previous: Option<SecretCipher>,
) -> Result<Option<SecretCipher>, OpenError> {
    let is_new = "SELECT to_regclass('onegate.settings') IS NULL";
    if sqlx::query_scalar(is_new).fetch_one(&mut *db).await? {
        return Ok(None);
    }
    let check: Option<Vec<u8>> =
        sqlx::query_scalar("SELECT key_check FROM onegate.settings").fetch_one(db).await?;
    let fits =
        |key: &SecretCipher| check.as_ref().is_none_or(|check| key.decrypt::<()>(check).is_ok());
    if fits(cipher) {
        return Ok(None);
    }
    previous.filter(fits).map(Some).ok_or(OpenError::WrongKey)
}

async fn adopt_key(
    db: &mut PgConnection,
    cipher: &SecretCipher,
    outdated: Option<SecretCipher>,
) -> DbResult<()> {
    // The row's lock also keeps changes out while the secrets are resealed.
    let mark = sqlx::query("UPDATE onegate.settings SET key_check = coalesce(key_check, $1)");
    mark.bind(cipher.encrypt(&())?).execute(&mut *db).await?;
    if let Some(outdated) = outdated {
        reencrypt_secrets(db, &outdated, cipher).await?;
        tracing::info!("resealed every stored secret under the new secret key");
    }
    Ok(())
}

async fn reencrypt_secrets(
    db: &mut PgConnection,
    from: &SecretCipher,
    to: &SecretCipher,
) -> DbResult<()> {
    for (table, column) in ENCRYPTED_COLUMNS {
        let read =
            format!("SELECT DISTINCT {column} FROM onegate.{table} WHERE {column} IS NOT NULL");
        let old: Vec<Vec<u8>> = sqlx::query_scalar(AssertSqlSafe(read)).fetch_all(&mut *db).await?;
        let new = old
            .iter()
            .map(|ciphertext| to.encrypt(&from.decrypt::<serde_json::Value>(ciphertext)?));
        let new = new.collect::<DbResult<Vec<_>>>()?;
        let write = format!(
            "UPDATE onegate.{table} SET {column} = pair.new
             FROM unnest($1::bytea[], $2::bytea[]) pair (old, new) WHERE {column} = pair.old"
        );
        sqlx::query(AssertSqlSafe(write)).bind(old).bind(new).execute(&mut *db).await?;
    }
    Ok(())
}
