//! `onegate enqueue`.

use std::{thread, time::Duration};

use clap::Args;
use http::StatusCode;
use serde_json::value::{RawValue, to_raw_value};

use super::job_view;
use crate::{
    api::AcceptedBatch,
    cli::{
        client::{CliResult, Client, Exit, InstallationArgs, Route, input, progress},
        terminal,
    },
    engine::enqueue::Accepted,
    model::{Timestamp, format_count},
    protocol::enqueue::{EnqueueBatch, EnqueueItem, MAX_BATCH_JOBS},
};

const EXAMPLES: &str = r#"Examples:
  onegate enqueue greet '{"name": "Ada"}' --wait
  onegate enqueue build-report @report.json --delay 15m --portal acme
  onegate enqueue import-row --lines rows.jsonl

It prints the job's id. An app's token works too."#;

/// How often a batch is retried after a 429, at intervals of one second.
const MAX_RATE_LIMIT_RETRIES: u32 = 30;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct EnqueueArgs {
    /// The queue's name
    queue: String,
    /// JSON, @FILE, or - for standard input [default: null]
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// One job for each line of JSON in this file, or with - in standard input
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["body", "wait", "idempotency_key", "debounce_key"])]
    lines: Option<String>,
    /// Run it this much later, a day at most: 90s, 15m, 2h
    #[arg(long, value_name = "DURATION", value_parser = input::parse_duration)]
    delay: Option<Duration>,
    /// Run it then: RFC 3339 with an offset, or epoch milliseconds
    #[arg(long, value_name = "TIME", conflicts_with = "delay")]
    at: Option<Timestamp>,
    /// For 24 hours, the same key on this queue gives the first job
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Replace the job with this key that has not started
    #[arg(long, value_name = "KEY")]
    debounce_key: Option<String>,
    /// Jobs with one key run one at a time, in order
    #[arg(long, value_name = "KEY")]
    order_key: Option<String>,
    /// Wait until the job has ended, and show it
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    installation: InstallationArgs,
}

pub fn run(args: EnqueueArgs, client: &Client) -> CliResult {
    let body = args.body.as_deref().map(input::read_json).transpose()?;
    let item = EnqueueItem {
        queue: None,
        body: body.as_deref(),
        delay_seconds: args.delay.map(|delay| delay.as_secs_f64().into()),
        run_at: args.at.map(|time| time.to_string().into()),
        idempotency_key: args.idempotency_key,
        debounce_key: args.debounce_key,
        order_key: args.order_key,
    };
    let base = resolve_base_route(client, args.installation)?;
    if let Some(path) = &args.lines {
        let template = EnqueueItem { queue: Some(args.queue), ..item };
        return enqueue_lines(client, &base.join(["jobs", "batch"]), &template, path);
    }
    let accepted = client.post::<Accepted>(&base.join(["queues", &args.queue, "jobs"]), &item)?;
    if accepted.duplicate {
        terminal::print_note("The key matched this job, so no other was created.");
    }
    job_view::print_started(client, &accepted, accepted.id, args.wait)
}

/// An admin enqueues under an installation's path, and an app at the API's root.
fn resolve_base_route(client: &Client, args: InstallationArgs) -> CliResult<Route> {
    match args.find(client) {
        Ok(installation) => Ok(installation.route),
        // Only an app's token may not list apps.
        Err(error) if error.has_status(StatusCode::FORBIDDEN) => {
            if args.environment.app.or(args.environment.env).is_some() {
                return Err(
                    Exit::Usage.with_message("an app's token takes neither --app nor --env")
                );
            }
            let mut root = Route::default();
            root.portal_key = args.portal;
            Ok(root)
        }
        Err(error) => Err(error),
    }
}

fn enqueue_lines(client: &Client, route: &Route, template: &EnqueueItem, path: &str) -> CliResult {
    let text = input::read_text(path)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let parse = |(number, line)| match serde_json::from_str::<&RawValue>(line) {
        Ok(body) => Ok((number, body)),
        Err(error) => Err(Exit::Failed.with_message(format!("line {number} is not JSON: {error}"))),
    };
    let bodies: Vec<(usize, _)> = lines.map(parse).collect::<CliResult<_>>()?;

    let (bar, mut ids) = (progress::create_bar(bodies.len()), Vec::new());
    let (mut size, mut retry_count) = (MAX_BATCH_JOBS, 0);
    while let Some(batch) = bodies[ids.len()..].chunks(size).next() {
        let items: Vec<_> = batch
            .iter()
            .map(|&(_, body)| EnqueueItem { body: Some(body), ..template.clone() })
            .collect();
        let jobs = to_raw_value(&items)?;
        match client.post::<AcceptedBatch>(route, &EnqueueBatch { jobs: &jobs }) {
            Ok(accepted) if accepted.ids.len() != batch.len() => {
                let message =
                    format!("the response has {} ids for {} jobs", accepted.ids.len(), batch.len());
                return Err(Exit::Failed.with_message(message));
            }
            Ok(accepted) => {
                ids.extend_from_slice(&accepted.ids);
                bar.inc(batch.len() as u64);
                retry_count = 0;
            }
            // Unlike a 503, this says for certain that nothing was stored. The batch may be larger
            // than the installation's rate, and would then never pass.
            Err(error)
                if error.has_status(StatusCode::TOO_MANY_REQUESTS)
                    && retry_count < MAX_RATE_LIMIT_RETRIES =>
            {
                retry_count += 1;
                size = if retry_count > 1 { batch.len().div_ceil(2) } else { size };
                thread::sleep(Duration::from_secs(1));
            }
            Err(error) => {
                let (first, last) = (batch[0].0, batch[batch.len() - 1].0);
                let note = if error.exit == Exit::Unavailable {
                    ", which may have been stored"
                } else {
                    ""
                };
                let before = format_count(ids.len(), "job");
                return Err(error.with_hint(format!(
                    "the failed batch was lines {first} to {last}{note}; {before} enqueued before them"
                )));
            }
        }
    }
    drop(bar);
    let text = if client.json {
        serde_json::to_string(&AcceptedBatch { ids })?
    } else {
        format!("Enqueued {}", format_count(ids.len(), "job"))
    };
    Ok(terminal::print(text)?)
}
