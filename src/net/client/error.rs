//! Why a request got no response. The variants differ in whether the app may have received it.

use std::{error::Error, io, iter, net::SocketAddr, sync::Arc, time::Duration};

use super::{AddressDenied, dial::CONNECT_TIMEOUT};
use crate::net::server::BodyError;

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The request certainly did not reach the app.
    #[error(transparent)]
    NoConnection(#[from] ConnectError),
    /// A reused connection ended before any byte of a response. The request may have arrived.
    #[error("the connection was closed before a response")]
    ClosedWhileIdle,
    #[error("no response within {} s of the request's last byte", .0.as_secs())]
    ResponseTimeout(Duration),
    #[error("the connection failed during the request: {}", root_cause(.0))]
    Transport(hyper::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Denied(#[from] AddressDenied),
    #[error("cannot resolve {0}: {1}")]
    Dns(String, Arc<io::Error>),
    #[error("the host has no address")]
    NoAddress,
    #[error("cannot connect to {0}: {1}")]
    Tcp(SocketAddr, io::Error),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("no connection within {} seconds", CONNECT_TIMEOUT.as_secs())]
    TimedOut,
    #[error("all connections of the pool are in use")]
    PoolExhausted,
    #[error("the connection was closed before the request could be sent")]
    ClosedBeforeRequest,
}

impl SendError {
    /// Set when the cause is the inbound body that was being forwarded.
    pub fn request_body_error(&self) -> Option<&BodyError> {
        let Self::Transport(error) = self else { return None };
        error.source()?.downcast_ref()
    }
}

/// hyper's own messages name only the step that failed.
pub fn root_cause(error: &hyper::Error) -> &dyn Error {
    let chain = iter::successors(Some(error as &dyn Error), |&error| error.source());
    chain.last().unwrap_or(error)
}
