//! `onegate queues`.

use clap::{Args, Subcommand};

use crate::{
    cli::client::{
        CliResult, Client, InstallationArgs,
        output::{self, FormatField},
    },
    control::queues::{QueuePatch, QueueView},
    model::QueueSpec,
};

const EXAMPLES: &str = "Examples:
  onegate queues
  onegate queues pause build-report --app crm --portal acme";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct QueuesArgs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    installation: InstallationArgs,
}

#[derive(Subcommand)]
enum Action {
    /// An installation's queues and their backlogs (the default)
    List,
    /// One queue with all its settings
    Show {
        /// The queue's name
        name: String,
    },
    /// Stop sending a queue's jobs; it still accepts new ones
    Pause {
        /// The queue's name
        name: String,
    },
    /// Resume delivery of a paused queue's jobs
    Resume {
        /// The queue's name
        name: String,
    },
}

pub fn run(args: QueuesArgs, client: &Client) -> CliResult {
    let installation = args.installation.find(client)?;
    let queues = installation.route.join(["queues"]);
    let set_paused = |name: &str, paused: bool, verb: &str| {
        let queue = client.patch::<QueueView>(&queues.join([name]), &QueuePatch { paused })?;
        client
            .print_result(&queue, format!("{verb} {} in {installation}", queue.spec.name.to_text()))
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let header = ["NAME", "PENDING", "RUNNING", "FIRST DUE", "STATE"];
            client.print_table(&client.list(&queues)?, header, format_row)
        }
        Action::Show { name } => {
            let queue = client.get::<QueueView>(&queues.join([&name]))?;
            client.print_result(&queue, format_details(&queue))
        }
        Action::Pause { name } => set_paused(&name, true, "Paused"),
        Action::Resume { name } => set_paused(&name, false, "Resumed"),
    }
}

fn format_row(queue: &QueueView) -> [String; 5] {
    let state = match (queue.paused, queue.held) {
        (true, _) => "paused",
        (_, true) => "circuit open",
        _ => "active",
    };
    [
        queue.spec.name.clone(),
        queue.pending.to_string(),
        queue.running.to_string(),
        output::format_time(queue.first_due_at),
        state.into(),
    ]
}

fn format_details(queue: &QueueView) -> String {
    let QueueSpec { name, description, policy, flow } = &queue.spec;
    output::format_details(&[
        ("name", name),
        ("description", description),
        ("pending", &queue.pending),
        ("running", &queue.running),
        ("firstDueAt", &queue.first_due_at),
        ("paused", &queue.paused),
        ("heldSince", &queue.held_since),
        ("maxRetries", &policy.max_retries),
        ("retryDelaySeconds", &policy.retry_delay_seconds),
        ("timeoutSeconds", &policy.timeout_seconds),
        ("delivery", &policy.delivery),
        ("concurrency", &flow.concurrency),
        ("rateLimit", &flow.rate_limit),
        ("priority", &flow.priority),
        ("circuitBreaker", &flow.circuit_breaker),
        ("services", &policy.services),
    ])
}
