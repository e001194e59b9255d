//! Each tenant's share of the edge's connections to apps.

use std::net::SocketAddr;

use futures_util::future::join_all;
use onegate::net::{client::ConnectionShares, server::Limits};

use super::helpers::*;

const MAX_APP_CONNECTIONS: usize = 20;
const MAX_CLIENT_CONNECTIONS: usize = 45;
/// Four fifths of four fifths of `MAX_APP_CONNECTIONS`, rounded down.
const INSTALLATION_SHARE: usize = 12;
const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";

/// `tenants` are pairs of an environment's and an installation's id. All use the same origin.
fn start_small_edge(app: &ScriptedApp, tenants: &[(i64, i64)]) -> SocketAddr {
    let setup = EdgeSetup {
        limits: Limits { max_connections: MAX_CLIENT_CONNECTIONS, ..Limits::default() },
        shares: Some(ConnectionShares::new(
            "test limit",
            MAX_APP_CONNECTIONS,
            MAX_CLIENT_CONNECTIONS,
        )),
        ..EdgeSetup::default()
    };
    let installations = tenants.iter().map(|&(environment, installation)| {
        setup.build_tenant(app.addr(), environment, installation)
    });
    let installations = installations.collect();
    setup.start_edge_with(installations)
}

/// Sends a request to `installation` and responds to it at the app.
async fn assert_served(edge: SocketAddr, app: &ScriptedApp, installation: i64) {
    let mut visitor = send_to_tenant(edge, installation, "/served", "").await;
    let mut hung = Vec::new();
    loop {
        let mut upstream = app.accept().await;
        if upstream.read_head().await.starts_with("GET /served") {
            upstream.send(NO_CONTENT).await;
            break;
        }
        hung.push(upstream);
    }
    assert_eq!(parse_status(&visitor.read_head().await), 204);
}

fn assert_over_share(response: &str) {
    assert_eq!(parse_status(response), 503);
    for expected in ["retry-after: 1", r#""code":"busy""#, "test limit (20) exceeded"] {
        assert!(response.contains(expected), "{response}");
    }
}

#[tokio::test]
async fn visitors_of_a_hung_site_leave_connections_for_a_neighbour_at_the_same_origin() {
    for installation_count in [1, 30] {
        let app = ScriptedApp::new().await;
        let mut tenants: Vec<_> = (0..installation_count).map(|id| (1, 1 + id)).collect();
        tenants.push((2, 99));
        let edge = start_small_edge(&app, &tenants);
        let visit = |index| send_to_tenant(edge, 1 + index % installation_count, "/hung", "");
        let mut visitors = join_all((0..100).map(visit)).await;
        // Reaching the last visitor takes more permits than the listener has.
        let mut last_visitor = visitors.pop().unwrap();
        assert_over_share(&last_visitor.read_to_end().await);
        assert_served(edge, &app, 99).await;
    }
}

#[tokio::test]
async fn a_response_body_and_a_websocket_count_against_the_share_until_they_end() {
    let event_stream = ("", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    let websocket = (
        "Connection: upgrade\r\nUpgrade: websocket\r\n",
        "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    );
    for (lines, response) in [event_stream, websocket] {
        let app = ScriptedApp::new().await;
        let edge = start_small_edge(&app, &[(1, 1)]);
        let mut streams = Vec::new();
        for _ in 0..INSTALLATION_SHARE {
            let mut visitor = send_to_tenant(edge, 1, "/stream", lines).await;
            let mut upstream = app.accept().await;
            upstream.read_head().await;
            upstream.send(response).await;
            assert_eq!(parse_status(&visitor.read_head().await), parse_status(response));
            streams.push((visitor, upstream));
        }
        assert_over_share(&send_to_tenant(edge, 1, "/", "").await.read_to_end().await);
        streams.pop();
        assert_served(edge, &app, 1).await;
    }
}
