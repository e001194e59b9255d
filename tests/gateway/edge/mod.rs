//! The edge, the listeners and outbound connections, in this process.

mod address_policy;
mod batched;
mod egress;
mod eviction;
mod headers;
pub mod helpers;
mod listener;
mod paths;
mod proxy;
mod shares;
mod users;
