//! `onegate schedules`.

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::value::RawValue;

use super::job_view;
use crate::{
    api::Job,
    cli::{
        client::{
            CliResult, Client, Exit, InstallationArgs, Parsed, input,
            output::{self, FormatField},
        },
        terminal::escape_text,
    },
    control::schedules::{RunInput, SchedulePatch, ScheduleView},
    model::{CatchUp, Delivery, DstGap},
};

const EXAMPLES: &str = r#"Examples:
  onegate schedules
  onegate schedules run weekly-digest --wait
  onegate schedules override weekly-digest --time-zone Europe/Berlin --portal acme
  onegate schedules add nightly --cron '0 3 * * *' --time-zone UTC --queue export --body '{"all": true}'"#;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct SchedulesArgs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    installation: InstallationArgs,
}

#[derive(Subcommand)]
enum Action {
    /// An installation's schedules, with their next and last runs (the default)
    List,
    /// One schedule with all its settings
    Show {
        /// The schedule's name
        name: String,
    },
    /// Run a schedule now; its next time does not move
    Run {
        /// The schedule's name
        name: String,
        /// This run's body: JSON, @FILE, or - for standard input
        #[arg(long, value_name = "JSON")]
        body: Option<String>,
        /// Wait until the run has ended, and show it
        #[arg(long)]
        wait: bool,
    },
    /// Stop a schedule in this installation, across deploys
    Disable {
        /// The schedule's name
        name: String,
    },
    /// Start a disabled schedule again; missed times do not run
    Enable {
        /// The schedule's name
        name: String,
    },
    /// Replace a schedule's cron or zone in this installation, across deploys
    Override {
        /// The schedule's name
        name: String,
        /// Five fields, in one pair of quotes
        #[arg(long, value_name = "EXPR", required_unless_present = "time_zone")]
        cron: Option<String>,
        /// An IANA name
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
    },
    /// Revert to the manifest's cron and zone
    Reset {
        /// The schedule's name
        name: String,
    },
    /// Add a schedule that deploys do not change, or replace such a schedule
    Add(OwnSchedule),
    /// Delete a schedule that was added
    Delete {
        /// The schedule's name
        name: String,
    },
}

// It serializes to a manifest's schedule, in which `null` is the same as an absent field.
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnSchedule {
    /// The schedule's name
    name: String,
    /// Five fields, in one pair of quotes
    #[arg(long, value_name = "EXPR")]
    cron: String,
    /// An IANA name [default: the gateway's]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// The queue whose handler gets the requests
    #[arg(long)]
    queue: Option<String>,
    /// JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON")]
    #[serde(skip)]
    body: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// What happens to times that an outage missed [default: skip]
    #[arg(long, value_name = "POLICY")]
    catch_up: Option<CatchUp>,
    /// What happens to a fixed time that falls in a daylight saving gap [default: skip]
    #[arg(long, value_name = "POLICY")]
    dst_gap: Option<DstGap>,
    /// 0 to 10 [default: 3]
    #[arg(long, value_name = "N")]
    max_retries: Option<u32>,
    /// The delay before the first retry [default: 30]
    #[arg(long, value_name = "N")]
    retry_delay_seconds: Option<u32>,
    /// The timeout of one attempt [default: 600]
    #[arg(long, value_name = "N")]
    timeout_seconds: Option<u32>,
    /// Whether an attempt that may have reached the app is repeated [default: at-least-once]
    #[arg(long)]
    delivery: Option<Delivery>,
    /// The services that it may call [default: its queue's, else the manifest's]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    services: Option<Vec<String>>,
}

#[derive(Serialize)]
struct OwnScheduleWithBody<'a> {
    #[serde(flatten)]
    schedule: &'a OwnSchedule,
    body: Option<Box<RawValue>>,
}

