//! `onegate deploy` and `onegate rollback`.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;

use crate::{
    cli::{
        client::{
            CliResult, Client, EnvironmentArgs, Exit, Parsed, Route, input,
            output::{self, FormatField},
            progress,
        },
        dev_env::{APP_TOKEN, SIGNING_SECRET},
        manifest_file,
        terminal::escape_text,
    },
    control::apps::{ChangedField, DeployInput, Deployed, RollbackInput},
    model::{DEFAULT_ENVIRONMENT, format_count},
};

const EXAMPLES: &str = "Examples:
  onegate deploy --url https://crm.example.com     The first time: prints the app's secrets
  onegate deploy --dry-run                         What would change
  onegate deploy staging.json --env staging --url https://staging.example.com --portal acme";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DeployArgs {
    /// The manifest's JSON file
    #[arg(default_value = manifest_file::DEFAULT_MANIFEST)]
    manifest: PathBuf,
    /// Where the app runs; needed the first time
    #[arg(long)]
    url: Option<String>,
    /// The app's slug [default: the manifest's]
    #[arg(long, value_name = "SLUG")]
    app: Option<String>,
    /// The environment
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ENVIRONMENT)]
    env: String,
    /// Install it in these portals, created if missing [the first time: default]
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    portal: Vec<String>,
    /// Send this with every request to the app; repeat it for more. They replace the earlier ones
    #[arg(long, value_name = "NAME:VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    /// Stop sending the headers of earlier deploys
    #[arg(long, conflicts_with = "header")]
    no_headers: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
#[command(after_help = "Examples:
  onegate rollback --dry-run
  onegate rollback --app crm --env staging

A second rollback undoes the first.")]
pub struct RollbackArgs {
    #[command(flatten)]
    environment: EnvironmentArgs,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Options {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove a queue even if it has pending jobs, which then fail
    #[arg(long)]
    allow_removals: bool,
}

fn parse_header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("expected NAME:VALUE")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub fn deploy(args: DeployArgs, client: &Client) -> CliResult {
    // Only the gateway knows its limits and default zone, so it does the validating.
    let manifest = manifest_file::read(&args.manifest).map_err(|problem| {
        Exit::Failed.with_message(format!("{}: {problem}", args.manifest.display()))
    })?;
    let app = args.app.as_deref().or_else(|| manifest_file::find_slug(&manifest));
    let app =
        app.ok_or_else(|| Exit::Usage.with_message("the manifest has no app.slug; pass --app"))?;
    let headers = BTreeMap::from_iter(args.header);
    let input = DeployInput {
        url: args.url,
        manifest: serde_json::value::to_raw_value(&manifest)?,
        headers: (args.no_headers || !headers.is_empty()).then_some(headers),
        portals: input::omit_if_empty(args.portal),
        allow_removals: args.options.allow_removals,
        dry_run: args.options.dry_run,
    };
    let route = Route::new(["apps", app, "env", &args.env]);
    send_deploy(client, || client.put(&route, &input))
}

pub fn rollback(args: RollbackArgs, client: &Client) -> CliResult {
    let route = args.environment.find(client)?.route.join(["rollback"]);
    let Options { dry_run, allow_removals } = args.options;
    send_deploy(client, || client.post(&route, &RollbackInput { allow_removals, dry_run }))
}

fn send_deploy(client: &Client, send: impl FnOnce() -> CliResult<Parsed<Deployed>>) -> CliResult {
    let deployed = progress::with_spinner(|| "Deploying".into(), send)?;
    let secrets = output::format_secrets(&[
        (SIGNING_SECRET, deployed.signing_secret.as_deref()),
        (APP_TOKEN, deployed.app_token.as_deref()),
    ]);
    client.print_result(&deployed, format_report(&deployed) + &secrets)
}

/// Describes a deploy, without its secrets.
pub fn format_report(deployed: &Deployed) -> String {
    let Deployed { environment, changes, dry_run, .. } = deployed;
    let name = format!("{}/{} {}", environment.app, environment.env, environment.version.to_text());
    let mut lines = vec![format!(
        "{} {}, which runs at {} ({})",
        if *dry_run { "Would deploy" } else { "Deployed" },
        name.trim_end(),
        environment.url,
        format_count(deployed.installations, "installation"),
    )];
    for (verb, jobs) in
        [("added", &changes.added), ("changed", &changes.changed), ("removed", &changes.removed)]
    {
        for job in jobs {
            lines.push(format!("  {verb} {} {}", job.kind.as_str(), job.name));
            lines.extend(job.fields.iter().map(format_changed_field));
        }
    }
    if lines.len() == 1 {
        lines.push("  no schedule or queue changes".into());
    }
    if changes.failed_jobs > 0 {
        let verb = if *dry_run { "would fail" } else { "failed" };
        lines.push(format!("  {} {verb}", format_count(changes.failed_jobs, "pending job")));
    }
    lines.extend(deployed.schedules.iter().map(|schedule| {
        let next = schedule.next_run_at.map_or_else(|| "never".into(), |time| time.to_string());
        format!("  {}: {} in {}; next {next}", schedule.name, schedule.in_words, schedule.time_zone)
    }));
    lines.extend(deployed.unapproved_services.iter().map(|service| {
        let portals = format_count(service.installations, "portal");
        format!("  {0} awaits approval in {portals}: onegate install --approve {0}", service.name)
    }));
    lines.iter().map(|line| escape_text(line)).collect::<Vec<_>>().join("\n")
}

fn format_changed_field(ChangedField { field, from, to }: &ChangedField) -> String {
    let [from, to] =
        [from, to].map(|value| if value.is_null() { "none".into() } else { value.to_json_text() });
    format!("    {field}: {from} -> {to}")
}
