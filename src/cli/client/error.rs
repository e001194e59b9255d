//! A command's error and its exit code.

use std::{error::Error, io, iter, process::ExitCode};

use http::{Method, StatusCode};
use url::Url;

use crate::{cli::terminal, protocol::problem_json::ProblemJson};

pub type CliResult<T = ()> = Result<T, CliError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    /// A later retry may succeed.
    Unavailable = 3,
    Denied = 4,
    NotFound = 5,
    Conflict = 6,
    /// The command succeeded, but the awaited job did not.
    JobFailed = 7,
}

#[derive(Debug)]
pub struct CliError {
    pub exit: Exit,
    causes: Vec<String>,
    hint: Option<String>,
    /// The gateway's `problem+json` response, if it sent one.
    problem: Option<Box<ProblemJson>>,
}

impl Exit {
    pub fn with_message(self, cause: impl ToString) -> CliError {
        CliError { exit: self, causes: vec![cause.to_string()], hint: None, problem: None }
    }

    /// Reports only the root cause of `error`; the wrapping errors add no information.
    pub fn with_cause(self, context: &str, error: impl Error) -> CliError {
        let root = iter::successors(error.source(), |&error| error.source()).last();
        self.with_message(format!("{context}: {}", root.unwrap_or(&error)))
    }

    fn from_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 | 403 => Self::Denied,
            404 => Self::NotFound,
            409 => Self::Conflict,
            429 | 502..=504 => Self::Unavailable,
            _ => Self::Failed,
        }
    }
}

impl CliError {
    pub(super) fn from_transport(url: &Url, method: &Method, error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Exit::Usage.with_cause("cannot build the request", error);
        }
        let hint = if error.is_connect() || method == Method::GET {
            "start a gateway with `onegate dev`, or set ONEGATE_URL"
        } else {
            "the change may have been applied; check before you retry"
        };
        Exit::Unavailable.with_cause(&format!("no response from {url}"), error).with_hint(hint)
    }

    pub(super) fn from_response(url: &Url, status: StatusCode, body: &str) -> Self {
        let Ok(problem) = serde_json::from_str::<ProblemJson>(body) else {
            let exit = Some(Exit::from_status(status)).filter(|exit| *exit == Exit::Unavailable);
            return exit
                .unwrap_or(Exit::Failed)
                .with_message(format!(
                    "{url} responded with {status}, which is not a response of onegate's API"
                ))
                .with_hint(
                    "ONEGATE_URL is the address after \"API\" in the gateway's first lines",
                );
        };
        let causes: Vec<_> = match problem.errors.as_slice() {
            [] => vec![problem.detail.clone()],
            errors => errors.iter().map(ToString::to_string).collect(),
        };
        let causes = causes.iter().map(|cause| replace_fields_with_flags(cause)).collect();
        Self { exit: Exit::from_status(status), causes, hint: None, problem: Some(problem.into()) }
    }

    pub fn with_hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub fn with_hint_if(self, exit: Exit, hint: impl ToString) -> Self {
        if self.exit == exit { self.with_hint(hint) } else { self }
    }

    /// Whether the gateway itself, not a proxy, responded with `status`.
    pub fn has_status(&self, status: StatusCode) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.status == status)
    }

    pub fn report(&self, json: bool) -> ExitCode {
        if let (Some(problem), true) = (&self.problem, json) {
            _ = terminal::print(terminal::escape_json(&serde_json::json!(problem).to_string()));
        }
        self.causes.iter().for_each(|cause| terminal::print_error(cause));
        if let Some(hint) = &self.hint {
            terminal::print_note(&format!("hint: {hint}"));
        }
        ExitCode::from(self.exit as u8)
    }
}

/// The API's messages name JSON fields and query parameters; the CLI's users need the flags.
fn replace_fields_with_flags(cause: &str) -> String {
    cause.replace("allowRemovals", "--allow-removals").replace("?cascade=true", "--cascade")
}

impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        Exit::Failed.with_message(error)
    }
}

impl From<serde_json::Error> for CliError {
    fn from(error: serde_json::Error) -> Self {
        Exit::Failed.with_message(error)
    }
}
