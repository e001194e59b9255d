//! `onegate jobs`.

use clap::{Args, Subcommand};
use uuid::Uuid;

use super::{
    job_view::{self, build_job_route},
    tail,
};
use crate::{
    api::{Cancelled, Job},
    cli::client::{
        CliResult, Client, Exit, Route, ScopeArgs, input,
        output::{self, FormatField},
        progress,
    },
    control::jobs::{JobQuery, JobView, Replayed},
    model::{JobId, JobKind, JobStatus, Timestamp, format_count},
};

const EXAMPLES: &str = "Examples:
  onegate jobs list --status failed --name build-report
  onegate jobs show 019b8a3e-5c1d-7e2f-9a4b-6c8d0e1f2a3b
  onegate jobs tail --logs
  onegate jobs replay --all --name build-report --ended-after 2027-01-04T09:00:00Z --dry-run";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct JobsArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Pending and running jobs, soonest first; then ended ones, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        period: Period,
        /// The maximum number to list
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = input::parse_limit)]
        limit: usize,
    },
    /// One job, with its attempts and their logs
    Show {
        /// The job's id
        id: Uuid,
        /// Wait until it has ended
        #[arg(long)]
        wait: bool,
    },
    /// Print jobs as they end, until Ctrl-C
    Tail(tail::TailArgs),
    /// Make sure that a pending job is never sent
    Cancel {
        /// The job's id
        id: Uuid,
    },
    /// Run failed or cancelled jobs again, with the same ids and fresh retries
    Replay(ReplayArgs),
    /// Delete an ended job from the history
    Delete {
        /// The job's id
        id: Uuid,
    },
}

#[derive(Args)]
pub struct Filter {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Only this queue or schedule
    #[arg(long)]
    name: Option<String>,
    /// Only queues' or only schedules' jobs
    #[arg(long)]
    kind: Option<JobKind>,
    /// Only jobs with this status
    #[arg(long)]
    pub status: Option<JobStatus>,
}

#[derive(Args)]
struct Period {
    /// Only jobs that ended after this: RFC 3339 with an offset, or epoch milliseconds
    #[arg(long, value_name = "TIME")]
    ended_after: Option<Timestamp>,
    /// Only jobs that ended before this
    #[arg(long, value_name = "TIME")]
    ended_before: Option<Timestamp>,
}

#[derive(Args)]
struct ReplayArgs {
    /// The job's id
    #[arg(required_unless_present = "all")]
    #[arg(conflicts_with_all = ["all", "dry_run", "app", "env", "portal", "name", "kind", "status", "Period"])]
    id: Option<Uuid>,
    /// Wait until that job has ended, and show it
    #[arg(long, conflicts_with = "all")]
    wait: bool,
    /// Every failed job that matches the filters; with --status cancelled, every cancelled one
    #[arg(long)]
    all: bool,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    period: Period,
}

impl Filter {
    pub fn into_query(self) -> JobQuery {
        let Self { scope: ScopeArgs { app, env, portal }, name, kind, status } = self;
        JobQuery { app, env, portal, kind, name, status, ..JobQuery::default() }
    }
}

fn build_query(filter: Filter, Period { ended_after, ended_before }: Period) -> JobQuery {
    JobQuery { ended_after, ended_before, ..filter.into_query() }
}

pub fn run(args: JobsArgs, client: &Client) -> CliResult {
    match args.action {
        Action::List { filter, period, limit } => {
            let route = Route::new(["jobs"]).with_query(&build_query(filter, period))?;
            let header = ["ID", "NAME", "IN", "STATUS", "ATTEMPTS", "DUE OR ENDED", "NOTE"];
            client.print_table(&client.list_pages(&route, limit)?, header, format_row)
        }
        Action::Show { id, wait: true } => job_view::print_when_ended(client, JobId(id)),
        Action::Show { id, wait: false } => {
            job_view::print_job(client, &client.get(&build_job_route(JobId(id)))?)
        }
        Action::Tail(args) => tail::run(args, client),
        Action::Cancel { id } => cancel_job(client, JobId(id)),
        Action::Replay(args) => replay_jobs(client, args),
        Action::Delete { id } => client
            .print_result(&client.delete(&build_job_route(JobId(id)))?, format!("Deleted {id}")),
    }
}

fn format_row(job: &JobView) -> [String; 7] {
    [
        job.id.to_string(),
        job.name.clone(),
        job_view::format_installation(job),
        job.status.to_text(),
        job.attempts.to_string(),
        output::format_time(if job.status.has_ended() {
            job.completed_at
        } else {
            Some(job.run_at)
        }),
        output::truncate_cell(&job_view::format_note(job)),
    ]
}

fn cancel_job(client: &Client, id: JobId) -> CliResult {
    let route = build_job_route(id);
    let response = client.post_empty::<Cancelled>(&route.join(["cancel"]))?;
    if response.cancelled || client.json {
        client.print_result(&response, format!("Cancelled {id}"))?;
    }
    if response.cancelled {
        return Ok(());
    }
    let status = client.get::<JobView>(&route)?.status.to_text();
    Err(Exit::Conflict
        .with_message(format!("only a pending job can be cancelled; this one is {status}")))
}

fn replay_jobs(client: &Client, args: ReplayArgs) -> CliResult {
    if let Some(id) = args.id {
        let job = client.post_empty::<Job>(&build_job_route(JobId(id)).join(["replay"]))?;
        return job_view::print_started(client, &job, job.id, args.wait);
    }
    let query = JobQuery { dry_run: Some(args.dry_run), ..build_query(args.filter, args.period) };
    let route = Route::new(["jobs", "replay"]).with_query(&query)?;
    let replayed =
        progress::with_spinner(|| "Replaying".into(), || client.post_empty::<Replayed>(&route))?;
    let verb = if replayed.dry_run { "Would replay" } else { "Replayed" };
    client.print_result(&replayed, format!("{verb} {}", format_count(replayed.count, "job")))
}
