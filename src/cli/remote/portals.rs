//! `onegate portals`.

use clap::{Args, Subcommand};

use crate::{
    api::CascadeQuery,
    cli::client::{
        CliResult, Client, Exit, Parsed, Route,
        input::{self, Confirmation},
        output, progress,
    },
    control::{
        NameQuery,
        portals::{PortalInput, PortalView},
    },
    model::Identity,
};

const EXAMPLES: &str = "Examples:
  onegate portals
  onegate portals set acme --name 'Acme Ltd' --identity @identity.json
  onegate portals delete acme --cascade";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PortalsArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// The portals (the default)
    List {
        /// Only those whose key contains this
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// The maximum number to list [default: all]
        #[arg(long, value_name = "N", value_parser = input::parse_limit)]
        limit: Option<usize>,
    },
    /// One portal
    Show {
        /// The portal's key
        key: String,
    },
    /// Create or update a portal; omitted settings keep their values
    Set {
        /// The portal's key
        key: String,
        /// The display name
        #[arg(long)]
        name: Option<String>,
        /// How the edge recognises its users: JSON, @FILE, or - for standard input
        #[arg(long, value_name = "JSON")]
        identity: Option<String>,
        /// Treat everyone as anonymous
        #[arg(long, conflicts_with = "identity")]
        no_identity: bool,
    },
    /// Delete a portal
    Delete {
        /// The portal's key
        key: String,
        /// Also uninstall its apps, with their jobs and history
        #[arg(long)]
        cascade: bool,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

pub fn run(args: PortalsArgs, client: &Client) -> CliResult {
    let portals = Route::new(["portals"]);
    match args.action.unwrap_or(Action::List { search: None, limit: None }) {
        Action::List { search, limit } => {
            let route = portals.with_query(&NameQuery { search, ..NameQuery::default() })?;
            let listing = client.list_pages::<PortalView>(&route, limit.unwrap_or(usize::MAX))?;
            client.print_table(&listing, ["KEY", "ID", "NAME"], |portal| {
                [portal.key.clone(), portal.id.to_string(), portal.name.clone()]
            })
        }
        Action::Show { key } => print_portal(client, &client.get(&portals.join([&key]))?),
        Action::Set { key, name, identity, no_identity } => {
            let identity = identity.as_deref().map(read_identity).transpose()?;
            let input = PortalInput {
                name,
                identity: input::set_or_clear(identity, no_identity),
                install: None,
            };
            print_portal(client, &client.put(&portals.join([&key]), &input)?)
        }
        Action::Delete { key, cascade, confirmation } => {
            let suffix = if cascade { " with all its jobs and history" } else { "" };
            confirmation.require(&format!("delete the portal {key}{suffix}"))?;
            let route = portals.join([&key]).with_query(&CascadeQuery { cascade })?;
            let response = progress::with_spinner(|| "Deleting".into(), || client.delete(&route))?;
            client.print_result(&response, format!("Deleted {key}"))
        }
    }
}

fn read_identity(argument: &str) -> CliResult<Identity> {
    serde_json::from_str(input::read_json(argument)?.get())
        .map_err(|error| Exit::Failed.with_cause("--identity is invalid", error))
}

fn print_portal(client: &Client, portal: &Parsed<PortalView>) -> CliResult {
    let details = output::format_details(&[
        ("key", &portal.key),
        ("name", &portal.name),
        ("id", &portal.id),
        ("identity", &portal.identity),
    ]);
    client.print_result(portal, details)
}
