//! Claims what the dispatch state requests, one statement at a time, and runs the state's timers.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{
    Dispatcher,
    queries::{ClaimResult, claim_jobs},
    state::ClaimRequest,
};
use crate::{
    db::DedicatedConnection,
    model::{JobId, Position, QueueId},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BACKOFF: Duration = Duration::from_millis(100);
/// With more attempts than this yet to be sent, claiming more only costs memory and connections.
const MAX_UNSENT: usize = 200;
/// They may all be waiting for one distant app, which must not delay the others for long.
const SENDER_BACKLOG_TIMEOUT: Duration = Duration::from_millis(100);
const IDLE_TIMER_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn run_claimer(dispatcher: Dispatcher) {
    let mut connection =
        dispatcher.context.database.dedicate_connection(STATEMENT_TIMEOUT).with_metrics("claim");
    loop {
        wait_for_senders(&dispatcher).await;
        let requests = dispatcher.update_state(|state, now| state.plan_claim(now));
        if requests.is_empty() {
            dispatcher.has_claimable_jobs.notified().await;
        } else if !claim_once(&dispatcher, &mut connection, requests).await {
            tokio::time::sleep(ERROR_BACKOFF).await;
        }
    }
}

async fn wait_for_senders(dispatcher: &Dispatcher) {
    let count_unsent =
        || dispatcher.senders.metrics().global_queue_depth() + dispatcher.egress.waiter_count();
    let started_at = Instant::now();
    while count_unsent() > MAX_UNSENT && started_at.elapsed() < SENDER_BACKLOG_TIMEOUT {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Returns whether the statement succeeded, and this node still owns the queues' shards.
async fn claim_once(
    dispatcher: &Dispatcher,
    connection: &mut DedicatedConnection,
    requests: Vec<ClaimRequest>,
) -> bool {
    let context = &dispatcher.context;
    let (claim, now) = (dispatcher.claims.open_claim(), context.clock.now());
    let result = claim_jobs(connection, context.id, claim, now, &requests).await;
    dispatcher.claims.set_job_count(claim, result.as_ref().map_or(0, |result| result.jobs.len()));
    let (jobs, cursors, has_succeeded) = match result {
        Ok(result) => {
            // A queue is reported as still due only when its shard has left this node.
            let is_still_owner = result.next_due.iter().all(|(_, time)| *time > now);
            let cursors = compute_cursors(&requests, &result);
            (result.jobs, cursors, is_still_owner)
        }
        Err(error) => {
            tracing::debug!(%error, "cannot claim jobs");
            context.request_repair();
            (
                Vec::new(),
                requests.iter().map(|request| (request.queue.id(), request.from)).collect(),
                false,
            )
        }
    };
    dispatcher.update_state(|state, now| state.finish_claim(requests, jobs, &cursors, now));
    has_succeeded
}

/// Where the next claim of each queue that is not empty starts.
fn compute_cursors(requests: &[ClaimRequest], result: &ClaimResult) -> HashMap<QueueId, Position> {
    let requested: HashMap<QueueId, u32> =
        requests.iter().map(|request| (request.queue.id(), request.job_count)).collect();
    let by_queue = result.jobs.chunk_by(|job, next| job.queue_id == next.queue_id);
    let filled = by_queue.filter_map(|jobs| {
        let last = jobs.last()?;
        (requested.get(&last.queue_id) == Some(&(jobs.len() as u32)))
            .then_some((last.queue_id, (last.run_at, last.id)))
    });
    filled
        .chain(result.next_due.iter().map(|&(queue, time)| (queue, (time, JobId::default()))))
        .collect()
}

pub async fn run_timers(dispatcher: Dispatcher) {
    let mut catalog_changes = dispatcher.context.catalog.subscribe();
    loop {
        let wake_at = dispatcher.update_state(|state, now| {
            state.run_timers(now);
            state.next_timer().unwrap_or(now + IDLE_TIMER_INTERVAL)
        });
        tokio::select! {
            () = dispatcher.context.clock.sleep_until(wake_at) => {}
            () = dispatcher.has_earlier_timer.notified() => {}
            // The next update of the state applies the change.
            Ok(()) = catalog_changes.changed() => {}
        }
    }
}
