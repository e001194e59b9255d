//! Counts the live jobs for metrics, the dashboard and admission. No repair depends on these counts.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sqlx::PgConnection;

use super::{
    adaptive_interval::AdaptiveInterval, context::NodeContext, dispatch::list_queue_flows,
};
use crate::{
    db::{DbResult, DedicatedConnection},
    model::{Backlog, BacklogSnapshot, QueueId, ShardGroup, Timestamp},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const INTERVAL: AdaptiveInterval =
    AdaptiveInterval::new(200, Duration::from_secs(1), Duration::from_mins(5));

pub(super) struct BacklogCounter {
    context: Arc<NodeContext>,
    connection: DedicatedConnection,
}

#[derive(sqlx::FromRow)]
struct QueueCounts {
    queue_id: QueueId,
    pending: i64,
    running: i64,
    /// When the first job that no order key blocks is due.
    first_due: Option<Timestamp>,
}

impl BacklogCounter {
    pub fn new(context: Arc<NodeContext>) -> Self {
        let connection =
            context.database.dedicate_connection(STATEMENT_TIMEOUT).with_metrics("survey");
        Self { context, connection }
    }

    pub async fn run(mut self) {
        let mut interval = INTERVAL;
        loop {
            let duration = self.publish_snapshot().await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot count the live jobs");
                Duration::ZERO
            });
            tokio::time::sleep(interval.compute_next(duration)).await;
        }
    }

    /// Returns how long reading the table took.
    async fn publish_snapshot(&mut self) -> DbResult<Duration> {
        let Self { context, connection } = self;
        let flows = list_queue_flows(connection, context.clock.now()).await?;
        let (counted_at, started_at) = (context.clock.now(), Instant::now());
        let query =
            sqlx::query_as("SELECT * FROM onegate.count_backlog($1)").bind(ShardGroup::DEFAULT);
        let rows: Vec<QueueCounts> = connection.fetch_all(query).await?;
        let duration = started_at.elapsed();

        let open_circuits =
            flows.iter().filter(|flow| flow.is_circuit_open).map(|flow| flow.queue_id);
        let mut snapshot = BacklogSnapshot {
            sequence_number: context.backlog.lock().sequence_number + 1,
            counted_at: Some(counted_at),
            open_circuits: open_circuits.collect(),
            ..BacklogSnapshot::default()
        };
        let catalog = context.catalog.read();
        for QueueCounts { queue_id, pending, running, first_due } in rows {
            let Some(queue) = catalog.get_queue(queue_id) else { continue };
            let backlog = Backlog {
                pending,
                running,
                oldest_due: first_due.filter(|due| *due <= counted_at),
            };
            snapshot.queues.insert(queue_id, backlog);
            snapshot.installations.entry(queue.installation.id).or_default().add(backlog);
        }
        *context.backlog.lock() = Arc::new(snapshot);
        Ok(duration)
    }
}

#[derive(sqlx::FromRow)]
pub struct QueueDepth {
    pub pending: i64,
    pub running: i64,
    pub first_due: Option<Timestamp>,
    pub circuit_open_since: Option<Timestamp>,
}

/// Counts every live job of `queues`, in the order given. It needs a transaction.
pub async fn count_queue_depths(
    connection: &mut PgConnection,
    queues: &[QueueId],
) -> DbResult<Vec<QueueDepth>> {
    let query = "SELECT depth.*, (SELECT circuit_open_since FROM onegate.queue_flow WHERE queue_id = queue.id)
                 FROM unnest($1::bigint[]) WITH ORDINALITY queue (id, index), LATERAL (
                     SELECT count(*) FILTER (WHERE state <> 'running') AS pending,
                            count(*) FILTER (WHERE state = 'running') AS running,
                            min(run_at) FILTER (WHERE state <> 'running') AS first_due
                     FROM onegate.jobs WHERE queue_id = queue.id AND run_at IS NOT NULL) depth
                 ORDER BY index";
    Ok(sqlx::query_as(query).persistent(false).bind(queues).fetch_all(connection).await?)
}
