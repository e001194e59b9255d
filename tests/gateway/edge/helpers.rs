//! An edge in this process, upstream apps for it, and clients that send raw bytes.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use ipnet::IpNet;
use onegate::{
    catalog::{Catalog, Index},
    edge::{Edge, Timing},
    model::*,
    net::client::{AddressPolicy, ConnectionShares, Egress},
    net::server::{self, Listener, Peer, Tls, crypto_provider},
};
use rustls::{ClientConfig, RootCertStore, pki_types::CertificateDer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::sync::CancellationToken;

pub use crate::harness::with_timeout;

pub const HOST: &str = "crm.example";
pub const SECRET: Secret = Secret([7; 32]);

pub fn build_loopback_policy() -> AddressPolicy {
    AddressPolicy::new(vec!["127.0.0.0/8".parse().unwrap()], Vec::new())
}

pub fn bind_any_port() -> Listener {
    Listener::bind("test", "127.0.0.1:0".parse().unwrap()).unwrap()
}

pub fn spawn_server<H, F, B>(listener: Listener, tls: Option<Tls>, handler: H) -> SocketAddr
where
    H: Fn(Request<Incoming>, Peer) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    B: Send + Unpin + 'static,
{
    let addr = listener.local_addr();
    tokio::spawn(listener.serve(tls, handler, CancellationToken::new()));
    addr
}

/// The configuration of an edge and its installations.
#[derive(Default)]
pub struct EdgeSetup {
    pub base_path: &'static str,
    pub headers: HeaderMap,
    pub identity: Option<Identity>,
    pub inactive: bool,
    pub trusted_proxies: Vec<IpNet>,
    pub timing: Timing,
    pub tls: Option<Tls>,
    pub limits: server::Limits,
    pub shares: Option<ConnectionShares>,
}

impl EdgeSetup {
    pub fn build_installation(&self, app: SocketAddr) -> Installation {
        let environment = Environment {
            id: EnvironmentId(1),
            app: "crm".into(),
            name: "live".into(),
            url: format!("http://{app}{}", self.base_path).parse().unwrap(),
            manifest: Manifest::default(),
            headers: self.headers.clone(),
            signing_keys: SigningKeys::new(&SECRET),
            context_key: MacKey::new(&Secret::generate()),
            paused: false,
        };
        let portal =
            Portal { id: PortalId::default(), key: "acme".into(), identity: self.identity.clone() };
        Installation {
            id: InstallationId(1),
            shard: Shard(0),
            environment: Arc::new(environment),
            portal: Arc::new(portal),
            active: !self.inactive,
            hosts: vec![HOST.into()],
            limits: Limits { concurrency: 1, enqueue_per_second: 1, max_pending: 1 },
            approved_services: Vec::new(),
            queues: Vec::new(),
        }
    }

    /// An installation with the given ids, which `send_to_tenant` addresses.
    pub fn build_tenant(
        &self,
        app: SocketAddr,
        environment: i64,
        installation: i64,
    ) -> Installation {
        let mut tenant = self.build_installation(app);
        Arc::get_mut(&mut tenant.environment).unwrap().id = EnvironmentId(environment);
        let hosts = vec![format!("{installation}.example")];
        Installation { id: InstallationId(installation), hosts, ..tenant }
    }

    pub fn start_edge(self, app: SocketAddr) -> SocketAddr {
        let installation = self.build_installation(app);
        self.start_edge_with(vec![installation])
    }

    pub fn start_edge_with(self, installations: Vec<Installation>) -> SocketAddr {
        let mut index = Index::default();
        installations.into_iter().for_each(|installation| index.add_installation(installation));
        let mut egress = Egress::new(build_loopback_policy(), Vec::new()).unwrap();
        if let Some(shares) = self.shares {
            egress = egress.with_shares(shares);
        }
        let edge =
            Edge::with_timing(Catalog::new(index), egress, self.trusted_proxies, self.timing);
        let listener = bind_any_port().with_limits(self.limits);
        spawn_server(listener, self.tls, move |request, peer| edge.handle(request, peer))
    }

    pub fn start_with_recording_app(self) -> RecordingProxy {
        let (sender, received) = mpsc::unbounded_channel();
        let app = spawn_server(bind_any_port(), None, move |request: Request<Incoming>, _| {
            let sender = sender.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                sender.send(Request::from_parts(head, body)).unwrap();
                Response::new(Full::from("from the app"))
            }
        });
        RecordingProxy { edge: self.start_edge(app), app, received }
    }

    pub async fn start_with_scripted_app(self) -> (SocketAddr, ScriptedApp) {
        let app = ScriptedApp::new().await;
        (self.start_edge(app.addr()), app)
    }
}

