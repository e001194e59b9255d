//! Schedules and the deploy life cycle.

mod admin_schedules;
mod alerts;
mod catch_up;
mod clock;
mod deploys;
mod firing;
mod installations;
mod overlap;
mod overrides;
mod racona;
mod removals;
mod support;
