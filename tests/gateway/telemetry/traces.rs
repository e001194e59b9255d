//! Spans, as an OTLP collector receives them.

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::{ResourceSpans, Span, status::StatusCode},
};
use prost::Message;
use serde_json::json;

use super::{PARENT_SPAN, TRACE, build_traceparent, create_context_with_env};
use crate::harness::*;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
/// So that only a shutdown sends anything.
const NO_TIMER: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "3600000");

fn decode_exports(collector: &App) -> Vec<ResourceSpans> {
    let decode =
        |request: ReceivedRequest| ExportTraceServiceRequest::decode(request.bytes).unwrap();
    collector.requests().into_iter().flat_map(|request| decode(request).resource_spans).collect()
}

fn decode_spans(collector: &App) -> Vec<Span> {
    let scopes = decode_exports(collector).into_iter().flat_map(|export| export.scope_spans);
    scopes.flat_map(|scope| scope.spans).collect()
}

fn get_attribute(attributes: &[KeyValue], key: &str) -> String {
    let found = attributes.iter().find(|attribute| attribute.key == key).expect(key);
    match found.value.clone().unwrap().value.unwrap() {
        Value::StringValue(text) => text,
        Value::IntValue(number) => number.to_string(),
        other => panic!("{other:?}"),
    }
}

fn encode_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

async fn deliver_one(context: &TestContext) -> String {
    let id = context.as_app().enqueue("work", json!({})).await;
    context.admin().wait_for_job_status(&id, "done").await;
    id
}

#[tokio::test]
async fn each_attempt_is_a_child_of_the_enqueuers_span_and_is_sent_by_shutdown() {
    let collector = App::start();
    let headers = ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=abc");
    let mut context =
        create_context_with_env(&[(ENDPOINT, &collector.url), headers, NO_TIMER], "dev").await;
    context.app.respond_with(|request| {
        build_response(if request.json["attempt"] == 1 { 500 } else { 200 }, &[], "")
    });
    let app = context.as_app().with_header("traceparent", &build_traceparent("01"));
    let id = app.enqueue("work", json!({})).await;
    context.advance_clock(3600).await;
    assert!(collector.requests().is_empty());
    context.gateway.stop().await;

    let request = &collector.requests()[0];
    assert_eq!((request.path.as_str(), request.header("x-key")), ("/v1/traces", "abc"));
    let resource = decode_exports(&collector)[0].resource.clone().unwrap();
    assert_eq!(get_attribute(&resource.attributes, "service.name"), "onegate");
    let spans = decode_spans(&collector);
    let expected = [("error", "500", StatusCode::Error), ("done", "200", StatusCode::Unset)];
    assert_eq!(spans.len(), expected.len());
    for ((span, delivery), (outcome, status, code)) in
        spans.iter().zip(context.app.requests()).zip(expected)
    {
        assert_eq!(delivery.header("traceparent"), build_traceparent("01"));
        assert_eq!(
            [encode_hex(&span.trace_id), encode_hex(&span.parent_span_id)],
            [TRACE, PARENT_SPAN]
        );
        assert_eq!((span.name.as_str(), span.status.clone().unwrap().code()), ("queue work", code));
        let keys = ["onegate.job.id", "onegate.outcome", "http.response.status_code"];
        assert_eq!(keys.map(|key| get_attribute(&span.attributes, key)), [&id, outcome, status]);
        // In real time, although the gateway's clock has moved.
        let after_arrival =
            span.end_time_unix_nano as i64 / 1_000_000_000 - delivery.received_at.seconds();
        assert!((0..5).contains(&after_arrival), "{after_arrival}");
        assert!(span.start_time_unix_nano < span.end_time_unix_nano);
    }
}

#[tokio::test]
async fn a_job_without_a_trace_starts_one_and_an_unsampled_one_sends_nothing() {
    let collector = App::start();
    let named = ("OTEL_SERVICE_NAME", "jobs");
    let mut context = create_context_with_env(&[(ENDPOINT, &collector.url), named], "serve").await;
    let unsampled = context.as_app().with_header("traceparent", &build_traceparent("00"));
    unsampled.wait_for_job_status(&unsampled.enqueue("work", json!({})).await, "done").await;
    let id = deliver_one(&context).await;
    context.gateway.stop().await;

    let [span] = &decode_spans(&collector)[..] else { panic!("expected one span") };
    assert_eq!(get_attribute(&span.attributes, "onegate.job.id"), id);
    assert!(span.parent_span_id.is_empty());
    let resource = decode_exports(&collector)[0].resource.clone().unwrap();
    assert_eq!(get_attribute(&resource.attributes, "service.name"), "jobs");
}

#[tokio::test]
async fn a_rejected_export_is_logged_and_an_unresponsive_collector_blocks_nothing() {
    let collector = App::start();
    collector.respond_with_status(401);
    let often = ("OTEL_BSP_SCHEDULE_DELAY", "10");
    let mut context = create_context_with_env(&[(ENDPOINT, &collector.url), often], "serve").await;
    deliver_one(&context).await;
    let logged = || context.gateway.read_output().contains("cannot send spans");
    wait_until("the rejection is logged", async || logged().then_some(())).await;

    let (_gate, before) = (collector.block_responses(), collector.requests().len());
    deliver_one(&context).await;
    collector.wait_for_requests(before + 1).await;
    deliver_one(&context).await;
    context.gateway.stop().await;
}

#[tokio::test]
async fn a_setting_that_turns_traces_off_or_is_invalid_does_not_affect_jobs() {
    let collector = App::start();
    let not_a_url = collector.url.replace("http://", "user:hunter2@");
    for (setting, warning) in [
        (("OTEL_SDK_DISABLED", "true"), None),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), Some("must be http/protobuf")),
        ((ENDPOINT, not_a_url.as_str()), Some("must be a URL")),
    ] {
        let mut context =
            create_context_with_env(&[(ENDPOINT, &collector.url), setting], "serve").await;
        deliver_one(&context).await;
        context.gateway.stop().await;
        let output = context.gateway.read_output();
        assert_eq!(output.contains("traces are off"), warning.is_some(), "{output}");
        assert!(
            output.contains(warning.unwrap_or_default()) && !output.contains("hunter2"),
            "{output}"
        );
    }
    assert!(collector.requests().is_empty());
}
