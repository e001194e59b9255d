//! A connection pool that limits open connections in total, and concurrent dials per destination.
//!
//! With hyper-util's `Client` instead, a drained job costs the gateway 12% more CPU (6% more with
//! Postgres included), and the edge serves 5% fewer requests a second. That client also has no limit
//! on open connections, and its errors do not tell whether any byte of a response had arrived.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::{NetworkScope, connection::Connection, dial::CONNECT_TIMEOUT};
use crate::model::Origin;

/// Idle time is counted in sweeps, so that a request does not read the clock.
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// Node closes an idle connection after 5 seconds, and a request that races the close is lost.
const MAX_IDLE_SWEEPS: u64 = 8;
/// Over all origins. Each costs a file descriptor and its buffers.
const MAX_IDLE_CONNECTIONS: usize = 4096;
/// For each destination. Thousands at once overflow an app's accept queue, and most would be
/// unused: a fast app returns its first connections to the pool before the last are open.
const MAX_CONCURRENT_DIALS: usize = 8;
/// Then a request dials without a permit, which bounds the delay from a slow host, or from another
/// tenant's dials to the same origin.
const DIAL_WAIT_TIMEOUT: Duration = Duration::from_millis(100);

/// With the scope in the key, a connection serves only requests that could have opened it.
pub type Destination = (Arc<Origin>, NetworkScope);

#[derive(Clone)]
pub struct Pool(Arc<Mutex<PoolState>>);

struct PoolState {
    /// One for each connection that may still be opened.
    permits: Arc<Semaphore>,
    permit_waiters: WaiterCount,
    checkout_waiters: WaiterCount,
    by_destination: HashMap<Destination, DestinationState>,
    idle_count: usize,
    is_sweeping: bool,
    sweep_count: u64,
}

/// Each waiter holds a clone.
#[derive(Clone, Default)]
struct WaiterCount(Arc<()>);

#[derive(Default)]
struct DestinationState {
    /// Oldest first, each with the `sweep_count` at which it became idle.
    idle: VecDeque<(u64, Box<Connection>)>,
    dial_count: usize,
    waiters: VecDeque<oneshot::Sender<Checkout>>,
}

pub enum Checkout {
    Reused(Box<Connection>),
    /// Open a new connection, and then drop the permit.
    Dial(Option<DialPermit>),
}

pub struct DialPermit {
    pool: Pool,
    destination: Destination,
}

impl Pool {
    pub fn new(max_connections: usize) -> Self {
        Self(Arc::new(Mutex::new(PoolState {
            permits: Arc::new(Semaphore::new(max_connections)),
            permit_waiters: WaiterCount::default(),
            checkout_waiters: WaiterCount::default(),
            by_destination: HashMap::default(),
            idle_count: 0,
            is_sweeping: false,
            sweep_count: 0,
        })))
    }

    /// Acquires a connection permit, evicting an idle connection if the pool is full.
    pub async fn acquire_permit(&self) -> Option<OwnedSemaphorePermit> {
        let (permits, _waiter) = {
            let mut state = self.0.lock();
            if let Ok(permit) = state.permits.clone().try_acquire_owned() {
                return Some(permit);
            }
            // A connection that its peer has closed has already released its permit.
            while state.pop_idle().is_some_and(|connection| !connection.is_reusable()) {}
            (state.permits.clone(), state.permit_waiters.clone())
        };
        tokio::time::timeout(CONNECT_TIMEOUT, permits.acquire_owned()).await.ok()?.ok()
    }

    pub async fn check_out(&self, destination: &Destination) -> Checkout {
        match self.check_out_or_enqueue(destination) {
            Ok(checkout) => checkout,
            Err((receiver, _waiter)) => {
                // Boxed, so that the future of an uncontended request does not contain the timer.
                match Box::pin(tokio::time::timeout(DIAL_WAIT_TIMEOUT, receiver)).await {
                    Ok(Ok(checkout)) => checkout,
                    _ => Checkout::Dial(None),
                }
            }
        }
    }

    pub fn waiter_count(&self) -> usize {
        self.0.lock().checkout_waiters.count()
    }

