//! Group commit: writes that arrive during one statement share the next.
//!
//! A shared statement holds many tenants' writes, and treats a row lock as an error almost at once.
//! A failed one is bisected by environment, and the environment at fault moves to a second
//! connection, as does any oversized write. A statement there holds one environment's writes, so no
//! tenant's lock, size or bad data delays the shared statements.
//!
//! The queue itself has no bound: each write holds a memory permit or a dispatch share until it is dropped.

mod queues;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet};

use self::queues::{Next, WriteQueues};
use crate::{
    db::{Database, DbError, DedicatedConnection},
    fairness::TenantKey,
};

/// Not lower, because Postgres also applies it to its brief internal locks, such as for extending a table.
const SHARED_LOCK_TIMEOUT: Duration = Duration::from_millis(10);
/// Enough for another gateway's commit. Higher, and environments that are isolated together delay each other.
const ISOLATED_LOCK_TIMEOUT: Duration = Duration::from_millis(25);
/// Before the same batch is sent again to a database that is unavailable.
const ERROR_BACKOFF: Duration = Duration::from_millis(200);
/// While lingering, a burst is over when no write has arrived for this long.
const BATCH_IDLE_TIMEOUT: Duration = Duration::from_millis(8);

/// One tenant's write, which commits whole or not at all.
pub trait BatchItem: Send + 'static {
    fn tenant(&self) -> TenantKey;

    fn row_count(&self) -> usize;

    fn byte_count(&self) -> usize;

    /// Whether it touches rows that a tenant's transaction can lock.
    fn may_conflict(&self) -> bool;

    /// Whether nobody waits for it any more, so that it is dropped unwritten.
    fn is_abandoned(&self) -> bool;
}

pub struct BatchFailure<T> {
    pub batch: Vec<T>,
    pub error: DbError,
}

/// The statement that writes one kind of item, and what follows from its result.
pub trait BatchStatement: Send + Sync + 'static {
    type Item: BatchItem;

    /// The `task` label of its metrics.
    const TASK: &'static str;
    const STATEMENT_TIMEOUT: Duration;
    /// Before an item that failed alone is written again.
    const RETRY_INTERVAL: Duration;

    /// Returns how long after its start the writer may linger to fill the next batch, or the items that may be written again.
    fn execute(
        &self,
        connection: &mut DedicatedConnection,
        lock_timeout: Duration,
        batch: Vec<Self::Item>,
    ) -> impl Future<Output = Result<Duration, BatchFailure<Self::Item>>> + Send;

    /// Returns `item`, which failed in a statement of its own, if it is to be retried.
    fn handle_failure(&self, item: Self::Item, error: DbError) -> Option<Self::Item>;
}

pub struct BatchWriter<T> {
    queues: Mutex<WriteQueues<T>>,
    has_shared_writes: Notify,
    has_isolated_writes: Notify,
}

impl<T: BatchItem> BatchWriter<T> {
    pub fn new() -> Arc<Self> {
        let (queues, has_shared_writes, has_isolated_writes) = Default::default();
        Arc::new(Self { queues, has_shared_writes, has_isolated_writes })
    }

    /// The writers are tasks, so that a caller who disconnects cannot cancel a statement.
    pub fn spawn<S: BatchStatement<Item = T>>(
        self: &Arc<Self>,
        statement: S,
        database: &Database,
        tasks: &mut JoinSet<()>,
    ) {
        let statement = Arc::new(statement);
        let connect = || database.dedicate_connection(S::STATEMENT_TIMEOUT).with_metrics(S::TASK);
        tasks.spawn(self.clone().write_shared(statement.clone(), connect()));
        tasks.spawn(self.clone().write_isolated(statement, connect()));
    }

    pub fn submit(&self, item: T) {
        let is_shared = self.queues.lock().push(item);
        if is_shared { &self.has_shared_writes } else { &self.has_isolated_writes }.notify_one();
    }

    async fn write_shared<S: BatchStatement<Item = T>>(
        self: Arc<Self>,
        statement: Arc<S>,
        mut connection: DedicatedConnection,
    ) {
        let mut unwritten: Vec<Vec<T>> = Vec::new();
        loop {
            let Some(batch) = unwritten.pop().or_else(|| self.queues.lock().take_shared()) else {
                self.has_shared_writes.notified().await;
                continue;
            };
            let started_at = Instant::now();
            match execute_until_decided(&*statement, &mut connection, SHARED_LOCK_TIMEOUT, batch)
                .await
            {
                Ok(linger) if unwritten.is_empty() && !linger.is_zero() => {
                    self.linger_until(started_at + linger).await
                }
                Ok(_) => {}
                Err(BatchFailure { batch, .. }) => {
                    match queues::split_by_key(batch, |item| item.tenant().environment) {
                        Ok(halves) => unwritten.extend(halves),
                        Err(batch) => {
                            self.queues.lock().isolate(batch);
                            self.has_isolated_writes.notify_one();
                        }
                    }
                }
            }
        }
    }

    async fn write_isolated<S: BatchStatement<Item = T>>(
        self: Arc<Self>,
        statement: Arc<S>,
        mut connection: DedicatedConnection,
    ) {
        loop {
            let next = self.queues.lock().take_isolated(Instant::now());
            let batch = match next {
                Next::Batch(batch) => batch,
                Next::RetryAt(time) => {
                    _ = tokio::time::timeout_at(time.into(), self.has_isolated_writes.notified())
                        .await;
                    continue;
                }
                Next::Empty => {
                    self.has_isolated_writes.notified().await;
                    continue;
                }
            };
            let result =
                execute_until_decided(&*statement, &mut connection, ISOLATED_LOCK_TIMEOUT, batch)
                    .await;
            connection.shrink_buffers();
            let Err(BatchFailure { mut batch, error }) = result else { continue };
            if batch.len() > 1 {
                self.queues.lock().isolate_halves(batch);
            } else if let Some(item) =
                batch.pop().and_then(|item| statement.handle_failure(item, error))
            {
                self.queues.lock().retry_at(item, Instant::now() + S::RETRY_INTERVAL);
            }
        }
    }

    /// Waits for as long as writes keep arriving, since a larger statement costs less for each.
    async fn linger_until(&self, deadline: Instant) {
        let mut last_count = 0;
        while Instant::now() < deadline {
            let count = self.queues.lock().shared_count();
            if count <= std::mem::replace(&mut last_count, count) {
                return;
            }
            tokio::time::sleep(BATCH_IDLE_TIMEOUT).await;
        }
    }
}

/// Repeats the statement while the database is unavailable. A failure that it returns may be due
/// to only some of the batch: a rollback or a statement timeout.
async fn execute_until_decided<S: BatchStatement>(
    statement: &S,
    connection: &mut DedicatedConnection,
    lock_timeout: Duration,
    mut batch: Vec<S::Item>,
) -> Result<Duration, BatchFailure<S::Item>> {
    loop {
        batch.retain(|item| !item.is_abandoned());
        if batch.is_empty() {
            return Ok(Duration::ZERO);
        }
        match statement.execute(connection, lock_timeout, batch).await {
            Err(failure) if !failure.error.is_rolled_back() && !failure.error.is_timeout() => {
                tracing::debug!(task = S::TASK, error = %failure.error, "cannot write a batch; retrying");
                batch = failure.batch;
                tokio::time::sleep(ERROR_BACKOFF).await;
            }
            result => return result,
        }
    }
}
