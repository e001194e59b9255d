//! The log on standard error.

use std::io::{self, IsTerminal};

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

use crate::model::{AttemptEnded, AttemptOutcome, format_variant};

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_env("ONEGATE_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,onegate=info"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// Omits the response's body, which may contain secrets. The job's history has it.
pub fn log_attempt(ended: &AttemptEnded) {
    macro_rules! log_at {
        ($level:ident) => {
            tracing::$level!(
                job = %ended.job,
                app = ended.queue.installation.environment.app,
                env = ended.queue.installation.environment.name,
                portal = ended.queue.installation.portal.key,
                name = ended.queue.rules().name,
                attempt = ended.attempt.attempt,
                outcome = format_variant(ended.attempt.outcome),
                http_status = ended.attempt.http_status,
                duration_ms = ended.attempt.duration_ms,
                lateness_ms = ended.lateness.as_millis() as u64,
                status = format_variant(ended.status),
                trace_id = ended.traceparent.and_then(|parent| parent.split('-').nth(1)),
                "an attempt ended"
            )
        };
    }
    match ended.attempt.outcome {
        AttemptOutcome::Done => log_at!(debug),
        _ => log_at!(info),
    }
}
