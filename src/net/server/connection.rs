//! One inbound connection, from its first byte to its close.

use std::{error::Error, pin::pin, sync::Arc};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{Either as EitherBody, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{sync::oneshot, time::sleep};
use tokio_util::{either::Either, sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Limits, Peer, Tls,
    activity::{Activity, RequestGuard},
    connection_table::Registration,
    limits::{MAX_HEAD_BYTES, MAX_STREAMS_PER_CONNECTION},
    socket::Socket,
};
use crate::protocol::problem_json::ProblemJson;

type BoxError = Box<dyn Error + Send + Sync>;

/// The state that the connections of one listener share.
pub struct Server {
    http: auto::Builder<TokioExecutor>,
    tls: Option<Tls>,
    limits: Limits,
}

impl Server {
    pub fn new(tls: Option<Tls>, limits: Limits) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        // `Activity` enforces the timeouts, for both versions of HTTP.
        http.http1().max_buf_size(MAX_HEAD_BYTES).header_read_timeout(None);
        // Copying a body behind its head costs less than a vectored write.
        http.http1().writev(false);
        http.http2()
            .max_header_list_size(MAX_HEAD_BYTES as u32)
            .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
            .max_send_buf_size(MAX_HEAD_BYTES);
        Self { http, tls, limits }
    }

    pub async fn serve<H, F, B>(
        self: Arc<Self>,
        mut socket: Socket,
        _registration: Registration,
        peer: Peer,
        handler: H,
        shutdown: CancellationToken,
    ) where
        H: Fn(Request<Incoming>, Peer) -> F + Send + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let activity = socket.activity.clone();
        let peer_addr = peer.addr;
        let (close_sender, close_receiver) = oneshot::channel();
        let serve_requests = async {
            // A peer that has sent nothing yet costs no buffers.
            shutdown
                .run_until_cancelled(socket.wait_for_input())
                .await
                .ok_or("shutting down")??;
            // In a task of its own, so that a request does not poll the timers below.
            let protocol = self.clone().run_protocol(socket, peer, handler, close_receiver);
            AbortOnDropHandle::new(tokio::spawn(protocol)).await?
        };
        let close_gracefully = async {
            shutdown.run_until_cancelled(activity.wait_until_idle(self.limits.idle_timeout)).await;
            drop(close_sender);
            activity.wait_until_stalled(self.limits.close_grace_period).await;
        };
        tokio::select! {
            result = serve_requests => if let Err(error) = result {
                tracing::debug!(peer = %peer_addr, %error, "a connection ended with an error");
            },
            () = close_gracefully => {}
            () = activity.wait_for_eviction() => {}
            () = self.wait_for_deadline(&activity, &shutdown) => {}
        }
    }

    /// Returns when the first request times out or the grace period of a shutdown expires.
    async fn wait_for_deadline(&self, activity: &Activity, shutdown: &CancellationToken) {
        let expiry = shutdown.run_until_cancelled(sleep(self.limits.first_request_timeout)).await;
        // At a shutdown, a first request that is still unread also gets the grace period.
        if expiry.is_none() || activity.has_received_request() {
            shutdown.cancelled().await;
            sleep(self.limits.close_grace_period).await;
        }
    }

    async fn run_protocol<H, F, B>(
        self: Arc<Self>,
        socket: Socket,
        peer: Peer,
        handler: H,
        close_receiver: oneshot::Receiver<!>,
    ) -> Result<(), BoxError>
    where
        H: Fn(Request<Incoming>, Peer) -> F,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let activity = socket.activity.clone();
        let stream = match &self.tls {
            Some(tls) => Either::Right(Box::new(Box::pin(tls.0.accept(socket)).await?)),
            None => Either::Left(socket),
        };
        let service = service_fn(move |request| {
            let guard = RequestGuard::new(activity.clone());
            let is_within_limit = count_head_bytes(&request) <= MAX_HEAD_BYTES;
            // Boxed, or each wrapper around it would copy kilobytes.
            let response = is_within_limit.then(|| Box::pin(handler(request, peer.clone())));
            async move {
                Ok::<_, !>(match response {
                    Some(response) => {
                        response.await.map(|body| guard.track_body(EitherBody::Right(body)))
                    }
                    None => {
                        reject_large_head().map(|body| guard.track_body(EitherBody::Left(body)))
                    }
                })
            }
        });
        let io = TokioIo::new(stream);
        let mut connection = pin!(self.http.serve_connection_with_upgrades(io, service));
        tokio::select! {
            biased;
            result = &mut connection => return result,
            _ = close_receiver => {}
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }
}

/// hyper stops reading a head at `max_buf_size`, but accepts one that its last read took beyond it.
fn count_head_bytes(request: &Request<Incoming>) -> usize {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let lines = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    target + lines.map(|line| line + ": \r\n".len()).sum::<usize>()
}

fn reject_large_head() -> Response<Full<Bytes>> {
    let detail = format!("the request line and headers are longer than {MAX_HEAD_BYTES} bytes");
    ProblemJson::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "headers-too-large", detail)
        .into_response()
}
