//! Activity in the database server.

use sqlx::PgConnection;

use crate::db::DbResult;

/// What prevents vacuum from removing dead rows: transactions, snapshots and replication slots.
#[derive(sqlx::FromRow)]
pub struct VacuumHorizon {
    /// The oldest transaction id that any of them needs.
    pub xid: Option<String>,
    /// The age of the oldest of them whose start is visible to this role.
    pub age_seconds: f64,
}

pub async fn get_vacuum_horizon(connection: &mut PgConnection) -> DbResult<VacuumHorizon> {
    // A writer in any database delays the horizon; a reader only in this database or on a standby.
    // Autovacuum's workers, which have no user, do not.
    let query = "
        SELECT (array_agg(xid::text ORDER BY age(xid) DESC))[1] AS xid,
               greatest(extract(epoch FROM clock_timestamp() - min(since)), 0)::float8 AS age_seconds
        FROM (SELECT unnest(ARRAY[backend_xid, CASE WHEN datname = current_database() OR datname IS NULL
                                                    THEN backend_xmin END]), xact_start
              FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL
              UNION ALL SELECT transaction, prepared FROM pg_prepared_xacts
              UNION ALL SELECT xmin, NULL FROM pg_replication_slots) holder (xid, since)
        WHERE xid IS NOT NULL";
    Ok(sqlx::query_as(query).fetch_one(connection).await?)
}
