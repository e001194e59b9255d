//! The reserved path is blocked in every encoding, and other paths are forwarded unchanged.

use std::net::SocketAddr;

use onegate::protocol::path_rule;
use percent_encoding::percent_decode_str;
use proptest::{prelude::*, sample::select};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

use super::helpers::*;

fn load_vectors() -> Vec<(String, u16)> {
    let all: serde_json::Value =
        serde_json::from_str(include_str!("../../vectors/edge-paths.json")).unwrap();
    let mut vectors = Vec::new();
    for (outcome, status) in [("404", 404), ("400", 400), ("forwarded", 200)] {
        let targets = all[outcome].as_array().unwrap();
        vectors.extend(targets.iter().map(|target| (target.as_str().unwrap().into(), status)));
    }
    vectors
}

fn assert_outcome(proxy: &mut RecordingProxy, target: &str, actual: u16, expected: u16) {
    assert_eq!(actual, expected, "{target}");
    let forwarded = proxy.take_request().map(|request| request.uri().to_string());
    assert_eq!(forwarded.as_deref(), (expected == 200).then_some(target));
}

#[tokio::test]
async fn every_vector_gets_its_status_over_a_raw_socket() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    for (target, expected) in load_vectors() {
        let actual = parse_status(&send_get(proxy.edge, &target, "").await);
        assert_outcome(&mut proxy, &target, actual, expected);
    }
}

/// Frames written by hand, because a client library refuses to send the malformed targets.
async fn get_http2_status(edge: SocketAddr, target: &str) -> u16 {
    const HEADERS: u8 = 1;
    const RST_STREAM: u8 = 3;
    const PROTOCOL_ERROR: u8 = 1;
    let literal =
        |name_index, value: &str| [&[name_index, value.len() as u8], value.as_bytes()].concat();
    let (get_over_http, authority, path) = (vec![0x82, 0x86], 1, 4);
    let block = [get_over_http, literal(authority, HOST), literal(path, target)].concat();
    let mut connection = RawConnection::connect(edge).await;
    connection.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await;
    let settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    let whole_request = [0, 0, block.len() as u8, HEADERS, 5, 0, 0, 0, 1];
    connection.0.write_all(&[&settings, &whole_request, &block[..]].concat()).await.unwrap();
    loop {
        let mut frame = [0; 9];
        with_timeout(connection.0.read_exact(&mut frame)).await.unwrap();
        let mut payload = vec![0; usize::from(u16::from_be_bytes([frame[1], frame[2]]))];
        connection.0.read_exact(&mut payload).await.unwrap();
        // Each of these statuses is one byte, from HPACK's static table.
        match (frame[3], &payload[..]) {
            (HEADERS, [0x88, ..]) => return 200,
            (HEADERS, [0x8d, ..]) => return 404,
            // A reset is how HTTP/2 says that a request is malformed.
            (HEADERS, [0x8c, ..]) | (RST_STREAM, [0, 0, 0, PROTOCOL_ERROR]) => return 400,
            (HEADERS | RST_STREAM, other) => panic!("{target}: {other:?}"),
            _ => {}
        }
    }
}

#[tokio::test]
async fn every_vector_gets_its_status_over_http2() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    for (target, expected) in load_vectors() {
        let actual = get_http2_status(proxy.edge, &target).await;
        assert_outcome(&mut proxy, &target, actual, expected);
    }
}

#[tokio::test]
async fn an_absolute_target_is_checked_and_routed_by_its_own_parts() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    for rejected in ["http://crm.example/__one/x", "http://other.example/a"] {
        assert_eq!(parse_status(&send_get(proxy.edge, rejected, "").await), 404);
    }
    assert!(proxy.take_request().is_none());
    for (target, forwarded) in [("http://crm.example/a?b", "/a?b"), ("http://crm.example?b", "/?b")]
    {
        send_get(proxy.edge, target, "").await;
        assert_eq!(proxy.take_request().unwrap().uri().to_string(), forwarded);
    }
}

#[tokio::test]
async fn a_fragment_carries_nothing_to_the_app() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    send_get(proxy.edge, "/a#/../__one/x", "").await;
    assert_eq!(proxy.take_request().unwrap().uri(), "/a");
}

#[tokio::test]
async fn connect_trace_and_targets_that_are_no_path_are_rejected() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    for (line, expected) in
        [("CONNECT crm.example:443", 405), ("TRACE /", 405), ("OPTIONS *", 400), ("GET a", 400)]
    {
        let head = RawConnection::connect_and_request(proxy.edge, line, "").await.read_head().await;
        assert_eq!((parse_status(&head), head.contains("allow: GET")), (expected, expected == 405));
    }
    assert!(proxy.take_request().is_none());
}

#[tokio::test]
async fn a_request_gets_the_base_path_and_cannot_escape_it() {
    let mut proxy =
        EdgeSetup { base_path: "/apps/crm/", ..EdgeSetup::default() }.start_with_recording_app();
    send_get(proxy.edge, "/a/../b?c=/../..", "").await;
    assert_eq!(proxy.take_request().unwrap().uri(), "/apps/crm/a/../b?c=/../..");
    for target in ["/../billing", "/a/%2e%2e/%2E./billing", "/..\\billing"] {
        assert_eq!(parse_status(&send_get(proxy.edge, target, "").await), 400, "{target}");
    }
    assert!(proxy.take_request().is_none());
}

/// Paths made of the fragments that parsers disagree about, some encoded once or twice.
fn generate_ambiguous_paths() -> impl Strategy<Value = String> {
    let fragment = select(vec![
        "/", "/", "/", "/", "\\", ".", "..", "/../", "__one", "/__one/", "__ONE", "__", "_", "one",
        "a", ";", "%3f", "%23", "%20", "%09", "%0a", "%01", "%", "%5", "f", "%25",
    ]);
    let encoded = (fragment, select(vec![0, 0, 0, 1, 2]), any::<bool>()).prop_map(
        |(fragment, rounds, whole)| {
            (0..rounds).fold(fragment.to_owned(), |text, _| {
                let (start, rest) = text.split_at(if whole { text.len() } else { 1 });
                start.bytes().map(|byte| format!("%{byte:02x}")).collect::<String>() + rest
            })
        },
    );
    prop::collection::vec(encoded, 0..8).prop_map(|parts| format!("/{}", parts.concat()))
}

/// The paths that a URL parser finds in `path` after zero, one and two decodings.
fn list_interpretations(path: &str) -> Vec<String> {
    let decode = |text: &String| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
    let origin = Url::parse("http://app.example").unwrap();
    let parse = |text: String| [origin.join(&text), format!("http://app.example{text}").parse()];
    let texts = std::iter::successors(Some(path.to_owned()), decode).take(3);
    texts.flat_map(parse).flatten().map(|url| format!("{}/", url.path().to_lowercase())).collect()
}

proptest! {
    #![proptest_config(crate::fuzz::build_seeded_config(10_000))]

    #[test]
    fn no_forwarded_path_reads_as_the_reserved_one(path in generate_ambiguous_paths()) {
        let reserved = list_interpretations(&path).iter().any(|read| read.starts_with("/__one/"));
        prop_assert!(!reserved || path_rule::check(&path).is_err());
    }

    #[test]
    fn no_accepted_path_reads_as_one_outside_its_base(path in generate_ambiguous_paths()) {
        let outside = list_interpretations(&format!("/base{path}")).iter().any(|read| !read.starts_with("/base/"));
        prop_assert!(!outside || (path_rule::may_escape_base(&path) && !path_rule::stays_inside(&path)));
    }
}
