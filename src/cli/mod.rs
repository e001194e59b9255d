//! The command line.

mod attempt_log;
pub mod check;
mod client;
mod cron;
mod demo;
mod dev;
mod dev_env;
mod init;
mod manifest_file;
mod remote;
mod serve;
pub mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const AFTER_HELP: &str = "Start with `onegate demo`, or with `onegate init` in an empty directory. The commands from deploy to \
gateways call the API at ONEGATE_URL with ONEGATE_TOKEN; in the directory of `onegate dev` they need neither.

Exit codes: 0 success, 1 failure or invalid input, 2 wrong usage, 3 gateway unavailable or busy, 4 token \
rejected, 5 not found, 6 conflict, 7 the job that --wait waited for did not succeed.";

const COMPLETION_EXAMPLES: &str = "Examples:
  source <(onegate completions bash)
  onegate completions fish > ~/.config/fish/completions/onegate.fish";

#[derive(Parser)]
#[command(version, about, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch jobs reach a built-in sample app; needs no setup
    #[command(after_help = "Examples:\n  onegate demo\n  onegate demo --once")]
    Demo(demo::DemoArgs),
    /// Write a manifest and a small Node app that handles its jobs
    Init(init::InitArgs),
    /// Run a gateway on your own machine, with a movable clock
    Dev(dev::DevArgs),
    /// Run a gateway in production
    Serve(serve::ServeArgs),
    #[command(flatten)]
    Remote(remote::Command),
    /// Validate a manifest, offline
    Check(check::CheckArgs),
    /// Explain a cron expression and list its next times, offline
    Cron(cron::CronArgs),
    /// Print the manifest's JSON Schema, for editors
    #[command(after_help = "Example:\n  onegate schema > onegate.schema.json")]
    Schema,
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    execute(Cli::parse().command).unwrap_or_else(|error| {
        terminal::print_error(&error.to_string());
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Demo(args) => block_on(demo::run(args))?,
        Command::Dev(args) => return block_on(dev::run(args)),
        Command::Serve(args) => block_on(serve::run(args))?,
        Command::Init(args) => init::run(args)?,
        Command::Remote(command) => return Ok(remote::run(command)),
        Command::Completions { shell } => print_completions(shell)?,
        Command::Check(args) => return check::run(&args),
        Command::Cron(args) => cron::run(&args)?,
        Command::Schema => terminal::print_json(&crate::manifest::json_schema())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> std::io::Result<()> {
    // The generator panics if its writer fails, as a closed pipe would.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "onegate", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}

/// One thread runs the API, the loops and the database's connections. Their work comes in
/// batches, so handing it between threads would cost more than it saves.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    _ = crate::net::server::crypto_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // Waiting for a DNS lookup that is still in progress would only delay the exit.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let name = command.get_name();
            assert!(help.contains(&format!("onegate {name}")), "{name}");
        }
    }
}
