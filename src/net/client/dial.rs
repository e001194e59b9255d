//! Opening a connection: addresses, TCP, then TLS.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier,
    pki_types::{CertificateDer, ServerName},
};
use tokio::{net::TcpStream, sync::OnceCell, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;
use url::Host;

use super::{ConnectError, NetworkScope, resolve::AddressResolver};
use crate::{
    model::Origin,
    net::server::{BatchedStream, crypto_provider},
};

/// For the DNS lookup, TCP and TLS together.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The delay before the next address is tried concurrently (RFC 8305).
const CONNECTION_ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub type Stream = Either<BatchedStream, Box<TlsStream<BatchedStream>>>;

pub struct Dialer {
    pub resolver: AddressResolver,
    tls_builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    extra_roots: RootCertStore,
    /// Built on first use, because reading the system's roots would slow every start.
    tls: OnceCell<TlsConnector>,
}

impl Dialer {
    pub fn new(
        resolver: AddressResolver,
        roots: Vec<CertificateDer<'static>>,
    ) -> Result<Self, rustls::Error> {
        let mut extra_roots = RootCertStore::empty();
        roots.into_iter().try_for_each(|root| extra_roots.add(root))?;
        let provider = Arc::new(crypto_provider());
        let tls_builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Self { resolver, tls_builder, extra_roots, tls: OnceCell::new() })
    }

    pub async fn dial(&self, origin: &Origin, scope: NetworkScope) -> Result<Stream, ConnectError> {
        let steps = async {
            let tcp = self.connect_any(self.resolver.resolve_allowed(origin, scope).await?).await?;
            let tcp = BatchedStream::new(tcp);
            if !origin.tls {
                return Ok(Either::Left(tcp));
            }
            let tls = self.start_tls(&origin.host, tcp).await.map_err(ConnectError::Tls)?;
            Ok(Either::Right(Box::new(tls)))
        };
        timeout(CONNECT_TIMEOUT, steps).await.unwrap_or(Err(ConnectError::TimedOut))
    }

    async fn connect_any(&self, addresses: Vec<SocketAddr>) -> Result<TcpStream, ConnectError> {
        let mut untried = addresses.into_iter();
        let mut attempts = FuturesUnordered::new();
        let mut last_error = ConnectError::NoAddress;
        loop {
            attempts.extend(untried.next().map(|address| self.connect(address)));
            match timeout(CONNECTION_ATTEMPT_DELAY, attempts.next()).await {
                Ok(Some(Ok(tcp))) => return Ok(tcp),
                Ok(Some(Err(error))) => last_error = error,
                Ok(None) => return Err(last_error),
                Err(_elapsed) => {}
            }
        }
    }

    async fn connect(&self, address: SocketAddr) -> Result<TcpStream, ConnectError> {
        let to_error = |cause| ConnectError::Tcp(address, cause);
        let tcp = TcpStream::connect(address).await.map_err(to_error)?;
        tcp.set_nodelay(true).map_err(to_error)?;
        self.resolver.policy.check_connected(tcp.local_addr().map_err(to_error)?, address)?;
        Ok(tcp)
    }

    async fn start_tls(
        &self,
        host: &Host,
        tcp: BatchedStream,
    ) -> io::Result<TlsStream<BatchedStream>> {
        let name = match host {
            Host::Domain(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Host::Ipv4(ip) => IpAddr::V4(*ip).into(),
            Host::Ipv6(ip) => IpAddr::V6(*ip).into(),
        };
        self.tls.get_or_try_init(|| self.load_tls()).await?.connect(name, tcp).await
    }

    /// One configuration serves every connection, so that its cache can resume their sessions.
    async fn load_tls(&self) -> io::Result<TlsConnector> {
        let system = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await?;
        for error in system.errors {
            tracing::warn!(%error, "cannot read some of the system's root certificates");
        }
        let mut roots = self.extra_roots.clone();
        roots.add_parsable_certificates(system.certs);
        let mut config =
            self.tls_builder.clone().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
