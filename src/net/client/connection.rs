//! One HTTP/1.1 connection, and the classification of its failures.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use http::{Request, Response, StatusCode};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Body,
    counting_stream::{CountingStream, Traffic},
    dial::Stream,
};

/// Bounds a response's headers, and what one connection buffers in each direction.
const MAX_BUFFER_BYTES: usize = 128 * 1024;

pub struct Connection {
    sender: http1::SendRequest<Body>,
    /// Aborting closes the socket even if a write is blocked.
    task: AbortOnDropHandle<hyper::Result<()>>,
    traffic: Arc<Traffic>,
}

pub enum RequestFailure {
    /// hyper reads before it writes, so a connection that was closed while idle returns the request.
    Unsent,
    ClosedBeforeResponse(hyper::Error),
    Transport(hyper::Error),
    TimedOut(Duration),
}

impl Connection {
    pub async fn handshake(stream: Stream, permit: OwnedSemaphorePermit) -> hyper::Result<Self> {
        let traffic = Arc::new(Traffic::default());
        let io = TokioIo::new(CountingStream { stream, traffic: traffic.clone(), _permit: permit });
        let mut http = http1::Builder::new();
        // Copying a body behind its head costs less than a vectored write.
        http.max_buf_size(MAX_BUFFER_BYTES).writev(false);
        let (sender, protocol) = http.handshake(io).await?;
        let task = AbortOnDropHandle::new(tokio::spawn(protocol.with_upgrades()));
        Ok(Self { sender, task, traffic })
    }

    /// Moves `request` out, and back in if it is `Unsent`. `response_timeout` restarts at each write.
    pub async fn send_request(
        &mut self,
        request: &mut Request<Body>,
        response_timeout: Option<Duration>,
    ) -> Result<Response<Incoming>, RequestFailure> {
        let Self { sender, task, traffic } = self;
        traffic.bytes_read.store(0, Ordering::Relaxed);
        traffic.is_awaiting_response.store(true, Ordering::Relaxed);
        let response = pin!(sender.try_send_request(std::mem::take(request)));
        let result = match response_timeout {
            Some(timeout) => run_with_inactivity_timeout(response, traffic, timeout).await?,
            None => response.await,
        };
        let response = result.map_err(|mut failure| {
            if let Some(unsent) = failure.take_message() {
                *request = unsent;
                RequestFailure::Unsent
            } else if traffic.bytes_read.load(Ordering::Relaxed) > 0 || failure.error().is_user() {
                RequestFailure::Transport(failure.into_error())
            } else {
                RequestFailure::ClosedBeforeResponse(failure.into_error())
            }
        })?;
        traffic.is_awaiting_response.store(false, Ordering::Relaxed);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            // It completes by passing the socket to `hyper::upgrade::on`, which reports any failure.
            task.await.ok();
        }
        Ok(response)
    }

    /// Whether the last response is complete and another request may follow.
    pub fn is_reusable(&self) -> bool {
        self.sender.is_ready()
    }

    /// Fails if the connection closes instead.
    pub async fn wait_until_reusable(&mut self) -> hyper::Result<()> {
        self.sender.ready().await
    }
}

/// Fails when `future` is still pending `timeout` after the connection's last write.
async fn run_with_inactivity_timeout<F: Future + Unpin>(
    mut future: F,
    traffic: &Traffic,
    timeout: Duration,
) -> Result<F::Output, RequestFailure> {
    let mut active_at = Instant::now();
    loop {
        if let Ok(output) = timeout_at(active_at + timeout, &mut future).await {
            return Ok(output);
        }
        let later_write = traffic.last_write_at.lock().filter(|written_at| *written_at > active_at);
        active_at = later_write.ok_or(RequestFailure::TimedOut(timeout))?;
    }
}
