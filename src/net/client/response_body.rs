//! A response body, which returns its connection to the pool when it ends.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use super::{
    connection::Connection,
    pool::{Destination, Pool},
};
use crate::fairness::Permit;

/// A connection's task can become ready after the body has ended, if it runs on another thread.
const REUSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it before the response is complete closes the connection.
pub struct ResponseBody {
    incoming: Incoming,
    lease: Option<Lease>,
    permit: Option<Permit>,
}

pub(super) struct Lease {
    pub connection: Box<Connection>,
    pub destination: Destination,
    /// Unset if the connection is not to be used again.
    pub pool: Option<Pool>,
}

impl ResponseBody {
    pub(super) fn new(incoming: Incoming, lease: Lease) -> Self {
        let mut body = Self { incoming, lease: Some(lease), permit: None };
        body.release_if_done(false);
        body
    }

    /// Releases `permit` when the body is dropped.
    pub fn attach_permit(&mut self, permit: Permit) {
        self.permit = Some(permit);
    }

    /// The last bytes may still be buffered in `incoming`; they no longer need the connection.
    fn release_if_done(&mut self, is_exhausted: bool) {
        let has_ended = is_exhausted || self.incoming.is_end_stream();
        let lease = self.lease.take_if(|lease| has_ended || lease.connection.is_reusable());
        let Some(Lease { mut connection, destination, pool: Some(pool) }) = lease else { return };
        if connection.is_reusable() {
            return pool.check_in(destination, connection);
        }
        tokio::spawn(async move {
            if let Ok(Ok(())) = timeout(REUSE_TIMEOUT, connection.wait_until_reusable()).await {
                pool.check_in(destination, connection);
            }
        });
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx));
        self.release_if_done(frame.is_none());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

/// A prefix of a body, and why reading ended.
#[derive(Debug)]
pub struct CappedBody {
    pub bytes: Bytes,
    pub end: BodyEnd,
}

#[derive(Debug)]
pub enum BodyEnd {
    Complete,
    /// There was more than the limit, and it was left unread.
    Truncated,
    Failed(hyper::Error),
}

/// Reads at most `limit` bytes. It sets no timeout.
pub async fn read_capped(mut body: ResponseBody, limit: usize) -> CappedBody {
    let mut bytes = Vec::new();
    let end = read_until_length(&mut body, &mut bytes, limit).await;
    bytes.truncate(limit);
    CappedBody { bytes: bytes.into(), end }
}

/// Appends to `bytes` until the body ends or `bytes` is longer than `length`, so that a later call can continue.
pub async fn read_until_length(
    body: &mut ResponseBody,
    bytes: &mut Vec<u8>,
    length: usize,
) -> BodyEnd {
    while bytes.len() <= length {
        match body.frame().await {
            None => return BodyEnd::Complete,
            Some(Err(error)) => return BodyEnd::Failed(error),
            Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
        }
    }
    BodyEnd::Truncated
}
