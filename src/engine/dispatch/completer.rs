//! Commits the transitions of running jobs through the batch writer, retrying for as long as it takes.

use std::time::{Duration, Instant};

use super::{
    Dispatcher, completion::PendingCompletion, queries::set_circuit_state, state::CircuitState,
};
use crate::{
    db::{DbError, DbResult, DedicatedConnection},
    engine::{
        batch_writer::{BatchFailure, BatchStatement},
        state::Transition,
        transition::{TransitionRow, complete_batch},
    },
    model::AttemptObserver,
};

/// After a batch this large the writer lets the next one fill, unless an order key waits for it.
const MIN_BATCH_TO_LINGER: usize = 16;
const MAX_LINGER: Duration = Duration::from_millis(60);

pub struct Completer {
    pub dispatcher: Dispatcher,
    pub observer: AttemptObserver,
}

impl BatchStatement for Completer {
    type Item = PendingCompletion;

    const TASK: &'static str = "record";
    const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);
    const RETRY_INTERVAL: Duration = Duration::from_millis(500);

    async fn execute(
        &self,
        connection: &mut DedicatedConnection,
        lock_timeout: Duration,
        batch: Vec<PendingCompletion>,
    ) -> Result<Duration, BatchFailure<PendingCompletion>> {
        match self.write_batch(connection, lock_timeout, &batch).await {
            Ok(wrote_wakeups) => {
                self.report_commit(&batch);
                let should_linger = batch.len() >= MIN_BATCH_TO_LINGER && !wrote_wakeups;
                Ok(if should_linger { MAX_LINGER } else { Duration::ZERO })
            }
            Err(error) => Err(BatchFailure { batch, error }),
        }
    }

    fn handle_failure(
        &self,
        mut completion: PendingCompletion,
        error: DbError,
    ) -> Option<PendingCompletion> {
        if !std::mem::replace(&mut completion.has_logged_failure, true) {
            tracing::warn!(job = %completion.job_id, %error, "cannot store an outcome; retrying");
        }
        completion.transition = match completion.transition {
            // Only a data error would recur for these effects whatever the database's condition.
            Transition::Complete { mut attempt, effects: Some(_) } if error.is_data_error() => {
                let cause =
                    "the response's effects were not applied: the database rejected their data";
                attempt.entry.error_message = Some(cause.into());
                Transition::Fail { attempt }
            }
            transition => transition,
        };
        Some(completion)
    }
}

impl Completer {
    /// Returns whether it wrote wake-ups.
    async fn write_batch(
        &self,
        connection: &mut DedicatedConnection,
        lock_timeout: Duration,
        batch: &[PendingCompletion],
    ) -> DbResult<bool> {
        let context = &self.dispatcher.context;
        let rows: Vec<_> = batch
            .iter()
            .map(|item| {
                TransitionRow::new(
                    &item.queue,
                    item.job_id,
                    item.claim,
                    item.row_hint,
                    &item.transition,
                )
            })
            .collect();
        let wrote_wakeups =
            complete_batch(connection, context.id, lock_timeout, context.clock.now(), &rows)
                .await?;
        if wrote_wakeups {
            context.announce();
        }
        for PendingCompletion { queue, transition, circuit_change, .. } in batch {
            let Some(is_open) = circuit_change.map(|state| state == CircuitState::Open) else {
                continue;
            };
            let cause =
                transition.attempt().and_then(|attempt| attempt.entry.error_message.as_deref());
            set_circuit_state(
                connection,
                queue.id(),
                cause.filter(|_| is_open),
                context.clock.now(),
            )
            .await?;
            let (app, portal) =
                (&queue.installation.environment.app, &queue.installation.portal.key);
            tracing::warn!(
                app,
                portal,
                queue = queue.rules().name,
                held = is_open,
                "the circuit breaker switched"
            );
        }
        Ok(wrote_wakeups)
    }

    fn report_commit(&self, batch: &[PendingCompletion]) {
        let dispatcher = &self.dispatcher;
        dispatcher.claims.finish_jobs(batch.iter().map(|completion| completion.claim));
        dispatcher.update_state(|state, now| {
            dispatcher.wake_queues(
                state,
                batch.iter().flat_map(PendingCompletion::list_claimable_jobs),
                now,
            );
            for same_queue in batch.chunk_by(|one, next| one.queue.id() == next.queue.id()) {
                let own_attempts =
                    same_queue.iter().filter(|completion| completion.is_own_attempt).count();
                if let Some(PendingCompletion { queue, .. }) = same_queue.first() {
                    state.finish_completions(
                        queue,
                        same_queue.len() as u32,
                        own_attempts as u32,
                        now,
                    );
                }
            }
        });
        if batch.iter().any(|completion| completion.queue.is_schedule()) {
            dispatcher.context.signals.check_schedules.notify_one();
        }
        let committed_at = Instant::now();
        batch
            .iter()
            .filter_map(|completion| completion.to_event(committed_at))
            .for_each(|event| (self.observer)(&event));
    }
}
