//! Finds the database and the key that encrypts its secrets.

use std::{io::ErrorKind, path::Path};

use anyhow::{anyhow, bail};
use base64::{Engine, engine::general_purpose::STANDARD};

use super::write_private_file;
use crate::{
    config::Settings,
    db::{Database, OpenError},
    embedded_postgres::EmbeddedPostgres,
    engine::cluster::delete_all_nodes,
    fairness::TenantKey,
    model::Secret,
};

const KEY_FILE: &str = "secret.key";

/// Where the embedded server keeps its files, if no database URL is set.
#[derive(Clone, Copy, PartialEq)]
pub enum Embedding {
    InDataDir,
    /// Nowhere that outlasts the process.
    Temporary,
}

pub struct DatabaseServer(Option<EmbeddedPostgres>);

impl DatabaseServer {
    /// With `may_store_key`, the key is stored in the data directory even for an external database.
    pub async fn open(
        settings: &Settings,
        embedding: Embedding,
        may_store_key: bool,
    ) -> anyhow::Result<(Self, Database)> {
        let given = |flag, text: &Option<String>| {
            text.as_deref().map(|text| parse_key(flag, text)).transpose()
        };
        let key = given("--secret-key", &settings.secret_key)?;
        let previous = given("--previous-secret-key", &settings.previous_secret_key)?;
        let (url, embedded) = match (&settings.database_url, embedding) {
            (Some(_), _) if key.is_none() && !may_store_key => {
                bail!(
                    "--secret-key is required with a database URL; generate one with `openssl rand -base64 32` and keep it safe"
                )
            }
            (Some(url), _) => (url.clone(), None),
            (None, Embedding::InDataDir) => {
                with_url(EmbeddedPostgres::start(&settings.data_dir).await?)
            }
            (None, Embedding::Temporary) => with_url(EmbeddedPostgres::start_temporary().await?),
        };
        let key = match (key, embedding) {
            (Some(key), _) => key,
            (None, Embedding::InDataDir) => load_or_create_key(&settings.data_dir.join(KEY_FILE))?,
            (None, Embedding::Temporary) => Secret::generate(),
        };
        let database = match Database::open(&url, &key, previous.as_ref()).await {
            // The usual advice would send a developer to fetch production's key.
            Err(OpenError::WrongKey) if embedded.is_none() && settings.secret_key.is_none() => {
                bail!(
                    "the secret key does not match the one that encrypted this database, which was left as it is; \
                 without DATABASE_URL and --database-url, `dev` runs a database of its own"
                )
            }
            opened => opened?,
        };
        if embedded.is_some() {
            delete_all_nodes(&mut *database.acquire(TenantKey::GATEWAY).await?).await?;
        }
        Ok((Self(embedded), database))
    }

    /// Resolves only if the embedded server stops by itself.
    pub async fn wait_for_exit(&self) -> anyhow::Error {
        match &self.0 {
            Some(embedded) => embedded.wait_for_exit().await.into(),
            None => std::future::pending().await,
        }
    }

    pub async fn close(self) {
        if let Some(embedded) = self.0 {
            embedded.stop().await;
        }
    }
}

fn with_url(embedded: EmbeddedPostgres) -> (String, Option<EmbeddedPostgres>) {
    (embedded.url(), Some(embedded))
}

fn parse_key(source: &str, text: &str) -> anyhow::Result<Secret> {
    let bytes = STANDARD.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.map(Secret).ok_or_else(|| {
        anyhow!("{source} must be 32 bytes in base64, as from `openssl rand -base64 32`")
    })
}

fn load_or_create_key(path: &Path) -> anyhow::Result<Secret> {
    match std::fs::read_to_string(path) {
        Ok(text) => parse_key(&path.display().to_string(), &text),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let key = Secret::generate();
            write_private_file(path, &format!("{}\n", STANDARD.encode(key.0)))?;
            Ok(key)
        }
        Err(error) => bail!("cannot read {}: {error}", path.display()),
    }
}
