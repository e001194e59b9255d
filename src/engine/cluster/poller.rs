//! Reads from the database what other nodes have done: wake-ups, the configuration's version and the time.
//!
//! Polling alone is sufficient. Notifications only make it prompt, and may be lost, as behind a pooler.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::queries::{self, WakeupCursor};
use crate::{
    db::{DbResult, DedicatedConnection},
    engine::{
        adaptive_interval::AdaptiveInterval,
        context::{NodeContext, wait_for_signal},
        dispatch::Dispatcher,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);
/// Each notification takes a server-wide lock, and makes every other gateway poll.
const MIN_NOTIFICATION_INTERVAL: Duration = Duration::from_millis(2);
/// A full read walks every dead row of `wakeups`.
const FULL_READ_INTERVAL: AdaptiveInterval =
    AdaptiveInterval::new(200, Duration::from_secs(2), Duration::from_secs(30));
const LISTEN_BACKOFF: Duration = Duration::from_secs(1);

pub async fn run_poller(dispatcher: Dispatcher) {
    let context = &dispatcher.context;
    let mut connection =
        context.database.dedicate_connection(STATEMENT_TIMEOUT).with_metrics("poll");
    let mut cursor = WakeupCursor::default();
    let mut failure_count = 0_u32;
    let (mut next_full_read, mut full_read_interval) = (Instant::now(), FULL_READ_INTERVAL);
    loop {
        // After a crash that a pooler has hidden, Postgres may reuse ids that the cursor has passed.
        let started_at = Instant::now();
        let is_full_read = started_at >= next_full_read;
        if is_full_read {
            cursor = WakeupCursor::default();
        }
        let result = poll_once(&dispatcher, &mut connection, &mut cursor).await;
        if is_full_read {
            next_full_read = started_at + full_read_interval.compute_next(started_at.elapsed());
        }
        let repeats_at_once = match result {
            Ok(has_more) => {
                if failure_count > 1 {
                    tracing::info!("the database is available again");
                }
                if std::mem::take(&mut failure_count) > 0 {
                    // Wake-ups may have been consumed by a poll whose reply was lost.
                    context.request_repair();
                    context.signals.renew_lease.notify_one();
                }
                has_more
            }
            Err(error) => {
                failure_count = failure_count.saturating_add(1);
                // One failure may concern only this connection.
                if failure_count == 2 {
                    tracing::error!(%error, "the database is unavailable; the API responds with 503 until it recovers");
                }
                if failure_count >= 2 {
                    context.catalog.mark_disconnected();
                }
                failure_count == 1
            }
        };
        if !repeats_at_once {
            wait_for_signal(&context.signals.poll, POLL_INTERVAL).await;
        }
    }
}

/// Returns whether more wake-ups are waiting. After a failure, the cursor starts from the beginning.
async fn poll_once(
    dispatcher: &Dispatcher,
    connection: &mut DedicatedConnection,
    cursor: &mut WakeupCursor,
) -> DbResult<bool> {
    let (context, sent_at) = (&dispatcher.context, Instant::now());
    let polled = queries::poll_wakeups(connection, context.id, &std::mem::take(cursor)).await?;
    context.clock.observe(polled.time.to_reading(sent_at));
    context.catalog.sync_to_version(polled.config_version, sent_at).await?;
    dispatcher.update_state(|state, now| {
        dispatcher.wake_queues(state, polled.queue_ids.into_iter().zip(polled.run_ats), now);
    });
    if polled.should_rebalance {
        context.signals.renew_lease.notify_one();
    }
    *cursor = polled.cursor;
    Ok(polled.has_more)
}

pub async fn send_notifications(context: Arc<NodeContext>) {
    let mut connection = context.database.dedicate_connection(STATEMENT_TIMEOUT);
    loop {
        context.signals.notify_other_nodes.notified().await;
        if let Err(error) = queries::send_notification(&mut connection, context.id).await {
            tracing::debug!(%error, "cannot send a notification");
        }
        tokio::time::sleep(MIN_NOTIFICATION_INTERVAL).await;
    }
}

pub async fn receive_notifications(context: Arc<NodeContext>) {
    loop {
        let poll_now = || context.signals.poll.notify_one();
        if let Err(error) =
            queries::listen_for_notifications(&context.database, context.id, poll_now).await
        {
            tracing::debug!(%error, "cannot listen for notifications");
        }
        tokio::time::sleep(LISTEN_BACKOFF).await;
    }
}
