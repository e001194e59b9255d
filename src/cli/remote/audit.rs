//! `onegate audit`.

use clap::Args;

use crate::{
    cli::client::{
        CliResult, Client, Route, ScopeArgs, input,
        output::{self, FormatField, truncate_cell},
    },
    control::audit::{AuditEntry, AuditQuery},
};

#[derive(Args)]
#[command(after_help = "Example:\n  onegate audit --portal acme --limit 20 --json")]
pub struct AuditArgs {
    #[command(flatten)]
    scope: ScopeArgs,
    /// The maximum number to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = input::parse_limit)]
    limit: usize,
}

pub fn run(args: AuditArgs, client: &Client) -> CliResult {
    let ScopeArgs { app, env, portal } = args.scope;
    let query = AuditQuery { app, env, portal, limit: None, cursor: None };
    let listing = client.list_pages(&Route::new(["audit"]).with_query(&query)?, args.limit)?;
    client.print_table(&listing, ["AT", "ACTOR", "ACTION", "IN", "DETAIL"], format_row)
}

fn format_row(entry: &AuditEntry) -> [String; 5] {
    [
        output::format_time(entry.at),
        truncate_cell(&entry.actor),
        truncate_cell(&entry.action),
        output::format_scope(&entry.scope),
        truncate_cell(&entry.detail.to_text()),
    ]
}
