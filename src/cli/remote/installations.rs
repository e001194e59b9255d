//! `onegate install`, `uninstall` and `installations`.

use clap::{Args, Subcommand};

use crate::{
    cli::client::{
        CliResult, Client, Exit, InstallationArgs, Parsed, Route,
        input::{self, Confirmation},
        output, progress,
    },
    control::installations::{InstallationInput, InstallationView, LimitsInput},
    model::{Approval, quote_text},
};

const INSTALL_EXAMPLES: &str = r#"Examples:
  onegate install --app crm --portal acme --hosts crm.acme.example
  onegate install --portal acme --approve mail.execute --concurrency 16
  onegate install --portal acme --approve 'mail.execute={"appSetsCodes": true}'
  onegate install --portal acme --active false

Omitted settings keep their values. `onegate portals set` creates the portal."#;

#[derive(Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub struct InstallArgs {
    #[command(flatten)]
    installation: InstallationArgs,
    /// The host names under which the edge serves it; with no value, none
    #[arg(long, value_name = "HOST,...", value_delimiter = ',', num_args = 0..=1)]
    hosts: Option<Vec<String>>,
    /// While it is inactive nothing is sent, enqueued or served
    #[arg(long, value_name = "BOOL")]
    active: Option<bool>,
    /// Let its jobs call a service, with options for that service; repeat it for more
    #[arg(long, value_name = "NAME[=JSON]", value_parser = parse_approval)]
    approve: Vec<Approval>,
    /// Revoke a service's approval
    #[arg(long, value_name = "NAME")]
    revoke: Vec<String>,
    /// Gets a signed POST for each alert
    #[arg(long, value_name = "URL")]
    alert_url: Option<String>,
    /// Remove the alert URL
    #[arg(long, conflicts_with = "alert_url")]
    no_alert_url: bool,
    /// The maximum number of attempts in flight
    #[arg(long, value_name = "N")]
    concurrency: Option<i32>,
    /// The maximum number of jobs that each gateway accepts per second
    #[arg(long, value_name = "N")]
    enqueue_per_second: Option<i32>,
    /// The maximum number of pending jobs
    #[arg(long, value_name = "N")]
    max_pending: Option<i64>,
}

#[derive(Args)]
#[command(after_help = "Example:\n  onegate uninstall --app crm --portal acme")]
pub struct UninstallArgs {
    #[command(flatten)]
    installation: InstallationArgs,
    #[command(flatten)]
    confirmation: Confirmation,
}

#[derive(Args)]
#[command(after_help = "Examples:
  onegate installations --app crm
  onegate installations show --app crm --portal acme")]
pub struct InstallationsArgs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    installation: InstallationArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Every installation that matches the flags (the default)
    List,
    /// One installation with its limits and approvals
    Show,
}

fn parse_approval(text: &str) -> Result<Approval, String> {
    let (name, options) = text.split_once('=').unwrap_or((text, "{}"));
    let options = serde_json::from_str(options)
        .map_err(|error| format!("the options must be a JSON object: {error}"))?;
    Ok(Approval { name: name.into(), options })
}

pub fn install(args: InstallArgs, client: &Client) -> CliResult {
    let route = args.installation.find(client)?.route;
    require_approved(client, &route, &args.revoke)?;
    let InstallArgs { concurrency, enqueue_per_second, max_pending, .. } = args;
    let has_limits = concurrency.or(enqueue_per_second).is_some() || max_pending.is_some();
    let input = InstallationInput {
        hosts: args.hosts,
        active: args.active,
        add_approvals: input::omit_if_empty(args.approve),
        remove_approvals: input::omit_if_empty(args.revoke),
        alert_url: input::set_or_clear(args.alert_url, args.no_alert_url),
        limits: has_limits.then_some(LimitsInput { concurrency, enqueue_per_second, max_pending }),
        ..InstallationInput::default()
    };
    print_installation(client, &client.put(&route, &input)?)
}

/// The API ignores a name that is not approved, so a misspelt one would seem revoked.
fn require_approved(client: &Client, route: &Route, names: &[String]) -> CliResult {
    if names.is_empty() {
        return Ok(());
    }
    let installation = client.get::<InstallationView>(route)?;
    let approved = &installation.approved_services;
    match names.iter().find(|name| approved.iter().all(|old| old.name != **name)) {
        Some(name) => {
            Err(Exit::NotFound.with_message(format!("{} is not approved here", quote_text(name))))
        }
        None => Ok(()),
    }
}

pub fn uninstall(args: UninstallArgs, client: &Client) -> CliResult {
    let installation = args.installation.find(client)?;
    args.confirmation.require(&format!("delete {installation} with all its jobs and history"))?;
    let response =
        progress::with_spinner(|| "Deleting".into(), || client.delete(&installation.route))?;
    client.print_result(&response, format!("Uninstalled {installation}"))
}

pub fn run(args: InstallationsArgs, client: &Client) -> CliResult {
    let InstallationArgs { environment, portal } = &args.installation;
    if let Some(Action::Show) = args.action {
        return print_installation(client, &client.get(&args.installation.find(client)?.route)?);
    }
    let mut listing =
        client.list_pages::<InstallationView>(&Route::new(["installations"]), usize::MAX)?;
    listing.items.retain(|installation| {
        environment.matches(&installation.app, &installation.env)
            && portal.as_ref().is_none_or(|expected| *expected == installation.portal)
    });
    client.print_table(&listing, ["APP", "ENV", "PORTAL", "STATE", "HOSTS"], format_row)
}

fn format_row(installation: &InstallationView) -> [String; 5] {
    let InstallationView { app, env, portal, active, hosts, .. } = installation;
    let state = if *active { "active" } else { "inactive" };
    [app.clone(), env.clone(), portal.clone(), state.into(), hosts.join(", ")]
}

fn print_installation(client: &Client, installation: &Parsed<InstallationView>) -> CliResult {
    let details = output::format_details(&[
        ("app", &installation.app),
        ("env", &installation.env),
        ("portal", &installation.portal),
        ("active", &installation.active),
        ("hosts", &installation.hosts),
        ("approvedServices", &installation.approved_services),
        ("limits", &installation.limits),
        ("alertUrl", &installation.alert_url),
    ]);
    let secrets =
        output::format_secrets(&[(output::ALERT_SECRET, installation.alert_secret.as_deref())]);
    client.print_result(installation, details + &secrets)
}
