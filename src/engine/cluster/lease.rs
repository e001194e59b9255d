//! Keeps this node's lease, and with it an even share of the shards.

use std::time::{Duration, Instant};

use super::queries::{self, Heartbeat};
use crate::{
    db::{DbResult, DedicatedConnection},
    engine::{
        context::wait_for_signal,
        dispatch::{Dispatcher, ShardStatus},
    },
};

/// The heartbeat interval is the lease divided by this. The node also stops starting jobs one
/// interval before the others may take its shards.
const HEARTBEATS_PER_LEASE: u32 = 10;
/// In heartbeat intervals. A longer gap between heartbeats also breaks their series.
const HEARTBEAT_TIMEOUT_INTERVALS: u32 = 4;

pub struct LeaseKeeper {
    dispatcher: Dispatcher,
    connection: DedicatedConnection,
    node_name: String,
    lease_duration: Duration,
    interval: Duration,
    /// The first and the last of the heartbeats that have succeeded without a break.
    series: Option<(Instant, Instant)>,
}

impl LeaseKeeper {
    pub fn new(dispatcher: Dispatcher, node_name: String, lease_duration: Duration) -> Self {
        let interval = lease_duration / HEARTBEATS_PER_LEASE;
        let database = &dispatcher.context.database;
        let connection = database
            .dedicate_connection(interval * HEARTBEAT_TIMEOUT_INTERVALS)
            .with_metrics("heartbeat");
        Self { dispatcher, connection, node_name, lease_duration, interval, series: None }
    }

    pub async fn run(mut self) {
        loop {
            wait_for_signal(&self.dispatcher.context.signals.renew_lease, self.interval).await;
            if let Err(error) = self.renew_lease().await {
                tracing::debug!(%error, "cannot renew the lease");
            }
        }
    }

    pub async fn renew_lease(&mut self) -> DbResult<()> {
        let Self { dispatcher, connection, .. } = self;
        let (context, sent_at) = (&dispatcher.context, Instant::now());
        let max_gap = self.interval * HEARTBEAT_TIMEOUT_INTERVALS;
        let series = self.series.take().filter(|(_, last)| sent_at - *last < max_gap);
        let series_start = series.map(|(first, _)| first);
        let heartbeat = Heartbeat {
            node: context.id,
            name: &self.node_name,
            lease_duration: self.lease_duration,
            is_leaving: dispatcher.is_draining(),
            // Only after heartbeats have succeeded for a whole lease: a database outage expires every lease.
            mark_dead: series_start.is_some_and(|first| sent_at - first >= self.lease_duration),
        };
        let mut shards = queries::renew_lease(connection, &heartbeat).await?;
        self.series = Some((series_start.unwrap_or_else(Instant::now), sent_at));
        if series_start.is_none() {
            // Shards may have left and returned in heartbeats whose replies were lost.
            shards.kept.clear();
        }
        if dispatcher.is_draining() {
            shards.owned.clear();
        }

        dispatcher.extend_lease(sent_at + self.lease_duration - self.interval);
        let (has_changed, has_new_shards) = dispatcher.update_state(|state, now| {
            let has_changed = state.set_owned_shards(&shards.kept, &shards.owned, now);
            (has_changed, state.shards.has_any(ShardStatus::Acquired))
        });
        if has_changed || shards.kept != shards.owned {
            tracing::debug!(shards = shards.owned.len(), "the shards of this gateway changed");
            context.announce();
            context.signals.check_schedules.notify_one();
        }
        if has_new_shards {
            context.signals.rescue.notify_one();
        }
        Ok(())
    }
}
