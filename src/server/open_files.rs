//! Divides the limit on open files, so that no flood of one kind of connection starves another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::net::{client::ConnectionShares, server::limits::MAX_CONNECTIONS};

/// What macOS grants when it reports no maximum.
const FALLBACK_LIMIT: u64 = 10_240;

/// The maximum number of open connections of each kind.
#[derive(Clone, Copy)]
pub struct FileDescriptorBudget {
    pub attempts: usize,
    pub service_calls: usize,
    pub alerts: usize,
    pub edge_clients: usize,
    pub edge_to_apps: usize,
    pub api_clients: usize,
    pub app_api_clients: usize,
}

impl FileDescriptorBudget {
    /// Shells and systemd start a process with a soft limit of 1,024 files, which it may raise.
    pub fn from_raised_limit() -> Self {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let target = maximum.unwrap_or(FALLBACK_LIMIT);
        if current.is_some_and(|current| current < target)
            && let Err(error) =
                setrlimit(Resource::Nofile, Rlimit { current: Some(target), maximum })
        {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        Self::from_limit(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX))
    }

    /// Service calls arrive on the API for apps if it has a listener, and otherwise on the API.
    pub fn build_service_call_shares(&self, has_app_api: bool) -> ConnectionShares {
        let max_inbound = if has_app_api { self.app_api_clients } else { self.api_clients };
        ConnectionShares::new("connections for service calls", self.service_calls, max_inbound)
    }

    fn from_limit(file_limit: u64) -> Self {
        /// For the database, the runtimes, the listeners themselves and fetching users' keys.
        const RESERVED_FILES: u64 = 64;
        let share = |parts: u64| {
            (file_limit.saturating_sub(RESERVED_FILES).saturating_mul(parts) / 64)
                .clamp(2, MAX_CONNECTIONS as u64) as usize
        };
        Self {
            attempts: share(27),
            service_calls: share(2),
            alerts: share(1),
            edge_clients: share(18),
            edge_to_apps: share(8),
            api_clients: share(6),
            app_api_clients: share(2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_shares_at_once_leave_files_for_the_database() {
        for file_limit in [256, 1024, 20_000, 65_536, u64::MAX] {
            let budget = FileDescriptorBudget::from_limit(file_limit);
            let job_total = budget.attempts + budget.service_calls + budget.alerts;
            let edge_total = budget.edge_clients + budget.edge_to_apps;
            let total = job_total + edge_total + budget.api_clients + budget.app_api_clients;
            assert!(total as u64 + 64 <= file_limit, "{total} of {file_limit}");
        }
    }
}
