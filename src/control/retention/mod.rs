//! Creates the history's partitions ahead of time, and deletes whatever has expired.
//!
//! Every gateway runs this task; concurrent runs are harmless.

mod queries;

use std::time::Duration;

use super::{
    ControlResult, Dependencies,
    configuration::{ConfigChange, ConfigWriter},
};
use crate::{clock::Clock, db::Database, fairness::TenantKey};

const INTERVAL: Duration = Duration::from_secs(300);
/// In real time, for when the clock is being moved.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
/// Detaching a partition waits for every transaction that has read the history.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_hours(24);
const MIN_AUDIT_DAYS: u32 = 365;
/// For each time that the configuration lock is taken.
const QUEUE_BATCH_SIZE: usize = 500;

pub struct RetentionTask {
    clock: Clock,
    database: Database,
    config: ConfigWriter,
    retention_days: u32,
}

impl RetentionTask {
    pub fn new(dependencies: &Dependencies, config: &ConfigWriter, retention_days: u32) -> Self {
        Self {
            clock: dependencies.engine.clock.clone(),
            database: dependencies.database.clone(),
            config: config.clone(),
            retention_days,
        }
    }

    pub async fn run(self) {
        loop {
            let next_run_at = self.clock.now() + INTERVAL;
            if let Err(error) = self.delete_expired_data().await {
                tracing::warn!(%error, "cannot delete expired data; will retry");
            }
            tokio::time::sleep(MIN_INTERVAL).await;
            self.clock.sleep_until(next_run_at).await;
        }
    }

    async fn delete_expired_data(&self) -> ControlResult<()> {
        // Not kept between runs, since it would be idle.
        let connection = &mut self.database.dedicate_connection(STATEMENT_TIMEOUT);
        let now = self.clock.now();
        let cutoff = now - DAY * self.retention_days;
        let audit_cutoff = now - DAY * self.retention_days.max(MIN_AUDIT_DAYS);
        queries::create_partitions(connection, now).await?;
        while queries::delete_expired_keys(connection, now).await? {}
        queries::delete_audit_before(connection, audit_cutoff).await?;
        queries::delete_old_config_changes(connection).await?;
        queries::delete_old_stats(connection, now, cutoff).await?;
        queries::drop_history_before(connection, cutoff).await?;

        // The scan runs outside the configuration lock.
        let expired_queues = queries::list_expired_queues(connection, cutoff).await?;
        for batch in expired_queues.chunks(QUEUE_BATCH_SIZE) {
            let write = |mut change: ConfigChange| async {
                change.changed_ids.installations =
                    queries::delete_expired_queues(&mut change.transaction, batch, cutoff).await?;
                change.commit_unaudited().await
            };
            self.config.apply(TenantKey::GATEWAY, write).await?;
        }
        Ok(())
    }
}
