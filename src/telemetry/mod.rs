//! Logs, metrics and traces.

pub mod logging;
pub mod metrics;
pub mod traces;
