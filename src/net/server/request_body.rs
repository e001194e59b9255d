//! An inbound request body with an inactivity timeout.
//!
//! It gains no speed over a timer for every frame, as in tower-http's `TimeoutBody` (1% of single
//! enqueues a second). That type hides `size_hint`, from which the edge forwards `Content-Length`.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::StatusCode;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep};

use super::limits::BODY_READ_TIMEOUT;
use crate::protocol::problem_json::ProblemJson;

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("timed out after {} s waiting for more of the request body", .0.as_secs())]
    TimedOut(Duration),
    #[error("the request body is malformed or truncated")]
    Malformed(#[from] hyper::Error),
}

impl BodyError {
    pub fn to_problem(&self) -> ProblemJson {
        match self {
            Self::TimedOut(_) => {
                ProblemJson::new(StatusCode::REQUEST_TIMEOUT, "request-timeout", self)
            }
            Self::Malformed(_) => ProblemJson::new(StatusCode::BAD_REQUEST, "bad-body", self),
        }
    }
}

/// Fails when the reader has waited `timeout` for one frame.
pub struct TimedBody {
    body: Incoming,
    timeout: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl TimedBody {
    pub fn new(body: Incoming) -> Self {
        Self::with_timeout(body, BODY_READ_TIMEOUT)
    }

    pub fn with_timeout(body: Incoming, timeout: Duration) -> Self {
        Self { body, timeout, timer: None }
    }
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let timeout = self.timeout;
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(timeout)));
        timer.as_mut().poll(cx).map(|()| Some(Err(BodyError::TimedOut(timeout))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
