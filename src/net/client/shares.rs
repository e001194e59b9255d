//! Each environment's and installation's share of a client's connections.
//!
//! A request that waits for a connection occupies an inbound one, so waiting is shared out too.

use std::time::Duration;

use tokio::time::timeout;

use crate::fairness::{FairSemaphore, Permit, TenantKey};

const WAIT_TIMEOUT: Duration = Duration::from_secs(1);
/// At least `1 / MIN_WAITERS_DIVISOR` of the inbound connections may wait.
const MIN_WAITERS_DIVISOR: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("{limit_name} ({max_connections}) exceeded: this installation's share is in use")]
pub struct ShareExceeded {
    limit_name: &'static str,
    max_connections: usize,
}

#[derive(Clone)]
pub struct ConnectionShares {
    limit_name: &'static str,
    max_connections: usize,
    connections: FairSemaphore,
    waiters: FairSemaphore,
}

impl ConnectionShares {
    /// `max_inbound` is the connection limit of the listener on which the requests arrive.
    pub fn new(limit_name: &'static str, max_connections: usize, max_inbound: usize) -> Self {
        let max_waiters = max_inbound
            .saturating_sub(max_connections)
            .max(max_inbound.div_ceil(MIN_WAITERS_DIVISOR));
        Self {
            limit_name,
            max_connections,
            connections: FairSemaphore::new(max_connections as u64),
            waiters: FairSemaphore::new(max_waiters as u64),
        }
    }

    pub fn max_connections(&self) -> usize {
        self.max_connections
    }

    /// Waits up to `WAIT_TIMEOUT`, or not at all if `tenant` also uses its share of the waiters.
    pub async fn acquire(&self, tenant: TenantKey) -> Result<Permit, ShareExceeded> {
        if let Some(permit) = self.connections.try_acquire(tenant, 1) {
            return Ok(permit);
        }
        let Self { limit_name, max_connections, .. } = *self;
        let exceeded = || ShareExceeded { limit_name, max_connections };
        let _waiter = self.waiters.try_acquire(tenant, 1).ok_or_else(exceeded)?;
        // Boxed, so that the future of an uncontended request does not contain the timer.
        let acquisition = Box::pin(timeout(WAIT_TIMEOUT, self.connections.acquire(tenant, 1)));
        acquisition.await.map_err(|_| exceeded())
    }
}
