//! `onegate serve`.

use std::sync::Arc;

use clap::Args;

use super::terminal;
use crate::{
    config::Settings,
    server::{Addresses, Embedding, Gateway, Launch, Signals, init_logging, log_attempt},
};

const EXAMPLES: &str = "Examples:
  onegate serve
  DATABASE_URL=postgres://onegate@db/onegate ONEGATE_SECRET_KEY=... onegate serve \\
      --edge-addr 0.0.0.0:8788 --app-networks 10.0.0.0/8

Any number of gateways may share one database.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ServeArgs {
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: ServeArgs) -> anyhow::Result<()> {
    init_logging(args.settings.log_format);
    let settings = args.settings.with_common_database_url();
    let launch = Launch {
        settings,
        for_development: false,
        embedding: Embedding::InDataDir,
        observer: Arc::new(log_attempt),
    };
    let gateway = Gateway::start(launch).await?;
    let signals = Signals::catch()?;
    if let Some(token) = &gateway.new_admin_token {
        terminal::print(format!("The operator's token, which is shown only this once: {token}"))?;
    }
    print_addresses(&gateway.addresses)?;
    gateway.run(signals, std::future::pending()).await
}

pub fn print_addresses(Addresses { api, app_api, edge }: &Addresses) -> std::io::Result<()> {
    let for_apps = app_api.as_ref().map(|url| format!("apps  {url}\n")).unwrap_or_default();
    terminal::print(format!(
        "API   {api}\n{for_apps}edge  {edge}\nonegate {} is ready",
        env!("CARGO_PKG_VERSION")
    ))
}
