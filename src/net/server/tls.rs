//! The listeners' certificate, which is reloaded when its files change.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::RwLock;
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// The provider for all TLS, inbound and outbound.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but sqlx uses it too")]
pub fn crypto_provider() -> CryptoProvider {
    ring::default_provider()
}

#[derive(Clone)]
pub struct Tls(pub(super) TlsAcceptor);

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} holds no certificate in PEM form")]
    NoCertificate(PathBuf),
    #[error("{0} holds no unencrypted private key in PEM form")]
    NoKey(PathBuf),
    #[error("the TLS key does not belong to the certificate")]
    Mismatch,
    #[error("the TLS certificate and key cannot be used: {0}")]
    Unusable(rustls::Error),
    #[error("cannot watch the TLS certificate: {0}")]
    Watch(io::Error),
}

impl Tls {
    /// Loads the pair now and again whenever it changes. An invalid new pair leaves the old one in use.
    pub fn watch(cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Result<Self, TlsError> {
        let files = PemFiles { cert: cert.into(), key: key.into() };
        let pem = files.read()?;
        let resolver = Arc::new(CertificateResolver(RwLock::new(files.parse(&pem)?)));
        let weak_resolver = Arc::downgrade(&resolver);
        let mut config = ServerConfig::builder_with_provider(Arc::new(crypto_provider()))
            .with_safe_default_protocol_versions()
            .map_err(TlsError::Unusable)?
            .with_no_client_auth()
            .with_cert_resolver(resolver);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        config.ticketer = ring::Ticketer::new().map_err(TlsError::Unusable)?;
        let watcher = thread::Builder::new().name("tls-reload".into());
        watcher
            .spawn(move || files.reload_on_change(pem, &weak_resolver))
            .map_err(TlsError::Watch)?;
        Ok(Self(Arc::new(config).into()))
    }
}

#[derive(Debug)]
struct CertificateResolver(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for CertificateResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().clone())
    }
}

struct PemFiles {
    cert: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq)]
struct PemContents {
    cert: Vec<u8>,
    key: Vec<u8>,
}

impl PemFiles {
    fn read(&self) -> Result<PemContents, TlsError> {
        let read =
            |path: &Path| fs::read(path).map_err(|cause| TlsError::Unreadable(path.into(), cause));
        Ok(PemContents { cert: read(&self.cert)?, key: read(&self.key)? })
    }

    fn parse(&self, pem: &PemContents) -> Result<Arc<CertifiedKey>, TlsError> {
        let chain = CertificateDer::pem_slice_iter(&pem.cert).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| TlsError::NoCertificate(self.cert.clone()))?;
        let key = PrivateKeyDer::from_pem_slice(&pem.key);
        let key = key.map_err(|_| TlsError::NoKey(self.key.clone()))?;
        match CertifiedKey::from_der(chain, key, &crypto_provider()) {
            Ok(pair) => Ok(Arc::new(pair)),
            Err(rustls::Error::InconsistentKeys(_)) => Err(TlsError::Mismatch),
            Err(other) => Err(TlsError::Unusable(other)),
        }
    }

    /// Compares contents, because renewal tools swap symbolic links and keep modification times.
    fn reload_on_change(&self, loaded: PemContents, resolver: &Weak<CertificateResolver>) {
        let mut last_contents = Some(loaded);
        loop {
            thread::sleep(RELOAD_INTERVAL);
            let Some(resolver) = resolver.upgrade() else { return };
            let pem = self.read();
            if pem.as_ref().ok() == last_contents.as_ref() {
                continue;
            }
            last_contents = None;
            match pem.and_then(|pem| self.parse(last_contents.insert(pem))) {
                Ok(pair) => {
                    *resolver.0.write() = pair;
                    tracing::info!("reloaded the TLS certificate");
                }
                Err(error) => tracing::warn!(%error, "keeping the previous TLS certificate"),
            }
        }
    }
}
