//! Counts attempts in memory, and periodically adds the counts to the database.
//!
//! A crash loses the counts since the last flush. The history of the jobs is not affected.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::queries::{self, AttemptStats, StatsKey};
use crate::{
    db::{Database, DbResult},
    fairness::TenantKey,
    model::{AttemptEnded, JobStatus},
};

const MIN_FLUSH_INTERVAL: Duration = Duration::from_secs(2);
const MAX_FLUSH_INTERVAL: Duration = Duration::from_secs(60);
/// The interval as a multiple of the last flush's duration, which grows with the busy installations.
const IDLE_TO_BUSY_RATIO: u32 = 100;
const SHUTDOWN_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct AttemptStatsWriter {
    database: Database,
    buffer: Arc<Mutex<HashMap<StatsKey, AttemptStats>>>,
}

impl AttemptStatsWriter {
    pub fn new(database: Database) -> Self {
        Self { database, buffer: Arc::default() }
    }

    pub fn record_attempt(&self, ended: &AttemptEnded) {
        let (installation, lateness) = (&ended.queue.installation, ended.lateness.as_secs_f64());
        let minute = (ended.attempt.started_at + ended.duration).seconds() / 60;
        let stats = AttemptStats {
            done: (ended.status == JobStatus::Done).into(),
            retried: (ended.status == JobStatus::Pending).into(),
            failed: (ended.status == JobStatus::Failed).into(),
            total_lateness_seconds: lateness,
            max_lateness_seconds: lateness,
        };
        self.buffer_stats(((installation.environment.id, installation.id), minute), &stats);
    }

    fn buffer_stats(&self, key: StatsKey, stats: &AttemptStats) {
        self.buffer.lock().entry(key).or_default().add(stats);
    }

    pub async fn run(self) {
        let mut flush_duration = Duration::ZERO;
        loop {
            let interval = flush_duration * IDLE_TO_BUSY_RATIO;
            tokio::time::sleep(interval.clamp(MIN_FLUSH_INTERVAL, MAX_FLUSH_INTERVAL)).await;
            flush_duration = self.flush().await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot write attempt statistics");
                Duration::ZERO
            });
        }
    }

    pub async fn flush_at_shutdown(&self) {
        _ = tokio::time::timeout(SHUTDOWN_FLUSH_TIMEOUT, self.flush()).await;
    }

    /// Returns the duration of the statement.
    async fn flush(&self) -> DbResult<Duration> {
        if self.buffer.lock().is_empty() {
            return Ok(Duration::ZERO);
        }
        let mut transaction = self.database.begin(TenantKey::GATEWAY).await?;
        let rows = Vec::from_iter(std::mem::take(&mut *self.buffer.lock()));
        let started_at = Instant::now();
        if let Err(error) = queries::add_stats(&mut transaction, &rows).await {
            rows.iter().for_each(|(key, stats)| self.buffer_stats(*key, stats));
            return Err(error);
        }
        let duration = started_at.elapsed();
        // A commit with an unknown result is not retried, since that could count twice.
        transaction.commit().await?;
        Ok(duration)
    }
}
