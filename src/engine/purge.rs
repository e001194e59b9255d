//! Deletes the jobs, keys and history of deleted queues in batches, outside the configuration lock.
//!
//! Until then the rows remain in the tables, though no call can reach them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sqlx::PgConnection;

use super::context::NodeContext;
use crate::{
    db::DbResult,
    fairness::TenantKey,
    model::{InstallationId, QueueId, ShardGroup},
};

const ROWS_PER_BATCH: i32 = 5000;
/// While marked queues have locked or recent rows, and after an error.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Finds the marks of a gateway that stopped in the middle of a purge.
const IDLE_INTERVAL: Duration = Duration::from_secs(30);

/// Call in the transaction that deletes `installations`, before it does.
pub async fn mark_for_purge(
    connection: &mut PgConnection,
    installations: &[InstallationId],
) -> DbResult<()> {
    let query = "INSERT INTO onegate.deleted_queues (shard_group, queue_id, type_id)
                 SELECT i.shard_group, q.id, q.type_id FROM onegate.installations i
                 JOIN onegate.tenant_queues q ON q.installation_id = i.id WHERE i.id = ANY ($1)";
    sqlx::query(query).bind(installations).execute(connection).await?;
    Ok(())
}

/// Marks those of `queues` that no longer exist: jobs can arrive in a queue after it was purged.
pub(super) async fn mark_orphaned_queues(
    connection: &mut PgConnection,
    queues: &[QueueId],
) -> DbResult<()> {
    let query = "INSERT INTO onegate.deleted_queues (shard_group, queue_id)
                 SELECT $1, unnest($2::bigint[]) EXCEPT SELECT $1, id FROM onegate.tenant_queues WHERE id = ANY ($2)
                 ON CONFLICT DO NOTHING";
    sqlx::query(query).bind(ShardGroup::DEFAULT).bind(queues).execute(connection).await?;
    Ok(())
}

pub(super) async fn run_purger(context: Arc<NodeContext>) {
    let mut catalog_changes = context.catalog.subscribe();
    loop {
        let started_at = Instant::now();
        let interval = match purge_batch(&context).await {
            // Idle for as long as the batch took, which leaves the database to other work.
            Ok(Some(true)) => started_at.elapsed(),
            Ok(Some(false)) => RETRY_INTERVAL,
            Ok(None) => IDLE_INTERVAL,
            Err(error) => {
                tracing::debug!(%error, "cannot purge deleted queues");
                RETRY_INTERVAL
            }
        };
        tokio::select! {
            () = tokio::time::sleep(interval) => {}
            () = context.signals.purge.notified() => {}
            Ok(()) = catalog_changes.changed() => {}
        }
    }
}

/// See `migrations/functions/purge_deleted_queues.sql` for the result.
async fn purge_batch(context: &NodeContext) -> DbResult<Option<bool>> {
    let query = sqlx::query_scalar("SELECT onegate.purge_deleted_queues($1, $2)");
    let mut connection = context.database.acquire(TenantKey::GATEWAY).await?;
    Ok(query.bind(ShardGroup::DEFAULT).bind(ROWS_PER_BATCH).fetch_one(&mut *connection).await?)
}
