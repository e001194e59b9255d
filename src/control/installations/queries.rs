//! The tables `installations` and `hosts`.

use sqlx::{PgConnection, types::Json};

use crate::{
    control::{
        alerts::AlertTarget,
        pagination::NameRange,
        scope_filter::{bind_scope, in_scope},
    },
    db::{DbResult, SecretCipher},
    model::{Approval, EnvironmentId, InstallationId, Limits, PortalId, Scope},
};

#[derive(sqlx::FromRow)]
pub struct StoredInstallation {
    pub id: InstallationId,
    pub portal_id: PortalId,
    pub app: String,
    pub env: String,
    pub portal: String,
    pub active: bool,
    pub hosts: Vec<String>,
    #[sqlx(json)]
    pub approved_services: Vec<Approval>,
    #[sqlx(flatten)]
    pub limits: Limits,
    #[sqlx(skip)]
    pub alert_target: Option<AlertTarget>,
    #[sqlx(rename = "alert_target")]
    encrypted_alert_target: Option<Vec<u8>>,
}

impl StoredInstallation {
    /// The text by which a listing is ordered and searched.
    pub fn to_sort_key(&self) -> String {
        format!("{}/{}/{}", self.app, self.env, self.portal)
    }
}

pub async fn list_installations(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    scope: &Scope,
    range: &NameRange,
) -> DbResult<Vec<StoredInstallation>> {
    let query = concat!(
        "SELECT *, ARRAY(SELECT host FROM onegate.hosts WHERE installation_id = i.id ORDER BY host) AS hosts
         FROM onegate.named_installations i WHERE ",
        in_scope!(),
        r#" AND concat_ws('/', app, env, portal) COLLATE "C" > $4 AND strpos(concat_ws('/', app, env, portal), lower($5)) > 0
            ORDER BY concat_ws('/', app, env, portal) COLLATE "C" LIMIT $6"#
    );
    let query = bind_scope(query, scope).bind(&range.after).bind(&range.search);
    let mut rows: Vec<StoredInstallation> =
        query.bind(range.row_limit).fetch_all(connection).await?;
    for row in &mut rows {
        row.alert_target = cipher.decrypt_if_set(row.encrypted_alert_target.take())?;
    }
    Ok(rows)
}

pub async fn list_installation_ids(
    connection: &mut PgConnection,
    scope: &Scope,
) -> DbResult<Vec<InstallationId>> {
    let query =
        concat!("SELECT ARRAY(SELECT id FROM onegate.named_installations WHERE ", in_scope!(), ")");
    let (ids,) = bind_scope(query, scope).fetch_one(connection).await?;
    Ok(ids)
}

/// Returns the ids of the new installations.
pub async fn insert_missing_installations(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    portal_keys: &[String],
) -> DbResult<Vec<InstallationId>> {
    let query = "INSERT INTO onegate.installations (environment_id, portal_id)
                 SELECT $1, id FROM onegate.portals WHERE key = ANY ($2) ON CONFLICT DO NOTHING RETURNING id";
    Ok(sqlx::query_scalar(query).bind(environment).bind(portal_keys).fetch_all(connection).await?)
}

/// Returns the hosts that were not stored because another installation has them.
pub async fn update_installation(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    installation: &StoredInstallation,
) -> DbResult<Vec<String>> {
    let query = "WITH deleted AS (DELETE FROM onegate.hosts WHERE installation_id = $1)
                 UPDATE onegate.installations
                 SET active = $2, approved_services = $3, alert_target = $4, concurrency = $5,
                     enqueue_per_second = $6, max_pending = $7
                 WHERE id = $1";
    sqlx::query(query)
        .bind(installation.id)
        .bind(installation.active)
        .bind(Json(&installation.approved_services))
        .bind(cipher.encrypt_if_set(installation.alert_target.as_ref())?)
        .bind(installation.limits.concurrency)
        .bind(installation.limits.enqueue_per_second)
        .bind(installation.limits.max_pending)
        .execute(&mut *connection)
        .await?;
    let query = "WITH added AS (INSERT INTO onegate.hosts SELECT unnest($2::text[]), $1 ON CONFLICT DO NOTHING RETURNING host)
                 SELECT unnest($2) EXCEPT SELECT host FROM added";
    let query = sqlx::query_scalar(query).bind(installation.id).bind(&installation.hosts);
    Ok(query.fetch_all(connection).await?)
}

/// Cascades to their hosts, queues and schedules, but not to their jobs.
pub async fn delete_installations(
    connection: &mut PgConnection,
    ids: &[InstallationId],
) -> DbResult<()> {
    let query = "DELETE FROM onegate.installations WHERE id = ANY ($1)";
    sqlx::query(query).bind(ids).execute(connection).await?;
    Ok(())
}

/// For each of `services`, the number of the environment's installations that have not approved it.
pub async fn count_missing_approvals(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    services: &[&str],
) -> DbResult<Vec<(String, i64)>> {
    let query = "SELECT service, count(*) FROM unnest($2::text[]) service, onegate.installations
                 WHERE environment_id = $1
                   AND NOT approved_services @> jsonb_build_array(jsonb_build_object('name', service))
                 GROUP BY service ORDER BY service";
    Ok(sqlx::query_as(query).bind(environment).bind(services).fetch_all(connection).await?)
}
