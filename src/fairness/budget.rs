//! The share of a countable resource that a tenant may use.
//!
//! Shares are dynamic, since a fixed share either wastes an idle gateway or fails with many tenants.
//! Nothing is preempted, so enough tenants that all keep their maximum can still exhaust a budget.

use std::{collections::hash_map::Entry, hash::Hash};

use foldhash::HashMap;

use super::TenantKey;
use crate::model::EnvironmentId;

/// A holder may use this multiple of what it leaves free: four fifths if it is the only one.
const USED_PER_FREE: u64 = 4;
/// The last `1 / RESERVE_DIVISOR` of a capacity is for holders that use none of it.
const RESERVE_DIVISOR: u64 = 10;

/// Accounts for a resource. It neither waits nor enforces: callers ask for an allowance first.
pub struct Budget {
    capacity: u64,
    used: u64,
    by_environment: HashMap<EnvironmentId, u64>,
    by_installation: HashMap<TenantKey, u64>,
}

/// How much more a holder of `used` may take when `free` of `capacity` is left.
fn compute_allowance(capacity: u64, free: u64, used: u64) -> u64 {
    let proportional = (USED_PER_FREE * free).saturating_sub(used) / (USED_PER_FREE + 1);
    let unreserved = free.saturating_sub(capacity / RESERVE_DIVISOR);
    let first_grant = if used == 0 { free.div_ceil(RESERVE_DIVISOR * 1000) } else { 0 };
    proportional.min(unreserved).max(first_grant)
}

impl Budget {
    pub fn new(capacity: u64) -> Self {
        let (by_environment, by_installation) = Default::default();
        Self { capacity, used: 0, by_environment, by_installation }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn get_usage(&self, tenant: TenantKey) -> u64 {
        self.by_installation.get(&tenant).copied().unwrap_or(0)
    }

    pub fn get_environment_usage(&self, environment: EnvironmentId) -> u64 {
        self.by_environment.get(&environment).copied().unwrap_or(0)
    }

    /// How much more all installations of `environment` together may take.
    pub fn get_environment_allowance(&self, environment: EnvironmentId) -> u64 {
        let free = self.capacity.saturating_sub(self.used);
        compute_allowance(self.capacity, free, self.get_environment_usage(environment))
    }

    /// How much more `tenant` may take: the same rule, applied to its environment's share.
    pub fn get_allowance(&self, tenant: TenantKey) -> u64 {
        let free = self.get_environment_allowance(tenant.environment);
        let capacity = free + self.get_environment_usage(tenant.environment);
        compute_allowance(capacity, free, self.get_usage(tenant))
    }

    /// Whether `tenant` may take an indivisible `amount`. Its first may fill its environment's
    /// share, and an environment's first may also reach into the reserve.
    pub fn admits(&self, tenant: TenantKey, amount: u64) -> bool {
        let free = self.capacity.saturating_sub(self.used);
        match self.get_usage(tenant) {
            0 if self.get_environment_usage(tenant.environment) == 0 => {
                amount <= (free * USED_PER_FREE / (USED_PER_FREE + 1)).max(free.min(1))
            }
            0 => amount <= self.get_environment_allowance(tenant.environment),
            _ => amount <= self.get_allowance(tenant),
        }
    }

    /// Replaces a charge of `old` to `tenant` with one of `new`, even beyond its allowance.
    pub fn adjust(&mut self, tenant: TenantKey, old: u64, new: u64) {
        if old != new {
            self.used = (self.used + new).saturating_sub(old);
            adjust_entry(&mut self.by_environment, tenant.environment, old, new);
            adjust_entry(&mut self.by_installation, tenant, old, new);
        }
    }
}

fn adjust_entry<K: Eq + Hash>(usages: &mut HashMap<K, u64>, key: K, old: u64, new: u64) {
    match usages.entry(key) {
        Entry::Occupied(entry) if *entry.get() + new <= old => _ = entry.remove(),
        entry => _ = entry.and_modify(|used| *used = *used + new - old).or_insert(new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::InstallationId;

    fn tenant(environment: i64, installation: i64) -> TenantKey {
        TenantKey {
            environment: EnvironmentId(environment),
            installation: InstallationId(installation),
        }
    }

    fn take_up_to(budget: &mut Budget, tenant: TenantKey, limit: u64) -> u64 {
        let mut taken = 0;
        while taken < limit && budget.admits(tenant, 1) {
            budget.adjust(tenant, 0, 1);
            taken += 1;
        }
        taken
    }

    #[test]
    fn an_environment_in_2000_portals_takes_four_fifths_and_every_portal_gets_some() {
        let mut budget = Budget::new(30_000);
        for installation in 0..2000 {
            assert!(take_up_to(&mut budget, tenant(1, installation), 64) >= 1);
        }
        assert!(budget.used() <= 24_000);
        assert_eq!(take_up_to(&mut budget, tenant(2, 0), 64), 64);
    }

    #[test]
    fn the_reserve_serves_a_new_environment_after_many_have_taken_their_maximum() {
        let mut budget = Budget::new(1000);
        for environment in 0..50 {
            assert!(take_up_to(&mut budget, tenant(environment, 0), u64::MAX) >= 1);
        }
    }

    #[test]
    fn a_new_environment_gets_a_large_amount_beside_one_at_its_maximum() {
        let mut budget = Budget::new(1000);
        (0..100).for_each(|installation| {
            _ = take_up_to(&mut budget, tenant(1, installation), u64::MAX)
        });
        assert_eq!(budget.used(), 800);
        assert!(budget.admits(tenant(2, 0), 160) && !budget.admits(tenant(2, 0), 161));
    }

    #[test]
    fn a_capacity_of_one_is_granted_once_and_again_after_its_release() {
        let mut budget = Budget::new(1);
        assert_eq!(take_up_to(&mut budget, tenant(1, 1), 5), 1);
        assert_eq!(take_up_to(&mut budget, tenant(2, 2), 5), 0);
        budget.adjust(tenant(1, 1), 1, 0);
        assert_eq!(take_up_to(&mut budget, tenant(2, 2), 5), 1);
        assert_eq!(budget.by_installation.len(), 1);
    }
}
