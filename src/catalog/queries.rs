//! The rows that the catalog is built from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};

use crate::{
    db::{DbResult, SecretCipher},
    model::{
        Approval, EnvironmentId, InstallationId, JobKind, JobTypeId, Limits, Manifest, Portal,
        PortalId, QueueId, ScheduleSpec, Secret, Shard, Timestamp, Token, TokenHash, TokenId,
    },
};

/// The installations and tokens that a change added, updated or removed.
#[derive(Default, sqlx::FromRow)]
pub struct ChangedIds {
    pub installations: Vec<InstallationId>,
    pub tokens: Vec<TokenId>,
}

/// The plaintext of `environments.secrets`.
#[derive(Serialize, Deserialize)]
pub struct EnvironmentSecrets {
    pub signing: Secret,
    /// The secret before the last rotation, and when it stops signing.
    pub previous_signing: Option<(Secret, Timestamp)>,
    pub context: Secret,
    pub headers: BTreeMap<String, String>,
}

/// A row of `services` with its secret decrypted.
pub struct StoredService {
    pub name: String,
    pub url: String,
    pub methods: Vec<String>,
    pub in_jobs: bool,
    pub secret: Secret,
}

#[derive(sqlx::FromRow)]
pub struct EnvironmentRow {
    pub id: EnvironmentId,
    pub revision: i64,
    pub app: String,
    pub name: String,
    pub url: String,
    #[sqlx(json)]
    pub manifest: Manifest,
    /// Encrypted [`EnvironmentSecrets`].
    pub secrets: Vec<u8>,
    pub paused: bool,
}

#[derive(sqlx::FromRow)]
pub struct InstallationRow {
    pub id: InstallationId,
    pub environment_id: EnvironmentId,
    pub portal_id: PortalId,
    pub shard: Shard,
    pub active: bool,
    pub hosts: Vec<String>,
    #[sqlx(json)]
    pub approved_services: Vec<Approval>,
    #[sqlx(flatten)]
    pub limits: Limits,
}

#[derive(sqlx::FromRow)]
pub struct QueueRow {
    pub id: QueueId,
    pub installation_id: InstallationId,
    pub type_id: JobTypeId,
    pub kind: JobKind,
    pub name: String,
    pub paused: bool,
    pub removed: bool,
    pub own_spec: Option<Json<ScheduleSpec>>,
    pub own_queue: Option<String>,
}

#[derive(sqlx::FromRow)]
pub struct TokenRow {
    pub hash: TokenHash,
    #[sqlx(flatten)]
    pub token: Token,
}

/// The current version, and the oldest version from which `config_changes` is complete.
pub async fn get_versions(connection: &mut PgConnection) -> DbResult<(i64, i64)> {
    let query = "SELECT config_version, oldest_change FROM onegate.settings";
    Ok(sqlx::query_as(query).fetch_one(connection).await?)
}

pub async fn list_changes_after(
    connection: &mut PgConnection,
    version: i64,
) -> DbResult<ChangedIds> {
    let query = "SELECT ARRAY(SELECT DISTINCT unnest(installations) FROM onegate.config_changes WHERE version > $1) AS installations,
                        ARRAY(SELECT unnest(tokens) FROM onegate.config_changes WHERE version > $1) AS tokens";
    Ok(sqlx::query_as(query).bind(version).fetch_one(connection).await?)
}

/// All of them if `ids` is `None`.
pub async fn list_installations(
    connection: &mut PgConnection,
    ids: Option<&[InstallationId]>,
) -> DbResult<Vec<InstallationRow>> {
    let query = "SELECT *, ARRAY(SELECT host FROM onegate.hosts WHERE installation_id = i.id ORDER BY host) AS hosts
                 FROM onegate.installations i WHERE $1::bigint[] IS NULL OR id = ANY ($1)";
    Ok(sqlx::query_as(query).persistent(false).bind(ids).fetch_all(connection).await?)
}

/// Those of all installations if `installations` is `None`.
pub async fn list_queues(
    connection: &mut PgConnection,
    installations: Option<&[InstallationId]>,
) -> DbResult<Vec<QueueRow>> {
    let query = "SELECT q.id, installation_id, type_id, kind, name, paused, removed_at IS NOT NULL AS removed, own_spec, own_queue
                 FROM onegate.tenant_queues q JOIN onegate.job_types t ON t.id = type_id
                 WHERE $1::bigint[] IS NULL OR installation_id = ANY ($1) ORDER BY q.id";
    Ok(sqlx::query_as(query).persistent(false).bind(installations).fetch_all(connection).await?)
}

pub async fn list_environments(
    connection: &mut PgConnection,
    ids: &[EnvironmentId],
) -> DbResult<Vec<EnvironmentRow>> {
    let query = "SELECT id, revision, app, name, url, manifest, secrets, paused FROM onegate.environments WHERE id = ANY ($1)";
    Ok(sqlx::query_as(query).bind(ids).fetch_all(connection).await?)
}

pub async fn list_portals(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    ids: &[PortalId],
) -> DbResult<Vec<Portal>> {
    let query = "SELECT id, key, identity FROM onegate.portals WHERE id = ANY ($1)";
    let rows = sqlx::query_as(query).bind(ids).fetch_all(connection).await?;
    let decrypt =
        |(id, key, identity)| Ok(Portal { id, key, identity: cipher.decrypt_if_set(identity)? });
    rows.into_iter().map(decrypt).collect()
}

/// All of them if `ids` is `None`.
pub async fn list_tokens(
    connection: &mut PgConnection,
    ids: Option<&[TokenId]>,
) -> DbResult<Vec<TokenRow>> {
    let query = "SELECT * FROM onegate.tokens WHERE $1::uuid[] IS NULL OR id = ANY ($1)";
    Ok(sqlx::query_as(query).bind(ids).fetch_all(connection).await?)
}

pub async fn list_services(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
) -> DbResult<Vec<StoredService>> {
    let query = "SELECT name, url, methods, in_jobs, secret FROM onegate.services ORDER BY name";
    let rows = sqlx::query_as(query).fetch_all(connection).await?;
    let decrypt = |(name, url, methods, in_jobs, secret): (_, _, _, _, Vec<u8>)| {
        Ok(StoredService { name, url, methods, in_jobs, secret: cipher.decrypt(&secret)? })
    };
    rows.into_iter().map(decrypt).collect()
}
