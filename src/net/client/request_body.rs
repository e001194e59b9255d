//! The body of an outbound request: buffered bytes, or an inbound body being forwarded.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{
    HeaderValue, Method, Request,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;

use crate::net::server::{BodyError, TimedBody};

pub enum Body {
    Buffered(Bytes),
    /// Fails if its sender stalls. Trailers are dropped.
    Streamed(Box<TimedBody>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Buffered(Bytes::new())
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::Buffered(bytes)
    }
}

impl From<Incoming> for Body {
    fn from(incoming: Incoming) -> Self {
        if incoming.is_end_stream() {
            return Self::default();
        }
        Self::Streamed(Box::new(TimedBody::new(incoming)))
    }
}

/// Makes the headers describe the body, replacing any framing headers: if the two disagreed, the app would
/// read part of one request as the start of the next.
pub fn write_framing(request: &mut Request<Body>) {
    let expects_body = matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH);
    let length = request.body().size_hint().exact();
    let headers = request.headers_mut();
    let had_length = headers.remove(CONTENT_LENGTH).is_some();
    headers.remove(TRANSFER_ENCODING);
    match length {
        Some(0) if !had_length && !expects_body => None,
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        Poll::Ready(match self.get_mut() {
            Self::Buffered(bytes) if bytes.is_empty() => None,
            Self::Buffered(bytes) => Some(Ok(Frame::data(std::mem::take(bytes)))),
            Self::Streamed(body) => {
                ready!(Pin::new(&mut **body).poll_frame(cx)?).filter(Frame::is_data).map(Ok)
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Buffered(bytes) => bytes.is_empty(),
            Self::Streamed(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Buffered(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(body) => body.size_hint(),
        }
    }
}
