//! The domain types that every other module shares.

mod app_url;
mod attempt_event;
mod backlog;
mod ids;
mod job;
mod problem;
mod spec;
mod tenant;
mod tenant_queue;
mod text;
mod time;
mod token;

pub use app_url::*;
pub use attempt_event::*;
pub use backlog::*;
pub use ids::*;
pub use job::*;
pub use problem::*;
pub use spec::*;
pub use tenant::*;
pub use tenant_queue::*;
pub use text::*;
pub use time::*;
pub use token::*;
