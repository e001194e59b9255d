//! Whether a connection is waiting for the gateway or for its peer. Only the latter times out.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

/// Fewer written bytes than this may be HTTP/2 control frames, and do not count as progress.
const MIN_PROGRESS_BYTES: usize = 4096;
/// Idleness is sampled, so that a request resets no timer. A timeout is at most one sample late.
const SAMPLES_PER_IDLE_TIMEOUT: u32 = 15;

pub struct Activity {
    /// A busy period lasts while a handler or a response body is pending.
    busy_periods_started: AtomicUsize,
    busy_periods_ended: AtomicUsize,
    open_requests: AtomicUsize,
    bytes_written: AtomicUsize,
    write_blocked: AtomicBool,
    last_active_at: Mutex<Instant>,
    eviction: Notify,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            busy_periods_started: 0.into(),
            busy_periods_ended: 0.into(),
            open_requests: 0.into(),
            bytes_written: 0.into(),
            write_blocked: false.into(),
            last_active_at: Instant::now().into(),
            eviction: Notify::new(),
        }
    }
}

impl Activity {
    pub fn record_write(&self, result: &Poll<std::io::Result<usize>>) {
        self.write_blocked.store(result.is_pending(), Relaxed);
        if let Poll::Ready(Ok(byte_count)) = *result {
            self.bytes_written.fetch_add(byte_count, Relaxed);
            if byte_count >= MIN_PROGRESS_BYTES {
                *self.last_active_at.lock() = Instant::now();
            }
        }
    }

    pub fn has_received_request(&self) -> bool {
        self.busy_periods_started.load(Relaxed) > 0
    }

    fn is_busy(&self) -> bool {
        self.busy_periods_ended.load(Relaxed) != self.busy_periods_started.load(Relaxed)
    }

    /// `None` while closing the connection would lose a request or part of a response.
    pub fn idle_since(&self) -> Option<Instant> {
        let is_idle = self.open_requests.load(Relaxed) == 0 && !self.write_blocked.load(Relaxed);
        is_idle.then(|| *self.last_active_at.lock())
    }

    pub fn request_eviction(&self) {
        self.eviction.notify_one();
    }

    /// Ignores an eviction if a request has arrived since it was requested.
    pub async fn wait_for_eviction(&self) {
        loop {
            self.eviction.notified().await;
            if self.idle_since().is_some() {
                return;
            }
        }
    }

    /// Returns when `timeout` has passed since the last busy period.
    pub async fn wait_until_idle(&self, timeout: Duration) {
        let mut idle_samples = 0;
        while idle_samples < SAMPLES_PER_IDLE_TIMEOUT {
            let ended_before = self.busy_periods_ended.load(Relaxed);
            sleep(timeout / SAMPLES_PER_IDLE_TIMEOUT).await;
            let is_idle =
                ended_before > 0 && ended_before == self.busy_periods_started.load(Relaxed);
            idle_samples = if is_idle { idle_samples + 1 } else { 0 };
        }
    }

    /// Returns after a `period` without write progress, unless the connection is busy.
    pub async fn wait_until_stalled(&self, period: Duration) {
        loop {
            self.bytes_written.store(0, Relaxed);
            sleep(period).await;
            if self.bytes_written.load(Relaxed) < MIN_PROGRESS_BYTES && !self.is_busy() {
                return;
            }
        }
    }
}

/// Counts one request in its connection's [`Activity`], until its response body is dropped.
pub struct RequestGuard {
    activity: Arc<Activity>,
    is_busy: bool,
}

impl RequestGuard {
    pub fn new(activity: Arc<Activity>) -> Self {
        activity.open_requests.fetch_add(1, Relaxed);
        activity.busy_periods_started.fetch_add(1, Relaxed);
        Self { activity, is_busy: true }
    }

    pub fn track_body<B>(mut self, body: B) -> TrackedBody<B> {
        self.set_busy(false);
        TrackedBody { body, guard: self }
    }

    fn set_busy(&mut self, is_busy: bool) {
        if std::mem::replace(&mut self.is_busy, is_busy) != is_busy {
            let Activity { busy_periods_started, busy_periods_ended, .. } = &*self.activity;
            let counter = if is_busy { busy_periods_started } else { busy_periods_ended };
            counter.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.set_busy(false);
        *self.activity.last_active_at.lock() = Instant::now();
        self.activity.open_requests.fetch_sub(1, Relaxed);
    }
}

/// A response body that is busy only while its next frame is pending, so a quiet event stream
/// stays open and an HTTP/2 peer that grants no flow-control window times out.
pub struct TrackedBody<B> {
    body: B,
    guard: RequestGuard,
}

impl<B: Body + Unpin> Body for TrackedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        self.guard.set_busy(true);
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.guard.set_busy(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
