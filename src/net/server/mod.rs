//! Every inbound socket: TLS, HTTP/1.1 and HTTP/2, and the limits on a peer's resource use.

mod activity;
mod batched;
mod connection;
mod connection_table;
pub mod limits;
mod request_body;
mod socket;
mod tls;

use std::{error::Error, io, net::SocketAddr, sync::Arc, time::Duration};

pub use batched::BatchedStream;
use bytes::Bytes;
pub use connection_table::to_client_network;
use http::{HeaderValue, Request, Response};
use http_body::Body;
use hyper::body::Incoming;
pub use limits::Limits;
pub use request_body::{BodyError, TimedBody};
use socket2::{Domain, TcpKeepalive, Type};
pub use tls::{Tls, TlsError, crypto_provider};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{connection::Server, connection_table::ConnectionTable, socket::Socket};

/// Accepting again at once would spin while the process is out of file descriptors.
const ACCEPT_ERROR_BACKOFF: Duration = Duration::from_millis(250);
/// Detects a dead peer on a quiet event stream or WebSocket.
const KEEPALIVE_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Peer {
    pub addr: SocketAddr,
    /// The address without its port, formatted once for all the connection's requests.
    pub ip_text: HeaderValue,
    pub tls: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the {label} cannot listen on {addr}: {}", describe_bind_error(.cause))]
pub struct BindError {
    pub label: &'static str,
    pub addr: SocketAddr,
    pub cause: io::Error,
}

fn describe_bind_error(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "the port is already in use; free it or choose another".into(),
        io::ErrorKind::AddrNotAvailable => "this machine has no such address".into(),
        _ => cause.to_string(),
    }
}

#[derive(Debug)]
pub struct Listener {
    label: &'static str,
    socket: std::net::TcpListener,
    addr: SocketAddr,
    limits: Limits,
}

impl Listener {
    /// Needs no runtime. `label` names the listener in messages: "edge", "API".
    pub fn bind(label: &'static str, addr: SocketAddr) -> Result<Self, BindError> {
        let to_error = |cause| BindError { label, addr, cause };
        let socket = open_listening_socket(addr).map_err(to_error)?;
        let addr = socket.local_addr().map_err(to_error)?;
        Ok(Self { label, socket, addr, limits: Limits::default() })
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.addr
    }

    /// Serves until `shutdown`, then returns when the requests in flight have ended or their grace
    /// period has expired. It fails only if the runtime cannot register the socket.
    pub async fn serve<H, F, B>(
        self,
        tls: Option<Tls>,
        handler: H,
        shutdown: CancellationToken,
    ) -> Result<(), BindError>
    where
        H: Fn(Request<Incoming>, Peer) -> F + Clone + Send + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static,
    {
        let Self { label, socket, addr, limits } = self;
        let socket =
            TcpListener::from_std(socket).map_err(|cause| BindError { label, addr, cause })?;
        let is_tls = tls.is_some();
        let server = Arc::new(Server::new(tls, limits));
        let table = ConnectionTable::new(limits.max_connections);
        let connections = TaskTracker::new();
        let accept_connection = || async {
            // Accepting comes first, so that nothing is evicted unless a connection is waiting.
            let (tcp, remote) = socket.accept().await?;
            let permit = table.acquire_permit().await.map_err(io::Error::other)?;
            // A dual-stack socket shows an IPv4 peer in mapped form.
            let addr = SocketAddr::new(remote.ip().to_canonical(), remote.port());
            let ip_text = addr.ip().to_string().try_into().map_err(io::Error::other)?;
            let peer = Peer { addr, ip_text, tls: is_tls };
            io::Result::Ok((Socket::new(tcp, permit, limits.write_timeout), peer))
        };
        while let Some(accepted) = shutdown.run_until_cancelled(accept_connection()).await {
            match accepted {
                Ok((socket, peer)) => {
                    // A token for each connection, since every poll of one takes its lock.
                    let stop = shutdown.child_token();
                    let registration = table.register(peer.addr.ip(), socket.activity.clone());
                    let handler = handler.clone();
                    connections.spawn(server.clone().serve(
                        socket,
                        registration,
                        peer,
                        handler,
                        stop,
                    ));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(listener = label, %error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_ERROR_BACKOFF).await;
                }
            }
        }
        drop(socket);
        connections.close();
        connections.wait().await;
        Ok(())
    }
}

/// Accepted sockets inherit the options set here.
fn open_listening_socket(addr: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = socket2::Socket::new(Domain::for_address(addr), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_TIME))?;
    socket.bind(&addr.into())?;
    socket.listen(limits::BACKLOG)?;
    Ok(socket.into())
}
