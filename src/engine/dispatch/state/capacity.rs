//! The node's capacity for claimed jobs, and each tenant's share of it.

use crate::{
    fairness::{Budget, TenantKey},
    model::{EnvironmentId, QueueRef},
    protocol::enqueue::MAX_BODY_BYTES,
};

/// For the bodies of claimed jobs. A request in flight holds a second copy.
const BODY_BUDGET_BYTES: u64 = 96 << 20;
/// A tenant stops claiming at its share of this many uncommitted transitions, since a crash would repeat them all.
pub const MAX_UNCOMMITTED: u64 = 10_000;
/// Attempts that end together can exceed that budget. An environment with fewer than this still claims.
const GUARANTEED_UNCOMMITTED: u64 = 64;

/// Schedules have slots of their own, so that none waits behind a queue.
#[derive(Clone, Copy, PartialEq)]
pub enum SlotPool {
    Schedules,
    Queues,
}

impl SlotPool {
    pub const ALL: [Self; 2] = [Self::Schedules, Self::Queues];

    pub fn of(queue: &QueueRef) -> Self {
        if queue.is_schedule() { Self::Schedules } else { Self::Queues }
    }
}

/// What one installation is charged.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    /// By [`SlotPool`].
    pub slots: [u64; 2],
    pub body_bytes: u64,
    pub uncommitted: u64,
}

pub struct Capacity {
    slots: [Budget; 2],
    body_bytes: Budget,
    uncommitted: Budget,
}

impl Capacity {
    pub fn new(max_connections: u32) -> Self {
        let (total, for_schedules) = (u64::from(max_connections), u64::from(max_connections / 4));
        Self {
            slots: [Budget::new(for_schedules), Budget::new(total - for_schedules)],
            body_bytes: Budget::new(BODY_BUDGET_BYTES),
            uncommitted: Budget::new(MAX_UNCOMMITTED),
        }
    }

    pub fn get_slots(&self, pool: SlotPool) -> &Budget {
        &self.slots[pool as usize]
    }

    pub fn uncommitted_count(&self) -> u64 {
        self.uncommitted.used()
    }

    pub fn is_unused(&self) -> bool {
        self.uncommitted.used() == 0 && self.slots.iter().all(|slots| slots.used() == 0)
    }

    pub fn adjust(&mut self, tenant: TenantKey, old: Usage, new: Usage) {
        for (pool, slots) in self.slots.iter_mut().enumerate() {
            slots.adjust(tenant, old.slots[pool], new.slots[pool]);
        }
        self.body_bytes.adjust(tenant, old.body_bytes, new.body_bytes);
        self.uncommitted.adjust(tenant, old.uncommitted, new.uncommitted);
    }

    /// How many more jobs `tenant` may claim.
    pub fn get_allowance(&self, tenant: TenantKey, pool: SlotPool) -> u32 {
        self.count_claimable(tenant.environment, pool, |budget| budget.get_allowance(tenant))
    }

    /// Whether an installation of `environment` that uses nothing may claim a job.
    pub fn has_environment_allowance(&self, environment: EnvironmentId, pool: SlotPool) -> bool {
        self.count_claimable(environment, pool, |budget| {
            budget.get_environment_allowance(environment)
        }) > 0
    }

    fn count_claimable(
        &self,
        environment: EnvironmentId,
        pool: SlotPool,
        get_allowance: impl Fn(&Budget) -> u64,
    ) -> u32 {
        if get_allowance(&self.uncommitted) == 0
            && self.uncommitted.get_environment_usage(environment) >= GUARANTEED_UNCOMMITTED
        {
            return 0;
        }
        // A body's size is unknown before its claim, so the largest is assumed.
        let body_count = get_allowance(&self.body_bytes).div_ceil(MAX_BODY_BYTES as u64);
        get_allowance(self.get_slots(pool)).min(body_count) as u32
    }
}
