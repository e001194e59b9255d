//! The table `alerts`, which holds the undelivered ones.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use super::AlertTarget;
use crate::{
    db::{DbResult, SecretCipher},
    fairness::TenantKey,
    model::{EnvironmentId, InstallationId, Timestamp},
};

pub struct ClaimedAlert {
    pub id: Uuid,
    pub tenant: TenantKey,
    pub target: AlertTarget,
    pub payload: String,
    /// Includes the attempt that is about to be made.
    pub attempts: i32,
}

/// Due at `$1`, and not leased by a gateway.
macro_rules! is_claimable {
    () => {
        "next_attempt_at <= $1 AND coalesce(sending_until < clock_timestamp(), true)"
    };
}

/// The oldest `limit` claimable alerts of each installation, oldest first. It skips through the
/// index, so its cost follows the number of installations, not of alerts.
pub async fn list_due_alerts(
    connection: &mut PgConnection,
    now: Timestamp,
    limit: i64,
) -> DbResult<Vec<(Uuid, EnvironmentId, InstallationId)>> {
    let query = concat!(
        "WITH RECURSIVE tenant (id) AS (
             SELECT min(installation_id) FROM onegate.alerts
             UNION ALL
             SELECT (SELECT min(installation_id) FROM onegate.alerts WHERE installation_id > tenant.id)
             FROM tenant WHERE id IS NOT NULL)
         SELECT due.id, environment_id, installation_id FROM tenant, LATERAL (
             SELECT id, environment_id, installation_id, next_attempt_at FROM onegate.alerts
             WHERE installation_id = tenant.id AND ", is_claimable!(), " ORDER BY next_attempt_at LIMIT $2) due
         WHERE (SELECT min(next_attempt_at) FROM onegate.alerts) <= $1
         ORDER BY next_attempt_at"
    );
    Ok(sqlx::query_as(query).bind(now).bind(limit).fetch_all(connection).await?)
}

/// Leases those of `ids` that are still claimable, in real time, and sets their next attempt:
/// after 30 seconds at first, doubling up to an hour.
pub async fn claim_alerts(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    ids: &[Uuid],
    now: Timestamp,
    lease_duration: Duration,
) -> DbResult<Vec<ClaimedAlert>> {
    let query = concat!(
        "UPDATE onegate.alerts
         SET attempts = attempts + 1, sending_until = clock_timestamp() + $3,
             next_attempt_at = $1 + least(30 << least(attempts, 7), 3600) * interval '1 second'
         WHERE id = ANY (ARRAY(SELECT id FROM onegate.alerts WHERE id = ANY ($2) AND ",
        is_claimable!(),
        " FOR UPDATE SKIP LOCKED))
         RETURNING id, environment_id, installation_id, target, payload, attempts"
    );
    let query = sqlx::query_as(query).bind(now).bind(ids).bind(lease_duration);
    let rows: Vec<(_, _, _, Vec<u8>, _, _)> = query.fetch_all(connection).await?;
    let alerts =
        rows.into_iter().map(|(id, environment, installation, target, payload, attempts)| {
            let tenant = TenantKey { environment, installation };
            Ok(ClaimedAlert { id, tenant, target: cipher.decrypt(&target)?, payload, attempts })
        });
    alerts.collect()
}

pub async fn release_alert(connection: &mut PgConnection, id: Uuid) -> DbResult<()> {
    let query = "UPDATE onegate.alerts SET sending_until = NULL WHERE id = $1";
    sqlx::query(query).bind(id).execute(connection).await?;
    Ok(())
}

pub async fn delete_alert(connection: &mut PgConnection, id: Uuid) -> DbResult<()> {
    sqlx::query("DELETE FROM onegate.alerts WHERE id = $1").bind(id).execute(connection).await?;
    Ok(())
}
