//! Sockets: outbound HTTP requests and inbound connections.

pub mod client;
pub mod server;
