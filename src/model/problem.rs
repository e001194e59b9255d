//! A validation error and its path in the input.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::format_one_line;

const MAX_PATH_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 700;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    /// Such as `jobs.queues[1].name`. Empty for the input as a whole.
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl Into<String>, message: impl ToString) -> Self {
        Self {
            path: format_one_line(&path.into(), MAX_PATH_CHARS),
            message: format_one_line(&message.to_string(), MAX_MESSAGE_CHARS),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}
