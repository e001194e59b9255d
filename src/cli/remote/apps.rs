//! `onegate apps`.

use std::time::Duration;

use clap::{Args, Subcommand};
use serde::Deserialize;

use crate::{
    api::{App, CascadeQuery},
    cli::{
        client::{
            CliResult, Client, EnvironmentArgs, Listing, Parsed, Route,
            input::{self, Confirmation},
            output, progress,
        },
        dev_env::{APP_TOKEN, SIGNING_SECRET},
    },
    control::apps::{EnvironmentPatch, EnvironmentView, RotateInput, Rotated},
};

const EXAMPLES: &str = "Examples:
  onegate apps
  onegate apps pause --app crm --env staging
  onegate apps alerts https://ops.example.com/hooks/onegate
  onegate apps rotate-secret --overlap 1h";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct AppsArgs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    environment: EnvironmentArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Every app's environments (the default)
    List,
    /// One environment; with --json, its manifest too
    Show,
    /// Stop sending an environment's jobs in every portal; it still accepts new ones
    Pause,
    /// Resume delivery of a paused environment's jobs
    Resume,
    /// Set the URL that receives an environment's alerts
    Alerts {
        /// Gets a signed POST for each alert
        #[arg(required_unless_present = "off")]
        url: Option<String>,
        /// Send none
        #[arg(long, conflicts_with = "url")]
        off: bool,
    },
    /// Replace the signing secret
    RotateSecret {
        /// How long the old secret still signs [default: 24h]
        #[arg(long, value_name = "DURATION", value_parser = input::parse_duration)]
        overlap: Option<Duration>,
        /// Also revoke the environment's app tokens and context tokens, and print a new app token
        #[arg(long)]
        revoke_tokens: bool,
    },
    /// Delete an environment; deleting the last one deletes the app
    Delete {
        /// Also uninstall it everywhere, with its jobs and history
        #[arg(long)]
        cascade: bool,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

pub fn run(args: AppsArgs, client: &Client) -> CliResult {
    let find = || args.environment.find(client);
    let send_patch = |patch: EnvironmentPatch, verb: &str| -> CliResult {
        let environment = find()?;
        let saved = client.patch::<EnvironmentView>(&environment.route, &patch)?;
        let secrets =
            output::format_secrets(&[(output::ALERT_SECRET, saved.alert_secret.as_deref())]);
        client.print_result(&saved, format!("{verb} {environment}{secrets}"))
    };
    let set_paused = |paused, verb| {
        send_patch(EnvironmentPatch { paused: Some(paused), ..Default::default() }, verb)
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => list_environments(client, &args.environment),
        Action::Show => {
            let environment = client.get::<EnvironmentView>(&find()?.route)?;
            client.print_result(&environment, format_details(&environment))
        }
        Action::Pause => set_paused(true, "Paused"),
        Action::Resume => set_paused(false, "Resumed"),
        Action::Alerts { url, off } => {
            let verb = if off { "Removed the alert URL of" } else { "Set the alert URL of" };
            send_patch(EnvironmentPatch { alert_url: Some(url), ..Default::default() }, verb)
        }
        Action::RotateSecret { overlap, revoke_tokens } => {
            let environment = find()?;
            // The API rejects an overlap that saturates.
            let overlap_seconds =
                overlap.map(|overlap| overlap.as_secs().try_into().unwrap_or(u32::MAX));
            let route = environment.route.join(["secret", "rotate"]);
            let rotated =
                client.post::<Rotated>(&route, &RotateInput { overlap_seconds, revoke_tokens })?;
            let secrets = output::format_secrets(&[
                (SIGNING_SECRET, Some(&rotated.signing_secret)),
                (APP_TOKEN, rotated.app_token.as_deref()),
            ]);
            client.print_result(&rotated, format!("Rotated the secret of {environment}{secrets}"))
        }
        Action::Delete { cascade, confirmation } => {
            let environment = find()?;
            let suffix = if cascade { " with all its jobs and history" } else { "" };
            confirmation.require(&format!("delete {environment}{suffix}"))?;
            let route = environment.route.with_query(&CascadeQuery { cascade })?;
            let response = progress::with_spinner(|| "Deleting".into(), || client.delete(&route))?;
            client.print_result(&response, format!("Deleted {environment}"))
        }
    }
}

fn list_environments(client: &Client, filter: &EnvironmentArgs) -> CliResult {
    /// An [`App`] whose environments keep their JSON text.
    #[derive(Deserialize)]
    struct ParsedApp {
        environments: Vec<Parsed<EnvironmentView>>,
    }

    let mut items = Vec::new();
    for app in client.list::<App>(&Route::new(["apps"]))?.items {
        items.extend(app.reparse::<ParsedApp>()?.environments);
    }
    items.retain(|environment| filter.matches(&environment.app, &environment.env));
    let listing = Listing { list_key: "environments", items, next_cursor: None };
    client.print_table(&listing, ["APP", "ENV", "VERSION", "STATE", "DEPLOYED", "URL"], format_row)
}

fn format_row(environment: &EnvironmentView) -> [String; 6] {
    [
        environment.app.clone(),
        environment.env.clone(),
        output::truncate_cell(environment.version.as_deref().unwrap_or_default()),
        if environment.paused { "paused" } else { "active" }.into(),
        output::format_time(environment.deployed_at),
        environment.url.clone(),
    ]
}

fn format_details(environment: &EnvironmentView) -> String {
    output::format_details(&[
        ("app", &environment.app),
        ("env", &environment.env),
        ("version", &environment.version),
        ("url", &environment.url),
        ("paused", &environment.paused),
        ("deployedAt", &environment.deployed_at),
        ("canRollBack", &environment.can_roll_back),
        ("headerNames", &environment.header_names),
        ("alertUrl", &environment.alert_url),
    ])
}
