//! `onegate check`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use serde_json::{Value, json};

use super::{
    manifest_file::{DEFAULT_MANIFEST, load, print_problems},
    terminal::{self, escape_text},
};
use crate::{
    config::RulesArgs,
    cron::{CronError, Recurrence},
    model::{Delivery, JobPolicy, Manifest, QueueSpec, ScheduleSpec, Timestamp, format_count},
};

const EXAMPLES: &str = "Examples:
  onegate check manifest.json
  onegate check manifest.json --default-time-zone UTC --json

Exits with 0 if the manifest is valid, and otherwise with 1 after listing every problem.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// The manifest's JSON file
    #[arg(default_value = DEFAULT_MANIFEST)]
    manifest: PathBuf,
    #[command(flatten)]
    rules: RulesArgs,
    /// Print {"valid", "errors", "manifest"}, with every default filled in
    #[arg(long)]
    json: bool,
}

pub fn run(args: &CheckArgs) -> anyhow::Result<ExitCode> {
    let loaded = load(&args.manifest, &args.rules.rules());
    let now = Timestamp::real_now();
    match &loaded {
        Ok((_, manifest)) if args.json => terminal::print_json(
            &json!({ "valid": true, "errors": [], "manifest": to_json_with_next_runs(manifest, now)? }),
        )?,
        Ok((_, manifest)) => terminal::print(format_summary(manifest, now)?)?,
        Err(problems) if args.json => {
            terminal::print_json(&json!({ "valid": false, "errors": problems }))?;
        }
        Err(problems) => print_problems(&args.manifest, problems),
    }
    Ok(if loaded.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn parse_recurrence(schedule: &ScheduleSpec) -> Result<Recurrence, CronError> {
    Recurrence::new(&schedule.cron, &schedule.time_zone, schedule.dst_gap)
}

fn to_json_with_next_runs(manifest: &Manifest, now: Timestamp) -> Result<Value, CronError> {
    let mut document = json!(manifest);
    for (index, schedule) in manifest.schedules.iter().enumerate() {
        let recurrence = parse_recurrence(schedule)?;
        document["schedules"][index]["inWords"] = json!(recurrence.describe());
        document["schedules"][index]["nextRunAt"] = json!(recurrence.next_after(now));
    }
    Ok(document)
}

fn format_summary(manifest: &Manifest, now: Timestamp) -> Result<String, CronError> {
    let app = manifest.slug.as_deref().unwrap_or("The manifest");
    let version = manifest.version.as_ref().map(|version| format!(" {}", escape_text(version)));
    let mut lines = vec![format!(
        "{app}{} is valid: {}, {}",
        version.unwrap_or_default(),
        format_count(manifest.schedules.len(), "schedule"),
        format_count(manifest.queues.len(), "queue"),
    )];
    for schedule in &manifest.schedules {
        let recurrence = parse_recurrence(schedule)?;
        let next = recurrence.next_after(now).map(|time| recurrence.format_local(time));
        lines.extend([
            format!("\nschedule {}", schedule.name),
            format!("  {} ({}) in {}", recurrence.describe(), schedule.cron, schedule.time_zone),
            format!("  next: {}", next.as_deref().unwrap_or("never")),
            format!("  {}", format_policy(&schedule.policy)),
        ]);
    }
    for queue in &manifest.queues {
        lines.extend([format!("\nqueue {}", queue.name), format!("  {}", format_queue(queue))]);
    }
    Ok(lines.join("\n"))
}

fn format_policy(policy: &JobPolicy) -> String {
    let settings = [
        Some(format_count(policy.max_retries as usize, "retry")),
        Some(format!("timeout {} s", policy.timeout_seconds)),
        (policy.delivery == Delivery::AtMostOnce).then(|| "at most once".to_owned()),
        (!policy.services.is_empty()).then(|| format!("calls {}", policy.services.join(" and "))),
    ];
    join_settings(settings)
}

fn format_queue(QueueSpec { policy, flow, .. }: &QueueSpec) -> String {
    join_settings([
        Some(format_policy(policy)),
        flow.concurrency.map(|limit| format!("{limit} at a time")),
        flow.rate_limit.map(|rate| format!("{} every {} s", rate.count, rate.per_seconds)),
        (flow.priority != 0).then(|| format!("priority {}", flow.priority)),
        (!flow.circuit_breaker).then(|| "no circuit breaker".to_owned()),
    ])
}

fn join_settings(settings: impl IntoIterator<Item = Option<String>>) -> String {
    settings.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
