//! `onegate jobs tail`.

use std::{
    collections::HashSet,
    io::{self, Write},
    thread,
    time::Duration,
};

use clap::Args;

use super::{job_view, jobs::Filter};
use crate::{
    cli::{
        client::{
            CliResult, Client, Exit, MAX_PAGE_SIZE, Parsed, Route,
            output::{self, FormatField},
        },
        terminal,
    },
    control::jobs::{JobQuery, JobView},
    model::{JobId, Timestamp},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Outcomes commit shortly after their `completedAt`, so each poll reaches this far back.
const OVERLAP: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct TailArgs {
    #[command(flatten)]
    filter: Filter,
    /// Begin with this many jobs that have already ended
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=MAX_PAGE_SIZE as i64))]
    last: u16,
    /// Print the last attempt's logs under each job
    #[arg(long)]
    logs: bool,
}

struct JobPoller {
    query: JobQuery,
    /// The previous poll's jobs, with their end times, since a replayed job ends again.
    seen: HashSet<(JobId, Option<Timestamp>)>,
}

impl JobPoller {
    /// Returns the jobs that are new since the previous poll, oldest first, and whether some were omitted.
    fn poll_jobs(&mut self, client: &Client) -> CliResult<(Vec<Parsed<JobView>>, bool)> {
        let route = Route::new(["jobs"]).with_query(&self.query)?;
        let page = client.list_pages::<JobView>(&route, MAX_PAGE_SIZE)?;
        let newest = page.items.first().and_then(|job| job.completed_at);
        self.query.ended_after = self.query.ended_after.max(newest.map(|time| time - OVERLAP));
        let to_key = |job: &Parsed<JobView>| (job.id, job.completed_at);
        let seen = std::mem::replace(&mut self.seen, page.items.iter().map(to_key).collect());
        let new: Vec<_> =
            page.items.into_iter().rev().filter(|job| !seen.contains(&to_key(job))).collect();
        let overflowed = page.next_cursor.is_some() && new.len() == self.seen.len();
        Ok((new, overflowed))
    }
}

pub fn run(args: TailArgs, client: &Client) -> CliResult {
    if args.filter.status.is_some_and(|status| !status.has_ended()) {
        return Err(
            Exit::Usage.with_message("tail shows jobs as they end; `jobs list` has the others")
        );
    }
    let query = JobQuery { ended_after: Some(Timestamp::EPOCH), ..args.filter.into_query() };
    let mut poller = JobPoller { query, seen: HashSet::new() };
    let (mut jobs, _) = poller.poll_jobs(client)?;
    jobs.drain(..jobs.len().saturating_sub(args.last.into()));
    let mut is_unavailable = false;
    loop {
        for job in jobs.drain(..) {
            match writeln!(io::stdout(), "{}", format_job(client, job, args.logs)) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
        }
        thread::sleep(POLL_INTERVAL);
        match poller.poll_jobs(client) {
            Ok((new, overflowed)) => {
                (jobs, is_unavailable) = (new, false);
                if overflowed {
                    terminal::print_note(
                        "Jobs end faster than they can be listed; some are omitted.",
                    );
                }
            }
            Err(error) if error.exit == Exit::Unavailable => {
                if !std::mem::replace(&mut is_unavailable, true) {
                    terminal::print_note("The gateway is not responding; waiting for it.");
                }
            }
            Err(error) => return Err(error),
        }
    }
}

fn format_job(client: &Client, listed: Parsed<JobView>, with_logs: bool) -> String {
    // A listing has no history. If the job has been deleted or replayed since, its logs are omitted.
    let fetch = || client.get::<JobView>(&job_view::build_job_route(listed.id)).ok();
    let with_history =
        with_logs.then(fetch).flatten().filter(|job| job.completed_at == listed.completed_at);
    let job = with_history.unwrap_or(listed);
    if client.json {
        return job.format_json();
    }
    let mut lines = vec![format!(
        "{}  {} {} [{}]  {}  {}{}",
        output::format_time(job.completed_at),
        job.kind.as_str(),
        job.name.to_text(),
        job_view::format_installation(&job),
        job.id,
        job.status.to_text(),
        job_view::prefix_colon(job_view::format_note(&job)),
    )];
    lines.extend(job.history.iter().flatten().last().into_iter().flat_map(job_view::format_logs));
    lines.join("\n")
}
