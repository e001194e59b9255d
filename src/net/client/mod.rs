//! Every outbound HTTP request: the address policy, TLS and a pool of connections.
//!
//! It speaks HTTP/1.1 only, follows no redirect, and by default has only a connect timeout.

mod connection;
mod counting_stream;
mod dial;
mod error;
mod policy;
mod pool;
mod request_body;
mod resolve;
mod response_body;
mod shares;

use std::{sync::Arc, time::Duration};

pub use error::{ConnectError, SendError, root_cause};
use http::{Request, Response, Version, header::HOST};
pub use policy::{AddressDenied, AddressPolicy, NetworkScope};
pub use request_body::Body;
pub use resolve::Resolver;
pub use response_body::{BodyEnd, CappedBody, ResponseBody, read_capped, read_until_length};
use rustls::pki_types::CertificateDer;
pub use shares::{ConnectionShares, ShareExceeded};
use tokio::sync::Semaphore;

use self::{
    connection::{Connection, RequestFailure},
    dial::Dialer,
    pool::{Checkout, Pool},
    resolve::AddressResolver,
    response_body::Lease,
};
use crate::{
    fairness::{Permit, TenantKey},
    model::AppUrl,
    net::server::limits::MAX_CONNECTIONS,
};

/// How long a deploy waits for DNS before it accepts a name unchecked.
const VALIDATION_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub scope: NetworkScope,
    /// Use a connection for this request alone, which rules out [`SendError::ClosedWhileIdle`].
    pub fresh_connection: bool,
}

/// Clones share their connections, and these belong to the runtime that opened them.
#[derive(Clone)]
pub struct Egress {
    dialer: Arc<Dialer>,
    pool: Pool,
    shares: ConnectionShares,
    response_timeout: Option<Duration>,
}

impl Egress {
    /// Trusts the system's roots (or `SSL_CERT_FILE`) and `extra_roots`.
    pub fn new(
        policy: AddressPolicy,
        extra_roots: Vec<CertificateDer<'static>>,
    ) -> Result<Self, rustls::Error> {
        Self::with_resolver(policy, extra_roots, resolve::system_resolver())
    }

    pub fn with_resolver(
        policy: AddressPolicy,
        extra_roots: Vec<CertificateDer<'static>>,
        resolver: Resolver,
    ) -> Result<Self, rustls::Error> {
        let dialer = Dialer::new(AddressResolver::new(policy, resolver), extra_roots)?;
        Ok(Self {
            dialer: Arc::new(dialer),
            pool: Pool::new(Semaphore::MAX_PERMITS),
            shares: ConnectionShares::new("connections", MAX_CONNECTIONS, MAX_CONNECTIONS),
            response_timeout: None,
        })
    }

    /// Fails a request whose peer has neither responded nor read any of it for `timeout`.
    pub fn with_response_timeout(self, timeout: Duration) -> Self {
        Self { response_timeout: Some(timeout), ..self }
    }

    /// Gives it a pool of its own. A request that finds the pool full waits for a connection to close.
    pub fn with_max_connections(self, max_connections: usize) -> Self {
        Self { pool: Pool::new(max_connections), ..self }
    }

    /// Gives it a pool of its own, whose users call [`Self::acquire_share`].
    pub fn with_shares(self, shares: ConnectionShares) -> Self {
        Self { pool: Pool::new(shares.max_connections()), shares, ..self }
    }

    /// Reserves a connection for `tenant`. Keep the permit for as long as the connection is in use,
    /// normally with [`ResponseBody::attach_permit`].
    pub async fn acquire_share(&self, tenant: TenantKey) -> Result<Permit, ShareExceeded> {
        self.shares.acquire(tenant).await
    }

    /// Reports early that a URL would be denied. A name that does not resolve yet passes, since
    /// every connection is checked anyway.
    pub async fn validate_url(
        &self,
        url: &AppUrl,
        scope: NetworkScope,
    ) -> Result<(), AddressDenied> {
        let addresses = self.dialer.resolver.resolve_allowed(url.origin(), scope);
        match tokio::time::timeout(VALIDATION_TIMEOUT, addresses).await {
            Ok(Err(ConnectError::Denied(denial))) => Err(denial),
            _ => Ok(()),
        }
    }

    /// Sends `request`, whose URI is a whole path and query, to the origin of `url`. It sets
    /// `Host` and the body's framing. Dropping the future closes the connection.
    pub async fn send(
        &self,
        url: &AppUrl,
        mut request: Request<Body>,
        route: Route,
    ) -> Result<Response<ResponseBody>, SendError> {
        self.send_with_retry(url, &mut request, route, || None).await
    }

    /// A peer may close an idle connection just as a request starts. If `build_retry` then returns
    /// a copy of the request, that is sent at once on a new connection.
    pub async fn send_with_retry(
        &self,
        url: &AppUrl,
        request: &mut Request<Body>,
        mut route: Route,
        build_retry: impl Fn() -> Option<Request<Body>>,
    ) -> Result<Response<ResponseBody>, SendError> {
        let destination = (url.origin().clone(), route.scope);
        loop {
            let checkout = match route.fresh_connection {
                true => Checkout::Dial(None),
                false => self.pool.check_out(&destination).await,
            };
            let is_reused = matches!(checkout, Checkout::Reused(_));
            let mut connection = match checkout {
                Checkout::Reused(connection) => connection,
                // Boxed, so that the future stays small for a reused connection.
                Checkout::Dial(_dial_permit) => Box::pin(self.connect(url, route.scope)).await?,
            };
            prepare_request(request, url);
            match connection.send_request(request, self.response_timeout).await {
                Ok(response) => {
                    let pool = (!route.fresh_connection).then(|| self.pool.clone());
                    let lease = Lease { connection, destination, pool };
                    return Ok(response.map(|body| ResponseBody::new(body, lease)));
                }
                Err(RequestFailure::Unsent) if is_reused => {}
                Err(RequestFailure::Unsent) => return Err(ConnectError::ClosedBeforeRequest.into()),
                Err(RequestFailure::ClosedBeforeResponse(_)) if is_reused => {
                    route.fresh_connection = true;
                    *request = build_retry().ok_or(SendError::ClosedWhileIdle)?;
                }
                Err(
                    RequestFailure::ClosedBeforeResponse(error) | RequestFailure::Transport(error),
                ) => {
                    return Err(SendError::Transport(error));
                }
                Err(RequestFailure::TimedOut(timeout)) => {
                    return Err(SendError::ResponseTimeout(timeout));
                }
            }
        }
    }

    /// How many requests are waiting for an idle connection or a dial permit.
    pub fn waiter_count(&self) -> usize {
        self.pool.waiter_count()
    }

    async fn connect(
        &self,
        url: &AppUrl,
        scope: NetworkScope,
    ) -> Result<Box<Connection>, ConnectError> {
        let permit = self.pool.acquire_permit().await.ok_or(ConnectError::PoolExhausted)?;
        let stream = self.dialer.dial(url.origin(), scope).await?;
        let connection = Connection::handshake(stream, permit).await;
        connection.map(Box::new).or(Err(ConnectError::ClosedBeforeRequest))
    }
}

fn prepare_request(request: &mut Request<Body>, url: &AppUrl) {
    *request.version_mut() = Version::HTTP_11;
    request.headers_mut().insert(HOST, url.host_header().clone());
    request_body::write_framing(request);
}
