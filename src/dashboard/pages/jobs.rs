//! Finding jobs, reading one, and cancelling or replaying them.

use axum::response::{IntoResponse, Redirect};

use super::prelude::*;
use crate::{
    control::jobs::{JobPreview, JobQuery, JobView},
    model::{JobId, JobKind, JobStatus, Scope},
};

/// A list shows this many characters of a body.
const BODY_PREVIEW_CHARS: usize = 200;

pub fn build_routes() -> Router {
    Router::new()
        .route("/jobs", get(list_jobs))
        .route("/jobs/replay", get(confirm_replay).post(replay_jobs))
        .route("/jobs/{id}", get(show_job))
        .route("/jobs/{id}/cancel", post(cancel_job))
        .route("/jobs/{id}/replay", post(replay_job))
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage {
    jobs: Page<JobPreview>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    job: JobView,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "replay.html")]
struct ReplayPage {
    count: i64,
    filter: JobQuery,
    action: String,
    context: PageContext,
}

pub fn build_scope_query(query: &FormFields) -> JobQuery {
    let Scope { app, env, portal } = query.to_scope();
    JobQuery { app, env, portal, ..JobQuery::default() }
}

fn parse_filter(query: &FormFields) -> Result<JobQuery, PageError> {
    Ok(JobQuery {
        kind: query.parse_enum("kind")?,
        name: query.get_optional("name"),
        status: query.parse_enum("status")?,
        ended_after: query.parse_time("endedAfter")?,
        ended_before: query.parse_time("endedBefore")?,
        ..build_scope_query(query)
    })
}

fn parse_job_id(text: &str) -> Result<JobId, ControlError> {
    text.parse().map(JobId).map_err(|_| ControlError::NotFound("job"))
}

pub fn build_job_url(id: JobId) -> String {
    links::build_url(&format!("/jobs/{id}"), &[])
}

async fn list_jobs(context: PageContext) -> PageResult {
    if let Ok(id) = parse_job_id(context.query.get("name")) {
        return Ok(Redirect::to(&build_job_url(id)).into_response());
    }
    let query = JobQuery {
        limit: Some(PAGE_SIZE),
        cursor: context.query.get_optional("cursor"),
        ..parse_filter(&context.query)?
    };
    // One more than is shown, so that truncation adds its ellipsis.
    let max_body_chars = BODY_PREVIEW_CHARS as u16 + 1;
    let jobs = context
        .control
        .job_reader
        .list_job_previews(&context.caller, &query, max_body_chars)
        .await?;
    render_page(JobsPage { jobs, context })
}

async fn show_job(context: PageContext, Path(id): Path<String>) -> PageResult {
    render_page(JobPage {
        job: context.control.job_reader.get_job(&context.caller, parse_job_id(&id)?).await?,
        context,
    })
}

impl JobPage {
    /// The other jobs of its queue or schedule.
    fn build_queue_jobs_url(&self) -> String {
        let JobView { app, env, portal, kind, name, .. } = &self.job;
        let scope = Scope::environment(app, env).in_portal(portal);
        links::build_scoped_url("/jobs", &scope, &[("kind", kind.as_str()), ("name", name)])
    }
}

async fn cancel_job(context: PageContext, Path(id): Path<String>) -> PageResult {
    let id = parse_job_id(&id)?;
    if !context.control.job_writer.cancel_job(&context.caller, id).await? {
        return Err(ControlError::Conflict(
            "the job is no longer pending, so it cannot be cancelled".into(),
        )
        .into());
    }
    redirect_with_notice(&build_job_url(id), "Cancelled. The job will not be sent.")
}

async fn replay_job(context: PageContext, Path(id): Path<String>) -> PageResult {
    let id = parse_job_id(&id)?;
    context.control.job_writer.replay_job(&context.caller, id).await?;
    redirect_with_notice(&build_job_url(id), "Replayed, with fresh retries.")
}

async fn confirm_replay(context: PageContext) -> PageResult {
    let mut filter = JobQuery { dry_run: Some(true), ..parse_filter(&context.query)? };
    // Jobs that fail after the count are excluded. The time is truncated as it will be in the link.
    let until =
        filter.ended_before.map_or(context.now, |before| before.min(context.now)).to_string();
    filter.ended_before = until.parse().ok();
    let count = context.control.job_writer.replay_jobs(&context.caller, &filter).await?.count;
    render_page(ReplayPage {
        count,
        filter,
        action: context.build_url_with("endedBefore", &until),
        context,
    })
}

async fn replay_jobs(context: PageContext) -> PageResult {
    let count = context
        .control
        .job_writer
        .replay_jobs(&context.caller, &parse_filter(&context.query)?)
        .await?
        .count;
    let cleared_filters = [("status", ""), ("endedAfter", ""), ("endedBefore", "")];
    redirect_with_notice(
        &context.query.build_url("/jobs", &cleared_filters),
        &format!("Replayed {}.", format_count(count, "job")),
    )
}
