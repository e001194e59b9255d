//! Resolves a command's app, environment and portal, with defaults for omitted flags.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::Path,
};

use clap::Args;

use super::{CliResult, Client, Exit, Route};
use crate::{
    api::App,
    cli::{manifest_file, terminal::escape_text},
    control::installations::InstallationView,
    model::{DEFAULT_ENVIRONMENT, find_closest_match, format_suggestion, quote_text},
};

const MAX_CHOICES_SHOWN: usize = 8;

#[derive(Args)]
pub struct EnvironmentArgs {
    /// The app's slug [default: the one in ./onegate.json, else the only app]
    #[arg(long, global = true, value_name = "SLUG")]
    pub app: Option<String>,
    /// The environment [default: the only one, else live]
    #[arg(long, global = true, value_name = "NAME")]
    pub env: Option<String>,
}

#[derive(Args)]
pub struct InstallationArgs {
    #[command(flatten)]
    pub environment: EnvironmentArgs,
    /// The portal's key [default: the only portal that has the app]
    #[arg(long, global = true, value_name = "KEY")]
    pub portal: Option<String>,
}

// A filter: an omitted flag matches everything.
#[derive(Args)]
pub struct ScopeArgs {
    /// Only this app
    #[arg(long, value_name = "SLUG")]
    pub app: Option<String>,
    /// Only this environment
    #[arg(long, value_name = "NAME")]
    pub env: Option<String>,
    /// Only this portal
    #[arg(long, value_name = "KEY")]
    pub portal: Option<String>,
}

/// An environment or an installation. It prints as `crm/live` or `crm/live/acme`.
pub struct Target {
    pub route: Route,
    name: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_text(&self.name))
    }
}

impl Target {
    pub fn in_portal(&self, key: &str) -> Self {
        Self { route: self.route.join(["portals", key]), name: format!("{}/{key}", self.name) }
    }
}

impl EnvironmentArgs {
    /// Applies the flags as a filter.
    pub fn matches(&self, app: &str, env: &str) -> bool {
        self.app.as_deref().is_none_or(|expected| expected == app)
            && self.env.as_deref().is_none_or(|expected| expected == env)
    }

    pub fn find(&self, client: &Client) -> CliResult<Target> {
        let environments = list_visible_environments(client)?;
        let slugs = Vec::from_iter(environments.keys().cloned());
        let local_manifest = manifest_file::read(Path::new(manifest_file::DEFAULT_MANIFEST)).ok();
        // In one app's directory, a command must never fall back to another app.
        let named = self
            .app
            .clone()
            .or(local_manifest.as_ref().and_then(manifest_file::find_slug).map(Into::into));
        let app = select_name("app", &named, None, &slugs)?;
        let names = Vec::from_iter(environments.get(app).into_iter().flatten().cloned());
        let env = select_name("env", &self.env, Some(DEFAULT_ENVIRONMENT), &names)?;
        Ok(Target { route: Route::new(["apps", app, "env", env]), name: format!("{app}/{env}") })
    }
}

impl InstallationArgs {
    pub fn find(&self, client: &Client) -> CliResult<Target> {
        let environment = self.environment.find(client)?;
        if let Some(portal) = &self.portal {
            return Ok(environment.in_portal(portal));
        }
        let route = environment.route.join(["portals"]);
        let installed = client.list_pages::<InstallationView>(&route, MAX_CHOICES_SHOWN + 1)?.items;
        let keys: Vec<_> =
            installed.iter().map(|installation| installation.portal.clone()).collect();
        // Several portals have no safe default: each is a different customer.
        Ok(environment.in_portal(select_name("portal", &None, None, &keys)?))
    }
}

/// The names of the environments that the token can access, by app.
fn list_visible_environments(client: &Client) -> CliResult<BTreeMap<String, BTreeSet<String>>> {
    let mut names = BTreeMap::<String, BTreeSet<String>>::new();
    let apps = client.list::<App>(&Route::new(["apps"]))?.items;
    for environment in apps.iter().flat_map(|app| &app.environments) {
        names.entry(environment.app.clone()).or_default().insert(environment.env.clone());
    }
    if apps.is_empty() {
        // A portal's token sees environments only through their installations there.
        let route = Route::new(["installations"]);
        for installation in client.list_pages::<InstallationView>(&route, usize::MAX)?.items {
            names.entry(installation.app.clone()).or_default().insert(installation.env.clone());
        }
    }
    Ok(names)
}

fn select_name<'a>(
    flag: &str,
    given: &Option<String>,
    preferred: Option<&str>,
    known: &'a [String],
) -> CliResult<&'a str> {
    let find = |name: &str| known.iter().map(String::as_str).find(|known| *known == name);
    match (given, known) {
        (Some(given), _) => find(given).ok_or_else(|| {
            let hint =
                format_suggestion(find_closest_match(given, known.iter().map(String::as_str)));
            Exit::NotFound.with_message(format!("no such {flag}: {}{hint}", quote_text(given)))
        }),
        (None, []) => Err(Exit::NotFound
            .with_message(format!("this token reaches no {flag}"))
            .with_hint("see `onegate deploy --help` and `onegate install --help`")),
        (None, [only]) => Ok(only),
        (None, _) => preferred.and_then(find).ok_or_else(|| {
            let shown = known[..known.len().min(MAX_CHOICES_SHOWN)].join(", ");
            let more = if known.len() > MAX_CHOICES_SHOWN { ", ..." } else { "" };
            Exit::Usage.with_message(format!("choose with --{flag}: {shown}{more}"))
        }),
    }
}
