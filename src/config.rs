//! The settings of `serve` and `dev`.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use anyhow::ensure;
use clap::Args;
use ipnet::IpNet;

use crate::{
    cron,
    manifest::{self, Rules},
    telemetry::logging::LogFormat,
};

pub const DEFAULT_API_ADDR: &str = "127.0.0.1:8790";
pub const DEFAULT_EDGE_ADDR: &str = "127.0.0.1:8788";
pub const DEFAULT_DATA_DIR: &str = ".onegate";
const MIN_EXPOSED_TOKEN_LENGTH: usize = 16;

/// It has no `Debug`, so that its secrets cannot be logged.
#[derive(Args, Clone)]
pub struct Settings {
    /// PostgreSQL 15 or newer; also read from DATABASE_URL. Without it, a server runs in the data directory
    #[arg(long, value_name = "URL", env = "ONEGATE_DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// Contains the embedded database and its secret key
    #[arg(long, value_name = "DIR", env = "ONEGATE_DATA_DIR", default_value = DEFAULT_DATA_DIR)]
    pub data_dir: PathBuf,
    /// The API, /healthz and /readyz
    #[arg(long, value_name = "ADDR", env = "ONEGATE_API_ADDR", default_value = DEFAULT_API_ADDR)]
    pub api_addr: SocketAddr,
    /// The API for app tokens and context tokens alone, for apps that are hosted elsewhere
    #[arg(long, value_name = "ADDR", env = "ONEGATE_APP_API_ADDR")]
    pub app_api_addr: Option<SocketAddr>,
    /// The public listener, which serves apps and nothing else
    #[arg(long, value_name = "ADDR", env = "ONEGATE_EDGE_ADDR", default_value = DEFAULT_EDGE_ADDR)]
    pub edge_addr: SocketAddr,
    /// A PEM certificate chain for every listener, reloaded when it changes
    #[arg(long, value_name = "FILE", env = "ONEGATE_TLS_CERT", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", env = "ONEGATE_TLS_KEY", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Networks of proxies in front of the edge, whose forwarding headers are trusted
    #[arg(long, value_name = "CIDR,...", env = "ONEGATE_TRUSTED_PROXIES", value_delimiter = ',', value_parser = parse_network)]
    pub trusted_proxies: Vec<IpNet>,
    /// Non-public networks in which apps may be hosted
    #[arg(long, value_name = "CIDR,...", env = "ONEGATE_APP_NETWORKS", value_delimiter = ',', value_parser = parse_network)]
    pub app_networks: Vec<IpNet>,
    /// An operator's token, of 16 characters or more unless the API is on loopback. Without it, the first start generates one and prints it once
    #[arg(long, value_name = "TOKEN", env = "ONEGATE_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,
    /// Encrypts stored secrets: 32 bytes in base64, as from `openssl rand -base64 32`
    #[arg(long, value_name = "KEY", env = "ONEGATE_SECRET_KEY", hide_env_values = true)]
    pub secret_key: Option<String>,
    /// The key that the database is encrypted with now, to re-encrypt it with --secret-key
    #[arg(long, value_name = "KEY", env = "ONEGATE_PREVIOUS_SECRET_KEY", hide_env_values = true)]
    pub previous_secret_key: Option<String>,
    /// How long the history of ended jobs is kept
    #[arg(long, value_name = "DAYS", env = "ONEGATE_RETENTION_DAYS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=3660))]
    pub retention_days: u32,
    /// How long attempts in flight may continue after SIGTERM
    #[arg(
        long,
        value_name = "SECONDS",
        env = "ONEGATE_SHUTDOWN_GRACE_SECONDS",
        default_value_t = 25
    )]
    pub shutdown_grace_seconds: u32,
    /// How long a silent gateway keeps its work. Shorter, and a brief stall interrupts its attempts; longer, and a crash delays its jobs
    #[arg(long, value_name = "SECONDS", env = "ONEGATE_LEASE_SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=60))]
    pub lease_seconds: u32,
    /// The format of the log on standard error. ONEGATE_LOG filters it, as in `onegate=debug`
    #[arg(long, value_name = "FORMAT", env = "ONEGATE_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub rules: RulesArgs,
}

impl Settings {
    /// Falls back to `DATABASE_URL`, which most hosting platforms set.
    pub fn with_common_database_url(self) -> Self {
        let database_url = self.database_url.or_else(|| std::env::var("DATABASE_URL").ok());
        Self { database_url: database_url.filter(|url| !url.is_empty()), ..self }
    }
}

/// Only the listener at `api_addr` accepts an operator's token.
pub fn check_admin_token(token: &str, api_addr: SocketAddr) -> anyhow::Result<()> {
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "--admin-token must be printable ASCII without spaces"
    );
    ensure!(
        token.len() >= MIN_EXPOSED_TOKEN_LENGTH || api_addr.ip().to_canonical().is_loopback(),
        "--admin-token must have at least {MIN_EXPOSED_TOKEN_LENGTH} characters, since --api-addr {api_addr} \
         is not loopback; make one with `openssl rand -hex 32`"
    );
    Ok(())
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .or(Err("expected a network such as 10.0.0.0/8"))
}

#[derive(Args, Clone, Debug)]
pub struct RulesArgs {
    /// The time zone of a schedule without timeZone
    #[arg(long, value_name = "ZONE", env = "ONEGATE_DEFAULT_TIME_ZONE")]
    #[arg(default_value = manifest::DEFAULT_TIME_ZONE, value_parser = cron::canonicalize_zone)]
    default_time_zone: String,
    /// The maximum number of schedules in one manifest
    #[arg(long, value_name = "N", env = "ONEGATE_MAX_SCHEDULES")]
    #[arg(default_value_t = Rules::default().max_schedules)]
    max_schedules: usize,
    /// The maximum number of queues in one manifest
    #[arg(long, value_name = "N", env = "ONEGATE_MAX_QUEUES")]
    #[arg(default_value_t = Rules::default().max_queues)]
    max_queues: usize,
}

impl RulesArgs {
    pub fn rules(&self) -> Rules {
        let Self { default_time_zone, max_schedules, max_queues } = self.clone();
        Rules { default_time_zone, max_schedules, max_queues }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_admin_token_is_for_loopback_only() {
        let accepts = |length, addr: &str| {
            check_admin_token(&"x".repeat(length), addr.parse().unwrap()).is_ok()
        };
        for addr in ["127.0.0.1:8790", "[::1]:8790"] {
            assert!(accepts(1, addr) && !accepts(0, addr), "{addr}");
        }
        for addr in ["0.0.0.0:8790", "[::]:8790", "10.0.0.5:8790"] {
            assert!(accepts(16, addr) && !accepts(15, addr), "{addr}");
        }
    }
}
