//! The statements of the retention task.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};

use crate::{
    db::{DbResult, DedicatedConnection},
    model::{InstallationId, QueueId, Timestamp},
};

const PARTITION_DAYS_AHEAD: i32 = 3;
const KEY_BATCH_SIZE: i64 = 10_000;
/// A gateway that is more versions behind than this reloads the whole configuration.
const RETAINED_CONFIG_CHANGES: i64 = 1000;
/// Slightly more than the longest chart of each resolution shows.
const MINUTE_STATS_RETENTION: Duration = Duration::from_mins(65);
const HOUR_STATS_RETENTION: Duration = Duration::from_hours(170);

pub async fn create_partitions(
    connection: &mut DedicatedConnection,
    now: Timestamp,
) -> DbResult<()> {
    let query = "SELECT onegate.ensure_partition($1 + days * interval '24 hours') FROM generate_series(0, $2) days";
    connection.execute(sqlx::query(query).bind(now).bind(PARTITION_DAYS_AHEAD)).await
}

/// Drops the partitions of the days before that of `cutoff`, finishing an interrupted detach first.
pub async fn drop_history_before(
    connection: &mut DedicatedConnection,
    cutoff: Timestamp,
) -> DbResult<()> {
    let query = "SELECT c.oid::regclass::text, inhdetachpending FROM pg_class c LEFT JOIN pg_inherits ON inhrelid = c.oid
                 WHERE relnamespace = 'onegate'::regnamespace AND relkind = 'r' AND relname ~ '^job_history_[0-9]{8}$'
                   AND relname < 'job_history_' || to_char($1 AT TIME ZONE 'UTC', 'YYYYMMDD')
                 ORDER BY inhdetachpending DESC, relname";
    let expired: Vec<(String, Option<bool>)> =
        connection.fetch_all(sqlx::query_as(query).bind(cutoff)).await?;
    for (table, is_detach_pending) in expired {
        // A plain DETACH or DROP would block every completion for as long as a pg_dump runs.
        if let Some(is_detach_pending) = is_detach_pending {
            let mode = if is_detach_pending { "FINALIZE" } else { "CONCURRENTLY" };
            let detach = format!("ALTER TABLE onegate.job_history DETACH PARTITION {table} {mode}");
            connection.execute(sqlx::raw_sql(AssertSqlSafe(detach))).await?;
        }
        let drop_table = format!("DROP TABLE IF EXISTS {table}");
        connection.execute(sqlx::raw_sql(AssertSqlSafe(drop_table))).await?;
    }
    Ok(())
}

/// Deletes one batch of idempotency keys, and returns whether more may remain.
pub async fn delete_expired_keys(
    connection: &mut DedicatedConnection,
    now: Timestamp,
) -> DbResult<bool> {
    let query = "WITH deleted AS (
                     DELETE FROM onegate.idempotency_keys WHERE ctid = ANY (ARRAY(
                         SELECT ctid FROM onegate.idempotency_keys WHERE expires_at < $1
                         ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED))
                     RETURNING 1)
                 SELECT count(*) = $2 FROM deleted";
    let (has_more,) =
        connection.fetch_one(sqlx::query_as(query).bind(now).bind(KEY_BATCH_SIZE)).await?;
    Ok(has_more)
}

pub async fn delete_audit_before(
    connection: &mut DedicatedConnection,
    cutoff: Timestamp,
) -> DbResult<()> {
    let query = sqlx::query("DELETE FROM onegate.audit WHERE at < $1").bind(cutoff);
    connection.execute(query).await
}

pub async fn delete_old_config_changes(connection: &mut DedicatedConnection) -> DbResult<()> {
    // Two statements, because the row of `settings` is the configuration lock.
    let query = "UPDATE onegate.settings SET oldest_change = config_version - $1 WHERE oldest_change < config_version - $1";
    connection.execute(sqlx::query(query).bind(RETAINED_CONFIG_CHANGES)).await?;
    let query = "DELETE FROM onegate.config_changes WHERE version < (SELECT oldest_change FROM onegate.settings)";
    connection.execute(sqlx::query(query)).await
}

/// Also deletes all statistics from before `cutoff`.
pub async fn delete_old_stats(
    connection: &mut DedicatedConnection,
    now: Timestamp,
    cutoff: Timestamp,
) -> DbResult<()> {
    let query = "DELETE FROM onegate.attempt_stats WHERE span_seconds = 60 AND at < $1 OR span_seconds = 3600 AND at < $2";
    let query = sqlx::query(query).bind(now - MINUTE_STATS_RETENTION);
    connection.execute(query.bind(cutoff.max(now - HOUR_STATS_RETENTION))).await
}

/// The queues that were removed before `cutoff` and have neither jobs nor history.
pub async fn list_expired_queues(
    connection: &mut DedicatedConnection,
    cutoff: Timestamp,
) -> DbResult<Vec<QueueId>> {
    let query = "SELECT ARRAY(
                     SELECT id FROM onegate.tenant_queues q WHERE removed_at < $1
                       AND (SELECT true FROM onegate.jobs WHERE queue_id = q.id AND run_at IS NOT NULL LIMIT 1) IS NULL
                       AND (SELECT true FROM onegate.job_history WHERE queue_id = q.id LIMIT 1) IS NULL)";
    let (ids,) = connection.fetch_one(sqlx::query_as(query).bind(cutoff)).await?;
    Ok(ids)
}

/// Skips any of `queues` that has been declared again meanwhile. Returns their installations.
pub async fn delete_expired_queues(
    connection: &mut PgConnection,
    queues: &[QueueId],
    cutoff: Timestamp,
) -> DbResult<Vec<InstallationId>> {
    let query = "WITH deleted AS (
                     DELETE FROM onegate.tenant_queues WHERE id = ANY ($1) AND removed_at < $2 RETURNING id, installation_id
                 ), flows AS (DELETE FROM onegate.queue_flow WHERE queue_id IN (SELECT id FROM deleted))
                 SELECT DISTINCT installation_id FROM deleted";
    Ok(sqlx::query_scalar(query).bind(queues).bind(cutoff).fetch_all(connection).await?)
}
