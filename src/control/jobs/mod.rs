//! Reading, listing, cancelling, replaying and deleting jobs.

mod cursor;
pub(super) mod queries;
mod queue_filter;
mod reader;
mod views;
mod writer;

pub use reader::JobReader;
pub use views::{JobPreview, JobQuery, JobView, Replayed};
pub use writer::JobWriter;
pub(super) use writer::commit_job_change;
