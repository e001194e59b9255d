//! Several gateways on one database: shard assignment, flow control and failures.

mod breaker;
mod fairness;
// The skewed clock needs `LD_PRELOAD`.
#[cfg(target_os = "linux")]
mod faults;
mod flow;
mod handover;
mod outage;
mod rescue;
#[cfg(target_os = "linux")]
mod skew;
pub mod support;
