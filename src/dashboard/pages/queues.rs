//! Queues: their depth, and pausing them.

use super::{QueuePath, prelude::*};
use crate::{
    control::queues::{QueuePatch, QueueSummary},
    model::{QueueRef, Timestamp},
};

pub fn build_routes() -> Router {
    Router::new()
        .route("/queues", get(list_queues))
        .route("/queues/{app}/{env}/{portal}/{name}/paused", post(set_paused))
}

#[derive(Template)]
#[template(path = "queues.html")]
struct QueuesPage {
    queues: Page<QueueSummary>,
    counted_at: Option<Timestamp>,
    context: PageContext,
}

fn find_description(queue: &QueueRef) -> &str {
    let mut declared = queue.installation.environment.manifest.queues.iter();
    declared
        .find(|spec| spec.name == queue.rules().name)
        .map_or("", |spec| select_description(&spec.description))
}

async fn list_queues(context: PageContext) -> PageResult {
    let queues = context.control.queues.list_queue_summaries(
        &context.caller,
        &context.to_queue_query(),
        context.query.parse_enum("state")?,
    )?;
    render_page(QueuesPage {
        queues,
        counted_at: context.control.overview.get_backlog_time(),
        context,
    })
}

async fn set_paused(
    context: PageContext,
    Path(path): Path<QueuePath>,
    form: FormFields,
) -> PageResult {
    let paused = form.parse_bool("paused")?;
    context
        .control
        .queues
        .patch_queue(&context.caller, &path.to_scope(), &path.name, QueuePatch { paused })
        .await?;
    let notice = match paused {
        true => format!("Paused {}. It still accepts jobs.", path.name),
        false => format!("Resumed {}.", path.name),
    };
    redirect_with_notice(&context.back_url, &notice)
}
