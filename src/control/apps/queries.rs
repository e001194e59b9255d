//! The table `environments`.

use sqlx::{PgConnection, types::Json};

use crate::{
    catalog::EnvironmentSecrets,
    control::{
        alerts::AlertTarget,
        scope_filter::{bind_scope, in_scope},
    },
    db::{DbResult, SecretCipher},
    model::{EnvironmentId, Manifest, Scope, Timestamp},
};

/// A row with its secrets decrypted.
pub struct StoredEnvironment {
    pub id: EnvironmentId,
    pub app: String,
    pub name: String,
    pub url: String,
    pub manifest: Manifest,
    pub previous_manifest: Option<Manifest>,
    pub secrets: EnvironmentSecrets,
    pub alert_target: Option<AlertTarget>,
    pub paused: bool,
    pub deployed_at: Timestamp,
}

impl StoredEnvironment {
    pub fn to_scope(&self) -> Scope {
        Scope::environment(&self.app, &self.name)
    }
}

#[derive(sqlx::FromRow)]
struct EnvironmentRow {
    id: EnvironmentId,
    app: String,
    name: String,
    url: String,
    manifest: Json<Manifest>,
    previous_manifest: Option<Json<Manifest>>,
    secrets: Vec<u8>,
    alert_target: Option<Vec<u8>>,
    paused: bool,
    deployed_at: Timestamp,
}

impl EnvironmentRow {
    fn decrypt(self, cipher: &SecretCipher) -> DbResult<StoredEnvironment> {
        Ok(StoredEnvironment {
            id: self.id,
            app: self.app,
            name: self.name,
            url: self.url,
            manifest: self.manifest.0,
            previous_manifest: self.previous_manifest.map(|manifest| manifest.0),
            secrets: cipher.decrypt(&self.secrets)?,
            alert_target: cipher.decrypt_if_set(self.alert_target)?,
            paused: self.paused,
            deployed_at: self.deployed_at,
        })
    }
}

/// An environment spans portals, so a scope with a portal contains none.
pub async fn list_environments(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    scope: &Scope,
) -> DbResult<Vec<StoredEnvironment>> {
    let query = concat!(
        "SELECT * FROM (SELECT *, name AS env, NULL AS portal FROM onegate.environments) e WHERE ",
        in_scope!(),
        " ORDER BY app, name"
    );
    let rows: Vec<EnvironmentRow> = bind_scope(query, scope).fetch_all(connection).await?;
    rows.into_iter().map(|row| row.decrypt(cipher)).collect()
}

/// Inserts or updates `environment`, and sets its id.
pub async fn upsert_environment(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    environment: &mut StoredEnvironment,
) -> DbResult<()> {
    let query = "INSERT INTO onegate.environments AS e
                     (app, name, url, manifest, previous_manifest, secrets, alert_target, paused, deployed_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
                 ON CONFLICT (app, name) DO UPDATE
                 SET url = $3, manifest = $4, previous_manifest = $5, secrets = $6, alert_target = $7, paused = $8,
                     deployed_at = $9, revision = e.revision + 1
                 RETURNING id";
    environment.id = sqlx::query_scalar(query)
        .bind(&environment.app)
        .bind(&environment.name)
        .bind(&environment.url)
        .bind(Json(&environment.manifest))
        .bind(environment.previous_manifest.as_ref().map(Json))
        .bind(cipher.encrypt(&environment.secrets)?)
        .bind(cipher.encrypt_if_set(environment.alert_target.as_ref())?)
        .bind(environment.paused)
        .bind(environment.deployed_at)
        .fetch_one(connection)
        .await?;
    Ok(())
}

/// The environment must have no installations.
pub async fn delete_environment(connection: &mut PgConnection, id: EnvironmentId) -> DbResult<()> {
    let query = "DELETE FROM onegate.environments WHERE id = $1";
    sqlx::query(query).bind(id).execute(connection).await?;
    Ok(())
}