    /// Takes the most recently used, so that the surplus of a burst expires.
    fn check_out_or_enqueue(
        &self,
        destination: &Destination,
    ) -> Result<Checkout, (oneshot::Receiver<Checkout>, WaiterCount)> {
        let mut state = self.0.lock();
        let existing = state.by_destination.get_mut(destination);
        if let Some((_, connection)) = existing.and_then(|entry| entry.idle.pop_back()) {
            state.idle_count -= 1;
            return Ok(Checkout::Reused(connection));
        }
        let entry = self.get_or_insert(&mut state, destination.clone());
        if entry.dial_count < MAX_CONCURRENT_DIALS {
            return Ok(self.grant_dial(entry, destination));
        }
        let (sender, receiver) = oneshot::channel();
        entry.waiters.push_back(sender);
        Err((receiver, state.checkout_waiters.clone()))
    }

    pub fn check_in(&self, destination: Destination, connection: Box<Connection>) {
        let mut state = self.0.lock();
        // Closing it releases a permit for the oldest waiter, whatever its destination.
        if state.permit_waiters.count() > 0 {
            return;
        }
        let (has_capacity, sweep_count) =
            (state.idle_count < MAX_IDLE_CONNECTIONS, state.sweep_count);
        let entry = self.get_or_insert(&mut state, destination);
        if let Some(waiter) = entry.pop_waiter() {
            drop(state);
            _ = waiter.send(Checkout::Reused(connection));
        } else if has_capacity {
            entry.idle.push_back((sweep_count, connection));
            state.idle_count += 1;
        }
    }

    fn get_or_insert<'a>(
        &self,
        state: &'a mut PoolState,
        destination: Destination,
    ) -> &'a mut DestinationState {
        if !std::mem::replace(&mut state.is_sweeping, true) {
            tokio::spawn(sweep_until_empty(Arc::downgrade(&self.0)));
        }
        state.by_destination.entry(destination).or_default()
    }

    fn grant_dial(&self, entry: &mut DestinationState, destination: &Destination) -> Checkout {
        entry.dial_count += 1;
        Checkout::Dial(Some(DialPermit { pool: self.clone(), destination: destination.clone() }))
    }
}

impl WaiterCount {
    fn count(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

impl Drop for DialPermit {
    fn drop(&mut self) {
        let mut state = self.pool.0.lock();
        let Some(entry) = state.by_destination.get_mut(&self.destination) else { return };
        entry.dial_count -= 1;
        if let Some(waiter) = entry.pop_waiter() {
            let permit = self.pool.grant_dial(entry, &self.destination);
            // A permit that is not delivered is dropped, which takes the lock.
            drop(state);
            _ = waiter.send(permit);
        }
    }
}

impl DestinationState {
    fn pop_waiter(&mut self) -> Option<oneshot::Sender<Checkout>> {
        std::iter::from_fn(|| self.waiters.pop_front()).find(|waiter| !waiter.is_closed())
    }
}

impl PoolState {
    fn pop_idle(&mut self) -> Option<Box<Connection>> {
        let mut entries = self.by_destination.values_mut();
        let (_, connection) = entries.find_map(|entry| entry.idle.pop_front())?;
        self.idle_count -= 1;
        Some(connection)
    }

    /// Returns them, so that their sockets are closed outside the lock.
    fn remove_expired(&mut self) -> Vec<(u64, Box<Connection>)> {
        self.sweep_count += 1;
        let mut expired = Vec::new();
        self.by_destination.retain(|_, entry| {
            let expired_count = entry.idle.partition_point(|(idle_since, _)| {
                self.sweep_count - idle_since >= MAX_IDLE_SWEEPS
            });
            expired.extend(entry.idle.drain(..expired_count));
            !entry.idle.is_empty() || entry.dial_count > 0
        });
        self.idle_count -= expired.len();
        expired
    }
}

async fn sweep_until_empty(pool: Weak<Mutex<PoolState>>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut state = pool.lock();
        let expired = state.remove_expired();
        let has_entries = !state.by_destination.is_empty();
        state.is_sweeping = has_entries;
        drop(state);
        drop(expired);
        if !has_entries {
            return;
        }
    }
}
