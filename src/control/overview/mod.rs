//! Attempt statistics and the backlog within a scope, for the dashboard. It reads no job table.

mod queries;
mod stats_writer;

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc, time::Duration};

pub use queries::AttemptStats;
use serde::Deserialize;
pub use stats_writer::AttemptStatsWriter;

use self::queries::StatsSubject;
use super::{
    Caller, ControlResult, Dependencies,
    access::{TenantResolver, is_in_scope},
    queues::QueueSummary,
};
use crate::{
    db::Database,
    engine::Engine,
    model::{Backlog, InstallationId, Scope, Timestamp},
};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    #[default]
    Hour,
    Day,
    Week,
}

impl Period {
    /// The width of a bucket in seconds, and the number of buckets.
    fn get_bucket_layout(self) -> (u32, u32) {
        match self {
            Self::Hour => (60, 60),
            Self::Day => (3600, 24),
            Self::Week => (4 * 3600, 42),
        }
    }
}

pub struct StatsBucket {
    pub start: Timestamp,
    pub end: Timestamp,
    pub stats: AttemptStats,
}

pub struct BacklogSummary {
    pub total: Backlog,
    /// Ordered by the oldest due job, then by depth.
    pub top_queues: Vec<QueueSummary>,
}

pub struct OverviewService {
    database: Database,
    resolver: TenantResolver,
    engine: Arc<Engine>,
}

impl OverviewService {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            engine: dependencies.engine.clone(),
        }
    }

    /// Oldest first. The last bucket is still open.
    pub async fn list_stats_buckets(
        &self,
        caller: &Caller,
        filter: &Scope,
        period: Period,
    ) -> ControlResult<Vec<StatsBucket>> {
        let scope = caller.authorize_listing(filter, "installation")?;
        let subjects = self.list_stats_subjects(&scope);
        let (width_seconds, bucket_count) = period.get_bucket_layout();
        let width = Duration::from_secs(width_seconds.into());
        let current_index = self.engine.clock.now().seconds().unsigned_abs() / width.as_secs();
        let current_start = Timestamp::EPOCH + Duration::from_secs(current_index * width.as_secs());
        let first_start = current_start - width * (bucket_count - 1);
        let mut buckets: Vec<_> = (0..bucket_count)
            .map(|index| first_start + width * index)
            .map(|start| StatsBucket { start, end: start + width, stats: AttemptStats::default() })
            .collect();

        let tenant = self.resolver.resolve_tenant(caller, &scope);
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        let span_seconds = width_seconds.min(3600) as i32;
        for row in queries::list_stats(&mut snapshot, &subjects, span_seconds, first_start).await? {
            let index = row.at.since(first_start).as_secs() / width.as_secs();
            if let Some(bucket) = buckets.get_mut(index as usize) {
                bucket.stats.add(&row.stats);
            }
        }
        Ok(buckets)
    }

    /// The fewest subjects whose statistics add up to those of `scope`.
    fn list_stats_subjects(&self, scope: &Scope) -> Vec<StatsSubject> {
        if *scope == Scope::default() {
            return vec![StatsSubject::default()];
        }
        let catalog = self.resolver.read_catalog();
        let installations = catalog.list_installations().filter(|entry| is_in_scope(entry, scope));
        let subjects = installations.map(|installation| {
            let id =
                if scope.portal.is_some() { installation.id } else { InstallationId::default() };
            (installation.environment.id, id)
        });
        Vec::from_iter(BTreeSet::from_iter(subjects))
    }

    /// As of the last backlog snapshot, with at most `queue_limit` queues.
    pub fn summarize_backlog(
        &self,
        caller: &Caller,
        filter: &Scope,
        queue_limit: usize,
    ) -> ControlResult<BacklogSummary> {
        let scope = caller.authorize_listing(filter, "installation")?;
        let snapshot = self.engine.get_backlog();
        let catalog = self.resolver.read_catalog();
        let (mut total, mut queues) = (Backlog::default(), Vec::new());
        for (id, backlog) in &snapshot.queues {
            let queue = catalog.get_queue(*id);
            let Some(queue) = queue.filter(|queue| is_in_scope(&queue.installation, &scope)) else {
                continue;
            };
            total.add(*backlog);
            if backlog.pending > 0 && !queue.is_schedule() && !queue.removed {
                queues.push((queue, *backlog));
            }
        }
        queues.sort_unstable_by_key(|(queue, backlog)| {
            (backlog.oldest_due.is_none(), backlog.oldest_due, Reverse(backlog.pending), queue.id())
        });
        let top_queues =
            queues.into_iter().take(queue_limit).map(|(queue, backlog)| QueueSummary {
                is_circuit_open: queue.rules().flow.circuit_breaker
                    && snapshot.open_circuits.contains(&queue.id()),
                queue,
                backlog,
            });
        Ok(BacklogSummary { total, top_queues: top_queues.collect() })
    }

    pub fn get_backlog_time(&self) -> Option<Timestamp> {
        self.engine.get_backlog().counted_at
    }

    pub fn has_installations(&self, caller: &Caller) -> bool {
        let catalog = self.resolver.read_catalog();
        catalog.list_installations().any(|installation| is_in_scope(installation, caller.scope()))
    }
}