pub struct RecordingProxy {
    pub edge: SocketAddr,
    pub app: SocketAddr,
    received: mpsc::UnboundedReceiver<Request<Bytes>>,
}

impl RecordingProxy {
    /// The app records a request before it responds, so this need not wait.
    pub fn take_request(&mut self) -> Option<Request<Bytes>> {
        self.received.try_recv().ok()
    }

    /// The headers that reach the app when a client sends these lines.
    pub async fn get_forwarded_headers(&mut self, lines: &str) -> HeaderMap {
        assert_eq!(parse_status(&send_get(self.edge, "/", lines).await), 200);
        self.take_request().unwrap().into_parts().0.headers
    }
}

/// An app whose responses the test writes byte by byte.
pub struct ScriptedApp(TcpListener);

impl ScriptedApp {
    pub async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn addr(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub async fn accept(&self) -> RawConnection {
        RawConnection(with_timeout(self.0.accept()).await.unwrap().0)
    }
}

pub struct RawConnection<S = TcpStream>(pub S);

impl RawConnection {
    pub async fn connect(addr: SocketAddr) -> Self {
        Self(TcpStream::connect(addr).await.unwrap())
    }

    /// Connects and sends a request's head, with `lines` among its headers.
    pub async fn connect_and_request(
        addr: SocketAddr,
        method_and_target: &str,
        lines: &str,
    ) -> Self {
        let mut connection = Self::connect(addr).await;
        connection.send_head(method_and_target, lines).await;
        connection
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> RawConnection<S> {
    pub async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    pub async fn send_head(&mut self, method_and_target: &str, lines: &str) {
        let lines: String = lines.lines().map(|line| format!("{line}\r\n")).collect();
        self.send(&format!("{method_and_target} HTTP/1.1\r\nHost: {HOST}\r\n{lines}\r\n")).await;
    }

    pub async fn read_until(&mut self, end: &str) -> String {
        let mut read = Vec::new();
        while !read.ends_with(end.as_bytes()) {
            let byte = with_timeout(self.0.read_u8()).await;
            read.push(byte.unwrap_or_else(|_| panic!("no {end:?} in {}", read.escape_ascii())));
        }
        String::from_utf8(read).unwrap()
    }

    pub async fn read_head(&mut self) -> String {
        self.read_until("\r\n\r\n").await
    }

    /// Everything until the other side closes or resets the connection.
    pub async fn read_to_end(&mut self) -> String {
        let mut read = Vec::new();
        with_timeout(self.0.read_to_end(&mut read)).await.ok();
        String::from_utf8_lossy(&read).into()
    }
}

pub async fn send_get(addr: SocketAddr, target: &str, lines: &str) -> String {
    let lines = format!("Connection: close\n{lines}");
    RawConnection::connect_and_request(addr, &format!("GET {target}"), &lines)
        .await
        .read_to_end()
        .await
}

/// Sends a GET to an installation from `build_tenant`. Each of `lines` ends with CRLF.
pub async fn send_to_tenant(
    edge: SocketAddr,
    installation: i64,
    path: &str,
    lines: &str,
) -> RawConnection {
    let mut connection = RawConnection::connect(edge).await;
    let head = format!("GET {path} HTTP/1.1\r\nHost: {installation}.example\r\n{lines}\r\n");
    connection.send(&head).await;
    connection
}

pub fn parse_status(response: &str) -> u16 {
    response.split(' ').nth(1).and_then(|code| code.parse().ok()).expect(response)
}

pub async fn connect_http2(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> http2::SendRequest<Full<Bytes>> {
    let (sender, connection) =
        http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// A certificate and key for `localhost`, in files.
pub struct Certificate(tempfile::TempDir);

impl Certificate {
    pub fn new() -> (Self, CertificateDer<'static>) {
        let files = Self(tempfile::tempdir().unwrap());
        let root = files.renew();
        (files, root)
    }

    pub fn renew(&self) -> CertificateDer<'static> {
        let generated = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        std::fs::write(self.path("cert"), generated.cert.pem()).unwrap();
        std::fs::write(self.path("key"), generated.signing_key.serialize_pem()).unwrap();
        generated.cert.der().clone()
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn load_tls(&self) -> Tls {
        Tls::watch(self.path("cert"), self.path("key")).unwrap()
    }
}

pub async fn connect_tls(
    addr: SocketAddr,
    root: &CertificateDer<'_>,
) -> io::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(root.clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(crypto_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let name = "localhost".try_into().unwrap();
    TlsConnector::from(Arc::new(config)).connect(name, RawConnection::connect(addr).await.0).await
}
