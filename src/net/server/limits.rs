//! The resource limits of every listener. `docs/edge.md` lists the same values.

use std::time::Duration;

/// The request line and headers together.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;
pub const MAX_STREAMS_PER_CONNECTION: u32 = 128;
/// Between two frames of a request body.
pub const BODY_READ_TIMEOUT: Duration = Duration::from_secs(30);
/// The kernel clamps it to `somaxconn`.
pub const BACKLOG: i32 = 8192;
/// More connections of one kind would only exhaust a machine's ports and memory.
pub const MAX_CONNECTIONS: usize = 20_000;

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Above the 60 seconds of common load balancers, so that they close first and lose no request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const CLOSE_GRACE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// At this count a new connection evicts an idle one, or waits in the kernel's backlog.
    pub max_connections: usize,
    /// From accepting to the end of the first request's headers, TLS handshake included.
    pub first_request_timeout: Duration,
    /// From one response to the end of the next request's headers.
    pub idle_timeout: Duration,
    /// How long a write may block on a peer that does not read.
    pub write_timeout: Duration,
    /// How long a graceful shutdown of one connection may take.
    pub close_grace_period: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: MAX_CONNECTIONS,
            first_request_timeout: FIRST_REQUEST_TIMEOUT,
            idle_timeout: IDLE_TIMEOUT,
            write_timeout: WRITE_TIMEOUT,
            close_grace_period: CLOSE_GRACE_PERIOD,
        }
    }
}
