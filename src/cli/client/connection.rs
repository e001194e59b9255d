//! Which gateway a command talks to, and with which token.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use url::{Host, Url};

use super::{CliError, CliResult, Client, Exit};
use crate::{
    cli::dev_env::{self, DevEnv},
    config::{DEFAULT_API_ADDR, DEFAULT_DATA_DIR},
    model::quote_text,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Connection and output", next_display_order = 100)]
pub struct Connection {
    /// The API's URL [default: that of `onegate dev` in this directory, else http://127.0.0.1:8790]
    #[arg(long, global = true, value_name = "URL", env = dev_env::URL, hide_env_values = true)]
    gateway: Option<String>,
    /// The API token. Prefer the variable: other users of the machine can read a flag
    #[arg(long, global = true, env = dev_env::TOKEN, hide_env_values = true)]
    token: Option<String>,
    /// Where `onegate dev` keeps dev.env
    #[arg(long, global = true, value_name = "DIR", env = "ONEGATE_DATA_DIR")]
    #[arg(default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
    /// Print the API's response as one line of JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Connection {
    pub fn open(&self) -> CliResult<Client> {
        let (url, token) = self.select_url_and_token(&DevEnv::read(&self.data_dir))?;
        _ = crate::net::server::crypto_provider().install_default();
        let mut http = reqwest::blocking::Client::builder()
            .user_agent(concat!("onegate/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if url.scheme() == "http" {
            // Loading the system's root certificates takes longer than the rest of a command.
            http = http.tls_certs_only([]);
        }
        if is_local_host(&url) {
            http = http.no_proxy();
        }
        let http =
            http.build().map_err(|error| Exit::Failed.with_cause("cannot set up TLS", error))?;
        Ok(Client { http, url, token, json: self.json })
    }

    fn select_url_and_token(&self, dev: &DevEnv) -> CliResult<(Url, String)> {
        // The file may come from an untrusted repository, so it must not direct a token to another host.
        let dev_url = dev.get(dev_env::URL).and_then(|url| parse_api_url(url).ok());
        let dev_url = dev_url.filter(is_local_host);
        let url = match (trim_setting(&self.gateway), &dev_url) {
            (Some(url), _) => parse_api_url(url)?,
            (None, Some(url)) => url.clone(),
            (None, None) => parse_api_url(&format!("http://{DEFAULT_API_ADDR}"))?,
        };
        let dev_token = dev.get(dev_env::TOKEN).filter(|_| dev_url.as_ref() == Some(&url));
        let token = trim_setting(&self.token).or(dev_token).ok_or_else(|| {
            Exit::Denied.with_message(format!("no token for the gateway at {url}")).with_hint(
                "set ONEGATE_TOKEN, or run this in the directory in which `onegate dev` runs",
            )
        })?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                Exit::Denied.with_message("the token must be printable ASCII without spaces")
            );
        }
        Ok((url, token.into()))
    }
}

fn trim_setting(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn parse_api_url(text: &str) -> Result<Url, CliError> {
    let url = Url::parse(text.trim_end_matches('/').trim_end_matches("/api/v1")).ok();
    match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => {
            Err(Exit::Usage
                .with_message("the gateway's URL must not contain a user name or password"))
        }
        None => Err(Exit::Usage.with_message(format!(
            "the gateway's URL must start with http:// or https://, found {}",
            quote_text(text)
        ))),
    }
}

fn is_local_host(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCAL: &str = "http://127.0.0.1:4000/";
    const REMOTE: &str = "https://jobs.example/";

    fn select(gateway: &str, token: &str, dev_url: &str) -> Option<[String; 2]> {
        let mut dev = DevEnv::default();
        dev.set(dev_env::URL, dev_url.into());
        dev.set(dev_env::TOKEN, "dev".into());
        let (gateway, token) = (Some(gateway.into()), Some(token.into()));
        let connection = Connection { gateway, token, data_dir: PathBuf::new(), json: false };
        connection.select_url_and_token(&dev).ok().map(|(url, token)| [url.into(), token])
    }

    #[test]
    fn the_dev_token_goes_only_to_the_dev_gateway() {
        assert_eq!(select("", "", LOCAL).unwrap(), [LOCAL, "dev"]);
        assert_eq!(select("http://127.0.0.1:4000/api/v1/", "", LOCAL).unwrap(), [LOCAL, "dev"]);
        assert_eq!(select(REMOTE, "", LOCAL), None);
        assert_eq!(select(REMOTE, "mine\n", LOCAL).unwrap(), [REMOTE, "mine"]);
    }

    #[test]
    fn a_dev_env_file_cannot_send_a_token_to_another_machine() {
        assert_eq!(select("", "mine", LOCAL).unwrap(), [LOCAL, "mine"]);
        assert_eq!(select("", "mine", REMOTE).unwrap(), ["http://127.0.0.1:8790/", "mine"]);
    }
}
