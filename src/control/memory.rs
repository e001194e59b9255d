//! Gateway-wide limits on the memory of request and response bodies, with a share for each tenant.

use std::time::Duration;

use super::{ControlError, ControlResult};
use crate::{
    fairness::{FairSemaphore, Permit, TenantKey},
    protocol::enqueue::MAX_ITEM_BYTES,
};

const MIB: usize = 1 << 20;
const RESERVE_TIMEOUT: Duration = Duration::from_secs(3);
/// The pool's size bounds the memory of reads up to this size, so they need no reservation.
pub(super) const MAX_UNRESERVED_READ_BYTES: i64 = 1 << 20;

#[derive(Clone)]
pub struct MemoryBudget {
    limit_name: &'static str,
    capacity: usize,
    semaphore: FairSemaphore,
}

impl MemoryBudget {
    fn new(limit_name: &'static str, capacity: usize) -> Self {
        Self { limit_name, capacity, semaphore: FairSemaphore::new(capacity as u64) }
    }

    pub(super) fn for_responses() -> Self {
        Self::new("response memory", 64 * MIB)
    }

    /// The semaphore never grants more than four fifths of its capacity at once.
    fn clamp_amount(&self, byte_count: usize) -> u64 {
        byte_count.min(self.capacity / 4 * 3) as u64
    }

    /// Waits up to [`RESERVE_TIMEOUT`], and starts no timer unless it has to wait.
    pub async fn reserve(&self, tenant: TenantKey, byte_count: usize) -> ControlResult<Permit> {
        let amount = self.clamp_amount(byte_count);
        if let Some(permit) = self.semaphore.try_acquire(tenant, amount) {
            return Ok(permit);
        }
        let permit = tokio::time::timeout(RESERVE_TIMEOUT, self.semaphore.acquire(tenant, amount));
        permit.await.map_err(|_| self.build_error(byte_count))
    }

    /// For bytes that are already allocated, which must not wait uncharged.
    pub fn try_reserve(&self, tenant: TenantKey, byte_count: usize) -> ControlResult<Permit> {
        let permit = self.semaphore.try_acquire(tenant, self.clamp_amount(byte_count));
        permit.ok_or_else(|| self.build_error(byte_count))
    }

    fn build_error(&self, byte_count: usize) -> ControlError {
        ControlError::unavailable(format!(
            "the tenant's share of {} ({} MiB for all tenants) is exhausted: {byte_count} bytes requested",
            self.limit_name,
            self.capacity / MIB
        ))
    }
}

/// Two budgets by size, so that large uploads, however slow, never delay a single enqueue.
pub struct RequestMemory {
    small_bodies: MemoryBudget,
    large_bodies: MemoryBudget,
}

impl Default for RequestMemory {
    fn default() -> Self {
        Self {
            small_bodies: MemoryBudget::new("request body memory", 16 * MIB),
            large_bodies: MemoryBudget::new("request body memory", 96 * MIB),
        }
    }
}

impl RequestMemory {
    pub const MAX_SMALL_BODY_BYTES: usize = MAX_ITEM_BYTES;

    pub async fn reserve(&self, tenant: TenantKey, byte_count: usize) -> ControlResult<Permit> {
        let is_small = byte_count <= Self::MAX_SMALL_BODY_BYTES;
        let budget = if is_small { &self.small_bodies } else { &self.large_bodies };
        budget.reserve(tenant, byte_count).await
    }
}