pub fn run(args: SchedulesArgs, client: &Client) -> CliResult {
    let installation = args.installation.find(client)?;
    let schedules = installation.route.join(["schedules"]);
    let print_saved = |schedule: Parsed<ScheduleView>| {
        let ScheduleView { name, in_words, time_zone, .. } = &*schedule;
        let next = format_next_run(&schedule);
        let text = format!("{name} in {installation}: {in_words} in {time_zone}; next: {next}");
        client.print_result(&schedule, escape_text(&text))
    };
    let send_patch = |name: &str, patch: SchedulePatch| {
        print_saved(client.patch(&schedules.join([name]), &patch)?)
    };
    let set_enabled = |name: &str, enabled| {
        send_patch(name, SchedulePatch { enabled: Some(Some(enabled)), ..Default::default() })
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let header = ["NAME", "CRON", "ZONE", "SOURCE", "NEXT", "LAST", "RESULT"];
            client.print_table(&client.list(&schedules)?, header, format_row)
        }
        Action::Show { name } => {
            let schedule = client.get::<ScheduleView>(&schedules.join([&name]))?;
            client.print_result(&schedule, format_details(&schedule))
        }
        Action::Run { name, body, wait } => {
            let body = body.as_deref().map(input::read_json).transpose()?;
            let job =
                client.post::<Job>(&schedules.join([&name, "run"]), &RunInput { body }).map_err(
                    |error| error.with_hint_if(Exit::NotFound, "`onegate schedules` lists them"),
                )?;
            job_view::print_started(client, &job, job.id, wait)
        }
        Action::Disable { name } => set_enabled(&name, false),
        Action::Enable { name } => set_enabled(&name, true),
        Action::Override { name, cron, time_zone } => send_patch(
            &name,
            SchedulePatch { enabled: None, cron: cron.map(Some), time_zone: time_zone.map(Some) },
        ),
        Action::Reset { name } => send_patch(
            &name,
            SchedulePatch { enabled: None, cron: Some(None), time_zone: Some(None) },
        ),
        Action::Add(schedule) => {
            let body = schedule.body.as_deref().map(input::read_json).transpose()?;
            let input = OwnScheduleWithBody { schedule: &schedule, body };
            print_saved(client.put(&schedules.join([&schedule.name]), &input)?)
        }
        Action::Delete { name } => {
            let response = client.delete(&schedules.join([&name]))?;
            client.print_result(&response, format!("Deleted {name} from {installation}"))
        }
    }
}

fn format_next_run(schedule: &ScheduleView) -> String {
    if schedule.enabled { output::format_time(schedule.next_run_at) } else { "disabled".into() }
}

fn format_row(schedule: &ScheduleView) -> [String; 7] {
    let last_status = schedule.last_status.to_text();
    [
        schedule.name.clone(),
        schedule.cron.clone(),
        schedule.time_zone.clone(),
        if schedule.overridden { "overridden".into() } else { schedule.source.to_text() },
        format_next_run(schedule),
        output::format_time(schedule.last_run_at),
        match schedule.consecutive_failures {
            failure_count @ 2.. => format!("{last_status}, {failure_count} in a row"),
            _ => last_status,
        },
    ]
}

fn format_details(schedule: &ScheduleView) -> String {
    output::format_details(&[
        ("name", &schedule.name),
        ("description", &schedule.description),
        ("source", &schedule.source),
        ("cron", &schedule.cron),
        ("inWords", &schedule.in_words),
        ("timeZone", &schedule.time_zone),
        ("overridden", &schedule.overridden),
        ("enabled", &schedule.enabled),
        ("nextRunAt", &schedule.next_run_at),
        ("runningJob", &schedule.running_job),
        ("heldUntil", &schedule.held_until),
        ("lastRunAt", &schedule.last_run_at),
        ("lastStatus", &schedule.last_status),
        ("consecutiveFailures", &schedule.consecutive_failures),
        ("queue", &schedule.queue),
        ("body", &schedule.body.to_json_text()),
        ("catchUp", &schedule.catch_up),
        ("dstGap", &schedule.dst_gap),
        ("maxRetries", &schedule.policy.max_retries),
        ("retryDelaySeconds", &schedule.policy.retry_delay_seconds),
        ("timeoutSeconds", &schedule.policy.timeout_seconds),
        ("delivery", &schedule.policy.delivery),
        ("services", &schedule.policy.services),
    ])
}
