//! `onegate gateways`.

use clap::Args;

use crate::{
    cli::client::{CliResult, Client, Route, output::format_time},
    control::monitoring::GatewayView,
};

#[derive(Args)]
#[command(after_help = "Example:\n  onegate gateways --gateway https://jobs.example.com")]
pub struct GatewaysArgs {}

pub fn run(_: GatewaysArgs, client: &Client) -> CliResult {
    let listing = client.list(&Route::new(["gateways"]))?;
    client.print_table(&listing, ["ID", "STATE", "SHARDS", "STARTED", "NAME"], format_row)
}

fn format_row(gateway: &GatewayView) -> [String; 5] {
    let state = match (gateway.alive, gateway.leaving) {
        (false, _) => "gone",
        (true, true) => "stopping",
        (true, false) => "alive",
    };
    [
        gateway.id.clone(),
        state.into(),
        gateway.shards.to_string(),
        format_time(gateway.started_at),
        gateway.name.clone(),
    ]
}
