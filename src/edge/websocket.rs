//! WebSocket, the one upgrade that is forwarded. Any other could tunnel requests past the rules.

use std::time::Duration;

use http::{
    HeaderMap, HeaderValue, Method, Response, Version,
    header::{CONNECTION, UPGRADE},
    request::Parts,
};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::{fairness::Permit, protocol::header_rule::has_token};

/// How long the app may keep sending after the client has closed its side.
const CLOSE_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// The client's half of the tunnel, if it requests one.
pub fn take_client_upgrade(head: &mut Parts) -> Option<OnUpgrade> {
    let upgrade = head.extensions.remove::<OnUpgrade>()?;
    let is_websocket = head.method == Method::GET
        && head.version == Version::HTTP_11
        && has_token(&head.headers, CONNECTION, "upgrade")
        && has_token(&head.headers, UPGRADE, "websocket");
    is_websocket.then_some(upgrade)
}

/// The app's half of the tunnel, if its 101 is for WebSocket.
pub fn take_app_upgrade<B>(response: &mut Response<B>) -> Option<OnUpgrade> {
    let upgrade = response.extensions_mut().remove::<OnUpgrade>()?;
    has_token(response.headers(), UPGRADE, "websocket").then_some(upgrade)
}

/// Restores the two hop-by-hop headers that the handshake needs on each hop.
pub fn write_headers(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

/// The tunnel counts against its tenant's share of connections until it closes.
pub async fn run_tunnel(client: OnUpgrade, app: OnUpgrade, _permit: Permit) {
    let Ok((client, app)) = tokio::try_join!(client, app) else { return };
    let split_stream = |side: Upgraded| io::split(TokioIo::new(side));
    let ((from_client, to_client), (from_app, to_app)) = (split_stream(client), split_stream(app));
    let upstream = async {
        copy_and_shut_down(from_client, to_app).await.ok();
        tokio::time::sleep(CLOSE_GRACE_PERIOD).await;
    };
    tokio::select! {
        () = upstream => {}
        _ = copy_and_shut_down(from_app, to_client) => {}
    }
}

async fn copy_and_shut_down(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let copied = io::copy(&mut from, &mut to).await;
    copied.and(to.shutdown().await)
}
