//! A stream that records its traffic, which hyper's API does not expose.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::OwnedSemaphorePermit,
    time::Instant,
};

use super::dial::Stream;

/// hyper skips 1xx responses without limit, and an endless sequence would monopolize the thread.
const MAX_INFORMATIONAL_MIB: usize = 1;

/// The state of the current request, shared between the stream and its `Connection`.
#[derive(Default)]
pub struct Traffic {
    /// Whether the head of the final response has yet to arrive.
    pub is_awaiting_response: AtomicBool,
    pub bytes_read: AtomicUsize,
    pub last_write_at: Mutex<Option<Instant>>,
}

pub struct CountingStream {
    pub stream: Stream,
    pub traffic: Arc<Traffic>,
    /// Owned by the stream, so that it stays with the socket after a protocol upgrade.
    pub _permit: OwnedSemaphorePermit,
}

impl AsyncRead for CountingStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let bytes_read = self.traffic.bytes_read.load(Ordering::Relaxed);
        if bytes_read > MAX_INFORMATIONAL_MIB << 20
            && self.traffic.is_awaiting_response.load(Ordering::Relaxed)
        {
            let cause = format!("received over {MAX_INFORMATIONAL_MIB} MiB of 1xx responses");
            return Poll::Ready(Err(io::Error::other(cause)));
        }
        let before = buf.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(cx, buf);
        let total = bytes_read.saturating_add(buf.filled().len() - before);
        self.traffic.bytes_read.store(total, Ordering::Relaxed);
        result
    }
}

impl AsyncWrite for CountingStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(cx, buf);
        if result.is_ready() {
            *self.traffic.last_write_at.lock() = Some(Instant::now());
        }
        result
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
