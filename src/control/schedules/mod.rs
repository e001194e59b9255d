//! Schedules: reading them, overriding them, admins' own, manual runs, and planning next times.

mod planner;
mod queries;
mod reader;
mod views;
mod writer;

pub(super) use planner::plan_schedules;
pub use queries::RunRow;
pub use reader::{ScheduleCondition, ScheduleReader, ScheduleSummary};
pub use views::*;
pub use writer::ScheduleWriter;

use crate::model::{Manifest, ScheduleSpec};

fn find_spec<'a>(manifest: &'a Manifest, name: &str) -> Option<&'a ScheduleSpec> {
    manifest.schedules.iter().find(|spec| spec.name == name)
}
