//! A listener's open connections. A full table evicts idle ones, starting with the client that has
//! the most, so that one client's idle connections cannot lock out any other connection.

use std::{
    cmp::Reverse,
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::{AcquireError, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::activity::Activity;

/// A connection that has been idle for less is probably about to carry a request.
const MIN_IDLE_TIME: Duration = Duration::from_millis(500);
/// Between scans of a full table that has nothing to evict.
const SCAN_INTERVAL: Duration = Duration::from_millis(50);
/// One scan evicts up to `1 / EVICTION_BATCH_DIVISOR` of the table, which amortizes its cost.
const EVICTION_BATCH_DIVISOR: usize = 64;

/// The address that identifies a client: an IPv6 host usually has a whole /64.
pub fn to_client_network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
    }
}

pub struct ConnectionTable {
    permits: Arc<Semaphore>,
    eviction_batch_size: usize,
    entries: Arc<Mutex<Entries>>,
}

#[derive(Default)]
struct Entries {
    next_id: u64,
    by_id: HashMap<u64, (IpAddr, Arc<Activity>)>,
}

/// Keeps a connection evictable. An upgraded connection keeps only its permit.
pub struct Registration {
    entries: Arc<Mutex<Entries>>,
    id: u64,
}

impl ConnectionTable {
    pub fn new(max_connections: usize) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(max_connections)),
            eviction_batch_size: max_connections.div_ceil(EVICTION_BATCH_DIVISOR),
            entries: Arc::default(),
        }
    }

    /// Acquires a connection permit, evicting idle connections if the table is full.
    pub async fn acquire_permit(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        loop {
            if self.permits.available_permits() == 0 {
                self.evict_idle_connections();
            }
            if let Ok(permit) = timeout(SCAN_INTERVAL, self.permits.clone().acquire_owned()).await {
                return permit;
            }
        }
    }

    pub fn register(&self, address: IpAddr, activity: Arc<Activity>) -> Registration {
        let mut entries = self.entries.lock();
        let id = entries.next_id;
        entries.next_id += 1;
        entries.by_id.insert(id, (to_client_network(address), activity));
        Registration { entries: self.entries.clone(), id }
    }

    fn evict_idle_connections(&self) {
        let entries = self.entries.lock();
        let idle = entries
            .by_id
            .values()
            .filter_map(|(client, activity)| Some((activity.idle_since()?, *client, activity)));
        // Stopping at a recently used connection spares other clients until it can be evicted.
        sort_for_eviction(idle.collect())
            .take(self.eviction_batch_size)
            .take_while(|(idle_since, _)| idle_since.elapsed() >= MIN_IDLE_TIME)
            .for_each(|(_, activity)| activity.request_eviction());
    }
}

/// Repeatedly yields the longest idle connection of the client that has the most left.
fn sort_for_eviction<T>(mut idle: Vec<(Instant, IpAddr, T)>) -> impl Iterator<Item = (Instant, T)> {
    idle.sort_unstable_by_key(|(idle_since, ..)| Reverse(*idle_since));
    let mut counts: HashMap<IpAddr, usize> = HashMap::default();
    let assign_rank = |(idle_since, client, connection)| {
        let count = counts.entry(client).or_default();
        *count += 1;
        (*count, idle_since, connection)
    };
    let mut ranked: Vec<(usize, Instant, T)> = idle.into_iter().map(assign_rank).collect();
    ranked.sort_unstable_by_key(|(rank, idle_since, _)| (Reverse(*rank), *idle_since));
    ranked.into_iter().map(|(_, idle_since, connection)| (idle_since, connection))
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.entries.lock().by_id.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_addresses_of_one_ipv6_network_are_evicted_as_one_client_oldest_first() {
        let oldest_first =
            ["192.0.2.1", "2001:db8:1::1", "2001:db8::1", "2001:db8::2", "2001:db8::3"];
        let start = Instant::now();
        let idle = oldest_first.into_iter().zip(0..).map(|(address, index)| {
            let client = to_client_network(address.parse().unwrap());
            (start + Duration::from_secs(index), client, index)
        });
        let order: Vec<u64> = sort_for_eviction(idle.collect()).map(|(_, index)| index).collect();
        assert_eq!(order, [2, 3, 0, 1, 4]);
    }
}
