//! One tenant's locks, backlog and errors affect no other tenant. Latency and memory under load
//! are measured by the load test's `isolation` scenario.

mod debounced_follow_ups;
mod helpers;
mod max_pending;
mod removals;
mod row_locks;
mod schedule_bursts;
mod write_failures;
