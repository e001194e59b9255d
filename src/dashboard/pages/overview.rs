//! The first page: what needs attention, then the charts and the backlog.

use super::prelude::*;
use crate::{
    control::{
        jobs::{JobPreview, JobQuery},
        overview::BacklogSummary,
        queues::{QueueCondition, QueueQuery, QueueSummary},
        schedules::{ScheduleCondition, ScheduleSummary},
    },
    dashboard::chart::{Chart, build_charts},
    model::JobStatus,
};

const LIST_ROW_COUNT: usize = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    has_installations: bool,
    open_circuits: Page<QueueSummary>,
    failing: Page<ScheduleSummary>,
    charts: [Chart; 3],
    backlog: BacklogSummary,
    failures: Vec<JobPreview>,
    context: PageContext,
}

pub async fn show_overview(context: PageContext) -> PageResult {
    let PageContext { control, caller, query, .. } = &context;
    let (scope, period) = (query.to_scope(), query.parse_enum("period")?.unwrap_or_default());
    let first_rows = QueueQuery { limit: LIST_ROW_COUNT, ..context.to_queue_query() };
    let failed = JobQuery {
        status: Some(JobStatus::Failed),
        limit: Some(LIST_ROW_COUNT as u32),
        ..super::jobs::build_scope_query(query)
    };
    render_page(OverviewPage {
        has_installations: control.overview.has_installations(caller),
        open_circuits: control.queues.list_queue_summaries(
            caller,
            &first_rows,
            Some(QueueCondition::CircuitOpen),
        )?,
        failing: control
            .schedule_reader
            .list_schedule_summaries(caller, &first_rows, Some(ScheduleCondition::Failing))
            .await?,
        charts: build_charts(
            &control.overview.list_stats_buckets(caller, &scope, period).await?,
            period,
            &scope,
        ),
        backlog: control.overview.summarize_backlog(caller, &scope, LIST_ROW_COUNT)?,
        failures: control.job_reader.list_job_previews(caller, &failed, 0).await?.items,
        context,
    })
}
