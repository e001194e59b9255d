//! Schedules: listing them, enabling them, changing their times and running one now.

use super::{QueuePath, prelude::*};
use crate::{
    control::schedules::{RunInput, SchedulePatch, ScheduleSource, ScheduleSummary},
    cron::{CronError, Recurrence},
    model::Timestamp,
};

const PREVIEW_TIME_COUNT: usize = 5;

pub fn build_routes() -> Router {
    Router::new()
        .route("/schedules", get(list_schedules))
        .route("/schedules/{app}/{env}/{portal}/{name}", get(show_schedule).post(update_timing))
        .route("/schedules/{app}/{env}/{portal}/{name}/enabled", post(set_enabled))
        .route("/schedules/{app}/{env}/{portal}/{name}/run", post(run_schedule))
}

#[derive(Template)]
#[template(path = "schedules.html")]
struct SchedulesPage {
    schedules: Page<ScheduleSummary>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "schedule.html")]
struct SchedulePage {
    schedule: ScheduleSummary,
    /// The form's value, which may not be saved yet.
    cron: String,
    time_zone: String,
    preview: Result<Preview, CronError>,
    context: PageContext,
}

struct Preview {
    in_words: String,
    /// Each also on the zone's wall clock.
    times: Vec<(Timestamp, String)>,
}

impl Preview {
    fn new(recurrence: &Recurrence, now: Timestamp) -> Self {
        let times =
            std::iter::successors(recurrence.next_after(now), |time| recurrence.next_after(*time));
        let times =
            times.take(PREVIEW_TIME_COUNT).map(|time| (time, recurrence.format_local(time)));
        Self { in_words: recurrence.describe(), times: times.collect() }
    }
}

async fn list_schedules(context: PageContext) -> PageResult {
    let state = context.query.parse_enum("state")?;
    let schedules = context
        .control
        .schedule_reader
        .list_schedule_summaries(&context.caller, &context.to_queue_query(), state)
        .await?;
    render_page(SchedulesPage { schedules, context })
}

async fn show_schedule(context: PageContext, Path(path): Path<QueuePath>) -> PageResult {
    let fields = context.query.clone();
    render_page(load_schedule_page(context, &path, &fields).await?)
}

async fn load_schedule_page(
    context: PageContext,
    path: &QueuePath,
    fields: &FormFields,
) -> Result<SchedulePage, PageError> {
    let schedule = context
        .control
        .schedule_reader
        .get_schedule_summary(&context.caller, &path.to_scope(), &path.name)
        .await?;
    let cron = fields.get_optional("cron").unwrap_or_else(|| schedule.view.cron.clone());
    let time_zone =
        fields.get_optional("timeZone").unwrap_or_else(|| schedule.view.time_zone.clone());
    let recurrence = Recurrence::new(&cron, &time_zone, schedule.view.dst_gap);
    let preview = recurrence.map(|recurrence| Preview::new(&recurrence, context.now));
    Ok(SchedulePage { schedule, cron, time_zone, preview, context })
}

async fn update_timing(
    context: PageContext,
    Path(path): Path<QueuePath>,
    form: FormFields,
) -> PageResult {
    let page = load_schedule_page(context, &path, &form).await?;
    let SchedulePage { schedule: ScheduleSummary { view, queue, .. }, context, .. } = &page;
    // A field that is unchanged keeps following the manifest.
    let diff_field = |new: &String, old: &String| match form.get("reset") {
        "" => (new != old).then(|| Some(new.clone())),
        _ => Some(None),
    };
    let patch = SchedulePatch {
        enabled: None,
        cron: diff_field(&page.cron, &view.cron),
        time_zone: diff_field(&page.time_zone, &view.time_zone),
    };
    match context
        .control
        .schedule_writer
        .patch_schedule(&context.caller, &path.to_scope(), &path.name, patch)
        .await
    {
        Ok(saved) => redirect_with_notice(
            &links::build_queue_url(queue),
            &format!("Saved: {}, in {}.", saved.in_words, saved.time_zone),
        ),
        // The preview shows the error, and the form keeps what was typed.
        Err(ControlError::Invalid(_)) if page.preview.is_err() => {
            let mut response = render_page(page)?;
            *response.status_mut() = http::StatusCode::UNPROCESSABLE_ENTITY;
            Ok(response)
        }
        Err(error) => Err(error.into()),
    }
}

async fn set_enabled(
    context: PageContext,
    Path(path): Path<QueuePath>,
    form: FormFields,
) -> PageResult {
    let enabled = form.parse_bool("enabled")?;
    let patch = SchedulePatch { enabled: Some(Some(enabled)), cron: None, time_zone: None };
    context
        .control
        .schedule_writer
        .patch_schedule(&context.caller, &path.to_scope(), &path.name, patch)
        .await?;
    redirect_with_notice(
        &context.back_url,
        &format!("{} {}.", if enabled { "Enabled" } else { "Disabled" }, path.name),
    )
}

async fn run_schedule(context: PageContext, Path(path): Path<QueuePath>) -> PageResult {
    let id = context
        .control
        .schedule_writer
        .run_schedule(&context.caller, &path.to_scope(), &path.name, RunInput { body: None })
        .await?;
    redirect_with_notice(
        &super::jobs::build_job_url(id),
        &format!("Started {}. Its next time has not moved.", path.name),
    )
}
