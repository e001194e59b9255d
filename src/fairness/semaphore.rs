//! A semaphore whose permits are limited by a [`Budget`] and granted round robin.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Budget, FairQueue, TenantKey};

#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

struct State {
    budget: Budget,
    waiters: FairQueue<Waiter>,
}

struct Waiter {
    amount: u64,
    sender: oneshot::Sender<Permit>,
}

/// Dropping it releases its amount.
pub struct Permit {
    semaphore: FairSemaphore,
    tenant: TenantKey,
    amount: u64,
}

/// A cancelled waiter may have been blocking smaller ones behind it.
struct GrantOnDrop<'a>(&'a FairSemaphore);

impl FairSemaphore {
    pub fn new(capacity: u64) -> Self {
        let state = State { budget: Budget::new(capacity), waiters: FairQueue::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Gives a permit only if `acquire` would not wait.
    pub fn try_acquire(&self, tenant: TenantKey, amount: u64) -> Option<Permit> {
        let is_granted = self.0.lock().try_charge(tenant, amount);
        is_granted.then(|| Permit { semaphore: self.clone(), tenant, amount })
    }

    /// Waits without a timeout, and is cancel-safe. An `amount` above four fifths of the capacity
    /// is never granted, unless it is 1.
    pub async fn acquire(&self, tenant: TenantKey, amount: u64) -> Permit {
        // Declared before the receiver, so that it runs once the receiver is closed.
        let _grant_on_drop;
        let receiver = {
            let mut state = self.0.lock();
            if state.try_charge(tenant, amount) {
                return Permit { semaphore: self.clone(), tenant, amount };
            }
            let (sender, receiver) = oneshot::channel();
            // `grant_waiters` skips an environment without an allowance, timed-out waiters included.
            let waiters = state.waiters.get_or_insert(tenant);
            while waiters.pop_front_if(|waiter| waiter.sender.is_closed()).is_some() {}
            waiters.push_back(Waiter { amount, sender });
            receiver
        };
        _grant_on_drop = GrantOnDrop(self);
        // The sender is dropped unused only after this receiver has been dropped.
        receiver.await.unwrap_or_else(|_| Permit { semaphore: self.clone(), tenant, amount: 0 })
    }

    fn grant_waiters(&self) {
        let mut grants = Vec::new();
        let mut state = self.0.lock();
        let State { budget, waiters } = &mut *state;
        while let Some((tenant, Waiter { amount, sender })) = waiters.pop_if(
            |environment| budget.get_environment_allowance(environment) > 0,
            |tenant, waiter| waiter.sender.is_closed() || budget.admits(tenant, waiter.amount),
        ) {
            if !sender.is_closed() {
                budget.adjust(tenant, 0, amount);
                grants.push((sender, Permit { semaphore: self.clone(), tenant, amount }));
            }
        }
        // A permit that cannot be delivered is dropped, which takes the lock.
        drop(state);
        grants.into_iter().for_each(|(sender, permit)| _ = sender.send(permit));
    }
}

impl State {
    fn try_charge(&mut self, tenant: TenantKey, amount: u64) -> bool {
        let is_admitted = !self.waiters.contains(tenant) && self.budget.admits(tenant, amount);
        if is_admitted {
            self.budget.adjust(tenant, 0, amount);
        }
        is_admitted
    }
}

impl Drop for GrantOnDrop<'_> {
    fn drop(&mut self) {
        self.0.grant_waiters();
    }
}

impl Permit {
    /// Sets the amount once the real one is known. Growing never waits, and may exceed the share.
    pub fn resize(&mut self, amount: u64) {
        let old = std::mem::replace(&mut self.amount, amount);
        let mut state = self.semaphore.0.lock();
        state.budget.adjust(self.tenant, old, amount);
        if amount < old && !state.waiters.is_empty() {
            drop(state);
            self.semaphore.grant_waiters();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::model::{EnvironmentId, InstallationId};

    fn tenant(id: i64) -> TenantKey {
        TenantKey { environment: EnvironmentId(id), installation: InstallationId(id) }
    }

    #[test]
    fn a_tenant_over_its_share_waits_while_another_is_served() {
        let semaphore = FairSemaphore::new(100);
        let first = semaphore.acquire(tenant(1), 60).now_or_never().unwrap();
        let mut second = Box::pin(semaphore.acquire(tenant(1), 30));
        assert!((&mut second).now_or_never().is_none());
        assert!(semaphore.acquire(tenant(2), 10).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
    }

    #[test]
    fn cancelling_a_large_waiter_unblocks_the_small_one_behind_it() {
        let semaphore = FairSemaphore::new(100);
        let _held = semaphore.acquire(tenant(1), 10).now_or_never().unwrap();
        let mut large = Box::pin(semaphore.acquire(tenant(1), 70));
        let mut small = Box::pin(semaphore.acquire(tenant(1), 1));
        assert!((&mut large).now_or_never().is_none() && (&mut small).now_or_never().is_none());
        drop(large);
        assert!(small.now_or_never().is_some());
    }
}
