//! Retrying a transaction that may need a row which an app's open transaction has locked.
//!
//! Such a lock can last indefinitely. So each attempt waits only briefly, and between attempts
//! holds neither a pooled connection nor the configuration lock.

use std::time::Duration;

use tokio::time::Instant;

use super::{ControlError, ControlResult};
use crate::{
    db::{Database, DbResult, Transaction, set_lock_timeout},
    fairness::TenantKey,
};

const RETRY_BACKOFF: Duration = Duration::from_millis(150);
/// Counted from the first lock timeout. The engine's own statements hold rows for far less.
const RETRY_DURATION: Duration = Duration::from_millis(2500);

pub(super) async fn begin_with_lock_timeout(
    database: &Database,
    tenant: TenantKey,
) -> DbResult<Transaction> {
    let mut transaction = database.begin(tenant).await?;
    set_lock_timeout(&mut transaction).await?;
    Ok(transaction)
}

/// `attempt` must not fail with [`ControlError::LockTimeout`] after it has committed.
pub(super) async fn retry_on_lock_timeout<T, F: Future<Output = ControlResult<T>>>(
    attempt: impl Fn() -> F,
) -> ControlResult<T> {
    let mut first_timeout = None;
    loop {
        match attempt().await {
            Err(ControlError::LockTimeout)
                if first_timeout.get_or_insert_with(Instant::now).elapsed() < RETRY_DURATION => {}
            result => return result,
        }
        tokio::time::sleep(RETRY_BACKOFF).await;
    }
}
