//! Sharing a resource among tenants, first by environment and then by installation, so that an
//! app in 2,000 portals competes as one neighbour.

mod budget;
mod fair_queue;
mod semaphore;

pub use budget::Budget;
pub use fair_queue::{FairQueue, RoundRobinQueue};
pub use semaphore::{FairSemaphore, Permit};

use crate::model::{EnvironmentId, Installation, InstallationId, TokenId};

/// Identifies the share that a use of a resource is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TenantKey {
    pub environment: EnvironmentId,
    /// The default id stands for a caller that is not confined to one installation.
    pub installation: InstallationId,
}

impl TenantKey {
    /// The gateway's own background work.
    pub const GATEWAY: Self = Self::reserve_id(0);
    /// The catalog's refresh, which runs one at a time and so is never over its share.
    pub const CATALOG: Self = Self::reserve_id(-1);
    /// The configuration change that holds the lock.
    pub const CONFIGURATION: Self = Self::reserve_id(-2);
    /// Requests whose caller is not known, or not yet.
    pub const UNAUTHENTICATED: Self = Self::reserve_id(-3);

    /// Real environments have positive ids.
    const fn reserve_id(id: i64) -> Self {
        Self { environment: EnvironmentId(id), installation: InstallationId(0) }
    }

    /// For an admin's request that concerns no single environment.
    pub fn of_token(token: TokenId) -> Self {
        Self::reserve_id(token.0.as_u64_pair().0.cast_signed() | i64::MIN)
    }

    pub fn of(installation: &Installation) -> Self {
        Self { environment: installation.environment.id, installation: installation.id }
    }
}
