//! A span for each attempt, sent over OTLP/HTTP if the standard variables name a collector.
//!
//! A span is created once its attempt has ended, so the app's own spans are its siblings.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, SystemTime},
};

use anyhow::bail;
use opentelemetry::{
    KeyValue,
    propagation::TextMapPropagator,
    trace::{Span, SpanKind, Status, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};

use crate::{
    model::{AttemptEnded, AttemptOutcome, format_variant},
    protocol::headers::TRACEPARENT,
};

const SERVICE: &str = "onegate";
/// An unreachable collector must not use up the time that an orchestrator gives a shutdown.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// An invalid setting disables tracing with a warning, since a platform may set these for all its programs.
    pub fn from_env() -> Option<Self> {
        get_exporter_setting("ENDPOINT")?;
        let is = |name, value| get_env_var(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return None;
        }
        Self::start().inspect_err(|error| tracing::warn!(%error, "traces are off")).ok()
    }

    fn start() -> anyhow::Result<Self> {
        if get_exporter_setting("PROTOCOL").is_some_and(|protocol| protocol != "http/protobuf") {
            bail!("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf");
        }
        // Checked here, because the library's error would repeat the URL with any password in it.
        let endpoint =
            get_exporter_setting("ENDPOINT").and_then(|url| url.parse::<http::Uri>().ok());
        if !matches!(endpoint.as_ref().and_then(http::Uri::scheme_str), Some("http" | "https")) {
            bail!("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318");
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
        let provider = SdkTracerProvider::builder()
            .with_resource(build_resource())
            .with_batch_exporter(LoggingExporter { exporter, failing: AtomicBool::new(false) })
            .build();
        Ok(Self { tracer: provider.tracer(SERVICE), provider })
    }

    /// Like the log, it omits the job's body and the response's body.
    pub fn record_attempt(&self, ended: &AttemptEnded) {
        let carrier: HashMap<String, String> = ended
            .traceparent
            .map(|given| (TRACEPARENT.to_string(), given.into()))
            .into_iter()
            .collect();
        let (rules, now) = (
            ended.queue.rules(),
            SystemTime::now().checked_sub(ended.commit_delay).unwrap_or(SystemTime::UNIX_EPOCH),
        );
        let mut span = self
            .tracer
            .span_builder(format!("{} {}", rules.kind.as_str(), rules.name))
            .with_kind(SpanKind::Consumer)
            .with_start_time(now.checked_sub(ended.duration).unwrap_or(now))
            .start_with_context(&self.tracer, &TraceContextPropagator::new().extract(&carrier));
        if !span.is_recording() {
            return;
        }
        let (installation, attempt) = (&ended.queue.installation, ended.attempt);
        span.set_attributes([
            KeyValue::new("onegate.job.id", ended.job.to_string()),
            KeyValue::new("onegate.app", installation.environment.app.clone()),
            KeyValue::new("onegate.env", installation.environment.name.clone()),
            KeyValue::new("onegate.portal", installation.portal.key.clone()),
            KeyValue::new("onegate.attempt", i64::from(attempt.attempt)),
            KeyValue::new("onegate.outcome", format_variant(attempt.outcome)),
            KeyValue::new("onegate.lateness_ms", ended.lateness.as_millis() as i64),
        ]);
        if let Some(status) = attempt.http_status {
            span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status)));
        }
        if attempt.outcome != AttemptOutcome::Done {
            span.set_status(Status::error(format_variant(attempt.outcome)));
        }
        span.end_with_timestamp(now);
    }

    /// Sends the spans that are still waiting.
    pub async fn flush(self) {
        let flush = move || self.provider.shutdown_with_timeout(FLUSH_TIMEOUT);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

fn get_env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn get_exporter_setting(name: &str) -> Option<String> {
    get_env_var(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| get_env_var(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn build_resource() -> Resource {
    let builder = || {
        Resource::builder()
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
    };
    let detected = builder().build();
    match detected.get(&"service.name".into()) {
        Some(name) if !name.as_str().starts_with("unknown_service") => detected,
        _ => builder().with_service_name(SERVICE).build(),
    }
}

/// The library drops spans silently. This logs the first failure and the recovery.
#[derive(Debug)]
struct LoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for LoggingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.exporter.export(batch).await;
        match (&sent, self.failing.swap(sent.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::warn!(%error, "cannot send spans to the collector"),
            (Ok(()), true) => tracing::info!("the collector accepts spans again"),
            _ => {}
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
