//! `onegate dev`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::Args;
use serde_json::Value;

use super::{
    attempt_log,
    dev_env::{self, DevEnv},
    manifest_file,
    remote::deploy,
    serve, terminal,
};
use crate::{
    config::Settings,
    control::Control,
    dashboard,
    manifest::Rules,
    model::{Manifest, generate_token},
    server::{Embedding, Gateway, Launch, Signals, init_logging},
};

const EXAMPLES: &str = "Examples:
  onegate dev onegate.json --url http://127.0.0.1:3000
  node --env-file=.onegate/dev.env app.js

The manifest is deployed again whenever it is saved. dev.env in the data directory holds the app's
ONEGATE_URL, ONEGATE_APP_TOKEN and ONEGATE_SIGNING_SECRET, and ONEGATE_TOKEN for you.";

const WATCH_INTERVAL: Duration = Duration::from_millis(150);
const DEFAULT_URL: &str = "http://127.0.0.1:3000";
/// Used if the manifest has no slug.
const DEFAULT_SLUG: &str = "app";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DevArgs {
    /// The app's manifest [default: onegate.json, if there is one]
    manifest: Option<PathBuf>,
    /// Where the app listens [default: http://127.0.0.1:3000]
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

struct ManifestWatcher {
    path: PathBuf,
    url: String,
    data_dir: PathBuf,
    rules: Rules,
    env: DevEnv,
    control: Arc<Control>,
}

pub async fn run(args: DevArgs) -> anyhow::Result<ExitCode> {
    let mut settings = args.settings.with_common_database_url();
    init_logging(settings.log_format);
    let (data_dir, rules) = (settings.data_dir.clone(), settings.rules.rules());
    let local_manifest = Some(PathBuf::from(manifest_file::DEFAULT_MANIFEST));
    let manifest =
        args.manifest.or(local_manifest.filter(|path| args.url.is_some() || path.exists()));
    let first_seen = manifest.as_deref().map(manifest_file::read);
    let first = match manifest.as_deref().map(|path| load_manifest(path, &rules)) {
        Some(None) => return Ok(ExitCode::FAILURE),
        loaded => loaded.flatten(),
    };

    let mut env = DevEnv::read(&data_dir);
    let admin_token = settings
        .admin_token
        .get_or_insert_with(|| env.get(dev_env::TOKEN).map_or_else(generate_token, Into::into));
    let admin_token = admin_token.clone();
    env.set(dev_env::TOKEN, admin_token.clone());
    let launch = Launch {
        settings,
        for_development: true,
        embedding: Embedding::InDataDir,
        observer: Arc::new(attempt_log::print_attempt),
    };
    let gateway = Gateway::start(launch).await?;
    let (signals, addresses) = (Signals::catch()?, gateway.addresses.clone());
    env.set(dev_env::URL, addresses.api.clone());

    let mut watcher = ManifestWatcher {
        path: manifest.unwrap_or_default(),
        url: args.url.unwrap_or_else(|| DEFAULT_URL.into()),
        data_dir,
        rules,
        env,
        control: gateway.control.clone(),
    };
    let work = async {
        match &first {
            Some(manifest) => watcher.deploy(manifest).await?,
            None => watcher.env.write(&watcher.data_dir)?,
        }
        terminal::print(format!("env   {}", DevEnv::path(&watcher.data_dir).display()))?;
        let link =
            dashboard::create_sign_in_link(&watcher.control, &addresses.api, &admin_token).await?;
        terminal::print(format!("open  {link}"))?;
        serve::print_addresses(&addresses)?;
        let Some(mut seen) = first_seen else { return std::future::pending().await };
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let current = manifest_file::read(&watcher.path);
            if std::mem::replace(&mut seen, current) != seen
                && let Some(manifest) = load_manifest(&watcher.path, &watcher.rules)
                && let Err(error) = watcher.deploy(&manifest).await
            {
                terminal::print_error(&format!("cannot deploy: {error}"));
            }
        }
    };
    gateway.run(signals, work).await.map(|()| ExitCode::SUCCESS)
}

/// Prints the problems of a manifest that is not valid.
fn load_manifest(path: &Path, rules: &Rules) -> Option<(Value, Manifest)> {
    manifest_file::load(path, rules)
        .inspect_err(|problems| manifest_file::print_problems(path, problems))
        .ok()
}

impl ManifestWatcher {
    async fn deploy(&mut self, (document, manifest): &(Value, Manifest)) -> anyhow::Result<()> {
        let app = manifest.slug.as_deref().unwrap_or(DEFAULT_SLUG);
        let deployed = self.env.deploy(&self.control, app, &self.url, document).await?;
        self.env.write(&self.data_dir)?;
        Ok(terminal::print(deploy::format_report(&deployed))?)
    }
}
