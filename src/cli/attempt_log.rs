//! Prints each attempt on the terminal, for `dev` and `demo`.

use super::terminal::{self, escape_text};
use crate::{
    model::AttemptEnded,
    model::{AttemptOutcome, JobStatus},
};

pub fn print_attempt(ended: &AttemptEnded) {
    let AttemptEnded { job, queue, attempt, .. } = ended;
    let response =
        attempt.http_status.map_or_else(|| "no response".into(), |status| status.to_string());
    let result = match (ended.status, attempt.outcome) {
        (JobStatus::Done, _) => "done".into(),
        (JobStatus::Pending, AttemptOutcome::Interrupted) => "interrupted, will run again".into(),
        (JobStatus::Pending, _) => format!("retry at {}", ended.run_at.0.format("%H:%M:%S")),
        (_, AttemptOutcome::Rejected) => "failed permanently, not retried".into(),
        _ => "failed, no retries left".into(),
    };
    let message = attempt
        .error_message
        .as_deref()
        .or(ended.summary)
        .map(|text| format!(": {}", escape_text(text)))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "{}  {} {} [{}]  {job}  attempt {}  {response} in {} ms  {result}{message}",
        attempt.started_at.0.format("%Y-%m-%d %H:%M:%SZ"),
        queue.rules().kind.as_str(),
        queue.rules().name,
        queue.installation.portal.key,
        attempt.attempt,
        attempt.duration_ms,
    )];
    lines.extend(
        attempt.logs.iter().map(|line| {
            format!("    {:<5} {}", escape_text(&line.level), escape_text(&line.message))
        }),
    );
    lines.extend(suggest_fix(ended).map(|hint| format!("    hint: {hint}")));
    // A closed terminal must not stop delivery.
    _ = terminal::print(lines.join("\n"));
}

fn suggest_fix(ended: &AttemptEnded) -> Option<String> {
    let url = &ended.queue.installation.environment.url;
    match ended.attempt.http_status {
        _ if !ended.deployment_fault => None,
        None => Some(format!("the app is not running at {url}; start it, or pass another --url")),
        Some(401 | 403) => Some(
            "the app rejected the signature; start it with the ONEGATE_SIGNING_SECRET from dev.env"
                .into(),
        ),
        Some(404 | 405) => Some(format!("the app at {url} has no route for job requests")),
        Some(_) => None,
    }
}
