//! A URL that the gateway sends requests to.

use std::{fmt, str::FromStr, sync::Arc};

use http::HeaderValue;
use url::{Host, Position, Url};

/// Where connections go. Requests to one origin share a pool.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub tls: bool,
    pub host: Host,
    pub port: u16,
}

/// An `http` or `https` URL without credentials or a fragment.
#[derive(Clone, Debug)]
pub struct AppUrl {
    url: Url,
    origin: Arc<Origin>,
    host_header: HeaderValue,
}

#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("not a URL ({0}); expected one such as https://app.example")]
    Syntax(#[from] url::ParseError),
    #[error("the URL must start with http:// or https://")]
    Scheme,
    #[error("the URL cannot contain a user name or a password")]
    Credentials,
    #[error("the URL cannot have a fragment")]
    Fragment,
    #[error("the URL cannot have a query, because paths are appended to it")]
    Query,
    #[error("the URL is longer than {MAX_URL_BYTES} bytes")]
    TooLong,
}

const MAX_URL_BYTES: usize = 2048;

impl AppUrl {
    /// Parses a URL that paths will be appended to.
    pub fn parse_base(text: &str) -> Result<Self, UrlError> {
        let parsed: Self = text.parse()?;
        if parsed.url.query().is_some() {
            return Err(UrlError::Query);
        }
        Ok(parsed)
    }

    pub fn origin(&self) -> &Arc<Origin> {
        &self.origin
    }

    pub fn host_header(&self) -> &HeaderValue {
        &self.host_header
    }

    /// Empty, or a path without a trailing slash.
    pub fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    pub fn path_and_query(&self) -> &str {
        &self.url[Position::BeforePath..]
    }
}

impl FromStr for AppUrl {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        if text.len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        let url = Url::parse(text)?;
        let tls = match url.scheme() {
            "http" => false,
            "https" => true,
            _ => return Err(UrlError::Scheme),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(UrlError::Credentials);
        }
        if url.fragment().is_some() {
            return Err(UrlError::Fragment);
        }
        let host = url.host().ok_or(url::ParseError::EmptyHost)?.to_owned();
        let port = url.port_or_known_default().ok_or(url::ParseError::InvalidPort)?;
        let host_header = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort])
            .or(Err(url::ParseError::InvalidDomainCharacter))?;
        Ok(Self { url, origin: Arc::new(Origin { tls, host, port }), host_header })
    }
}

impl fmt::Display for AppUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.path_and_query() {
            "/" => &self.url[..Position::BeforePath],
            _ => self.url.as_str(),
        })
    }
}
