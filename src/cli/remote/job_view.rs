//! Formats one job, and waits for it to end.

use std::{thread, time::Duration};

use parking_lot::Mutex;

use crate::{
    cli::client::{
        CliResult, Client, Exit, Parsed, Route,
        output::{self, FormatField},
        progress,
    },
    control::jobs::JobView,
    model::{Attempt, JobId, JobStatus, Scope},
};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub fn build_job_route(id: JobId) -> Route {
    Route::new(["jobs", &id.to_string()])
}

pub fn print_job(client: &Client, job: &Parsed<JobView>) -> CliResult {
    let mut lines = vec![output::format_details(&[
        ("id", &job.id),
        ("kind", &job.kind),
        ("name", &job.name),
        ("app", &job.app),
        ("env", &job.env),
        ("portal", &job.portal),
        ("status", &job.status),
        ("trigger", &job.trigger),
        ("scheduledBy", &job.scheduled_by),
        ("orderKey", &job.order_key),
        ("createdAt", &job.created_at),
        ("runAt", &job.run_at),
        ("completedAt", &job.completed_at),
        // As JSON, so that the string "1" differs from the number.
        ("body", &job.body.to_json_text()),
        ("summary", &job.summary),
        ("result", &job.result.to_json_text()),
        ("errorMessage", &job.error_message),
    ])];
    for attempt in job.history.iter().flatten() {
        lines.push(format!(
            "\nattempt {}  {}  {} in {} ms  {}{}",
            attempt.attempt,
            output::format_time(attempt.started_at),
            attempt.http_status.map_or_else(|| "no response".into(), |status| status.to_string()),
            attempt.duration_ms,
            attempt.outcome.to_text(),
            prefix_colon(attempt.error_message.to_text()),
        ));
        lines.extend(format_logs(attempt));
    }
    client.print_result(job, lines.join("\n"))
}

pub fn format_logs(attempt: &Attempt) -> impl Iterator<Item = String> {
    attempt
        .logs
        .iter()
        .map(|line| format!("    {:<5} {}", line.level.to_text(), line.message.to_text()))
}

/// The error message, or else the handler's summary.
pub fn format_note(job: &JobView) -> String {
    let error = job.error_message.to_text();
    if error.is_empty() || job.status == JobStatus::Done { job.summary.to_text() } else { error }
}

pub fn format_installation(job: &JobView) -> String {
    output::format_scope(&Scope::environment(&job.app, &job.env).in_portal(&job.portal))
}

pub fn prefix_colon(text: String) -> String {
    if text.is_empty() { text } else { format!(": {text}") }
}

/// Prints a new job's `id` or, with `wait`, the job once it has ended.
pub fn print_started<T>(client: &Client, response: &Parsed<T>, id: JobId, wait: bool) -> CliResult {
    if wait { print_when_ended(client, id) } else { client.print_result(response, id.to_string()) }
}

pub fn print_when_ended(client: &Client, id: JobId) -> CliResult {
    let state = Mutex::new(String::new());
    let job =
        progress::with_spinner(|| state.lock().clone(), || poll_until_ended(client, id, &state))
            .map_err(|error| {
                error.with_hint(format!("continue with `onegate jobs show {id} --wait`"))
            })?;
    print_job(client, &job)?;
    match job.status {
        JobStatus::Done => Ok(()),
        status => {
            Err(Exit::JobFailed.with_message(format!("the job ended as {}", status.to_text())))
        }
    }
}

fn poll_until_ended(
    client: &Client,
    id: JobId,
    state: &Mutex<String>,
) -> CliResult<Parsed<JobView>> {
    let mut interval = MIN_POLL_INTERVAL;
    loop {
        let job = client.get::<JobView>(&build_job_route(id))?;
        *state.lock() = match job.status {
            JobStatus::Running => format!("Attempt {} is running", job.attempts),
            JobStatus::Pending => format!(
                "Due at {}{}",
                output::format_time(job.run_at),
                prefix_colon(format_note(&job))
            ),
            _ => return Ok(job),
        };
        thread::sleep(interval);
        interval = MAX_POLL_INTERVAL.min(interval * 3 / 2);
    }
}
