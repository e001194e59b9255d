//! The wire protocol between the gateway and an app.
//!
//! No other module spells the reserved path or the gateway's header names.

pub mod context;
pub mod enqueue;
pub mod header_rule;
pub mod headers;
pub mod job_request;
pub mod job_response;
mod json_list;
pub mod path_rule;
pub mod problem_json;
pub mod signature;

/// The path segment that only the gateway may send to an app.
const RESERVED_SEGMENT: &str = "__one";
