//! The commands that are clients of the API.

mod apps;
mod audit;
mod clock;
pub mod deploy;
mod enqueue;
mod gateways;
mod installations;
mod job_view;
mod jobs;
mod portals;
mod queues;
mod schedules;
mod services;
mod tail;
mod tokens;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::client::{CliResult, Client, Connection};

#[derive(Subcommand)]
pub enum Command {
    /// Deploy a manifest, and show what changes
    Deploy(Remote<deploy::DeployArgs>),
    /// Revert to the previous manifest
    Rollback(Remote<deploy::RollbackArgs>),
    /// Put a job on a queue
    Enqueue(Remote<enqueue::EnqueueArgs>),
    /// List, show, follow, cancel and replay jobs
    Jobs(Remote<jobs::JobsArgs>),
    /// List, run, change and add schedules
    Schedules(Remote<schedules::SchedulesArgs>),
    /// List, pause and resume queues
    Queues(Remote<queues::QueuesArgs>),
    /// Read or move the clock of `onegate dev`
    Clock(Remote<clock::ClockArgs>),
    /// List, pause and delete apps' environments, and rotate their secrets
    Apps(Remote<apps::AppsArgs>),
    /// List, create and delete customers' workspaces
    Portals(Remote<portals::PortalsArgs>),
    /// Install an app in a portal, or change that installation
    Install(Remote<installations::InstallArgs>),
    /// Remove an app from a portal, with its jobs and history
    Uninstall(Remote<installations::UninstallArgs>),
    /// List and show installations
    Installations(Remote<installations::InstallationsArgs>),
    /// List, register and delete the services that jobs may call
    Services(Remote<services::ServicesArgs>),
    /// List, create and revoke tokens
    Tokens(Remote<tokens::TokensArgs>),
    /// Show who changed what, newest first
    Audit(Remote<audit::AuditArgs>),
    /// List the gateways that share the database
    Gateways(Remote<gateways::GatewaysArgs>),
}

#[derive(Args)]
pub struct Remote<T: Args> {
    #[command(flatten)]
    args: T,
    #[command(flatten)]
    connection: Connection,
}

impl<T: Args> Remote<T> {
    fn run(self, command: fn(T, &Client) -> CliResult) -> ExitCode {
        match self.connection.open().and_then(|client| command(self.args, &client)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => error.report(self.connection.json),
        }
    }
}

pub fn run(command: Command) -> ExitCode {
    match command {
        Command::Deploy(remote) => remote.run(deploy::deploy),
        Command::Rollback(remote) => remote.run(deploy::rollback),
        Command::Enqueue(remote) => remote.run(enqueue::run),
        Command::Jobs(remote) => remote.run(jobs::run),
        Command::Schedules(remote) => remote.run(schedules::run),
        Command::Queues(remote) => remote.run(queues::run),
        Command::Clock(remote) => remote.run(clock::run),
        Command::Apps(remote) => remote.run(apps::run),
        Command::Portals(remote) => remote.run(portals::run),
        Command::Install(remote) => remote.run(installations::install),
        Command::Uninstall(remote) => remote.run(installations::uninstall),
        Command::Installations(remote) => remote.run(installations::run),
        Command::Services(remote) => remote.run(services::run),
        Command::Tokens(remote) => remote.run(tokens::run),
        Command::Audit(remote) => remote.run(audit::run),
        Command::Gateways(remote) => remote.run(gateways::run),
    }
}
