//! An accepted socket. It keeps its permit and its write timeout after a protocol upgrade.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    time::{Sleep, sleep},
};
use tokio_io_timeout::TimeoutWriter;

use super::{BatchedStream, activity::Activity};

/// How long a peer that is still sending has to read the response before the socket closes.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Socket {
    stream: Pin<Box<TimeoutWriter<BatchedStream>>>,
    pub activity: Arc<Activity>,
    linger_timer: Option<Pin<Box<Sleep>>>,
    _permit: OwnedSemaphorePermit,
}

impl Socket {
    pub fn new(tcp: TcpStream, permit: OwnedSemaphorePermit, write_timeout: Duration) -> Self {
        let mut stream = TimeoutWriter::new(BatchedStream::new(tcp));
        stream.set_timeout(Some(write_timeout));
        let stream = Box::pin(stream);
        Self { stream, activity: Arc::default(), linger_timer: None, _permit: permit }
    }

    /// Returns at the peer's first byte or its close.
    pub async fn wait_for_input(&mut self) -> io::Result<()> {
        self.stream.as_mut().get_pin_mut().get_mut().wait_for_input().await
    }

    /// Reads and drops input. Returns whether there was any.
    fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut buffer = [0; 16 * 1024];
        let mut buffer = ReadBuf::new(&mut buffer);
        let result = ready!(self.stream.as_mut().poll_read(cx, &mut buffer));
        Poll::Ready(result.is_ok() && !buffer.filled().is_empty())
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_read(cx, buf)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = self.stream.as_mut().poll_write_vectored(cx, bufs);
        self.activity.record_write(&result);
        result
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(cx)
    }

    /// A lingering close. Closing with unread input resets the connection, and the peer could then
    /// lose the response that says why its upload was rejected.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.linger_timer.is_none() {
            ready!(self.stream.as_mut().poll_shutdown(cx))?;
            if self.poll_discard(cx) == Poll::Ready(true) {
                self.linger_timer = Some(Box::pin(sleep(LINGER_TIMEOUT)));
            }
        }
        while let Some(timer) = &mut self.linger_timer
            && timer.as_mut().poll(cx).is_pending()
            && ready!(self.poll_discard(cx))
        {}
        Poll::Ready(Ok(()))
    }
}
