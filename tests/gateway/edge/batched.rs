//! The stream under every connection, which batches small writes.

use std::{io::ErrorKind, time::Duration};

use futures_util::FutureExt;
use onegate::net::server::BatchedStream;
use socket2::SockRef;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::helpers::*;
use crate::harness::wait_until;

async fn connect_pair() -> (BatchedStream, TcpStream) {
    let app = ScriptedApp::new().await;
    let local = RawConnection::connect(app.addr()).await.0;
    SockRef::from(&local).set_send_buffer_size(64 << 10).unwrap();
    (BatchedStream::new(local), app.accept().await.0)
}

/// Writes until the socket is full and bytes are buffered, and returns all that was accepted.
async fn fill_socket(stream: &mut BatchedStream) -> Vec<u8> {
    let mut accepted = Vec::new();
    let mut blocked_count = 0;
    while blocked_count < 3 {
        let line = format!("{:>999}\n", accepted.len());
        match stream.write(line.as_bytes()).now_or_never() {
            Some(count) => {
                accepted.extend(&line.as_bytes()[..count.unwrap()]);
                blocked_count = 0;
            }
            None => blocked_count += 1,
        }
        yield_to_batch().await;
    }
    accepted
}

async fn yield_to_batch() {
    for _ in 0..3 {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn small_and_large_writes_arrive_in_order_before_the_close() {
    let (mut stream, mut peer) = connect_pair().await;
    let sizes = [1, 4095, 1, 4096, 4097, 7, 300_000, 9, 2000, 2000, 2000, 5];
    let writes: Vec<_> = sizes.into_iter().zip(0..).map(|(size, byte)| vec![byte; size]).collect();
    let write = async {
        for bytes in &writes {
            stream.write_all(bytes).await.unwrap();
        }
        stream.shutdown().await.unwrap();
    };
    let mut read = Vec::new();
    with_timeout(async { tokio::join!(write, peer.read_to_end(&mut read)) }).await.1.unwrap();
    assert!(read == writes.concat());
}

#[tokio::test]
async fn bytes_that_found_the_socket_full_are_sent_without_a_further_call() {
    let (mut stream, mut peer) = connect_pair().await;
    let accepted = fill_socket(&mut stream).await;
    let mut read = vec![0; accepted.len()];
    with_timeout(peer.read_exact(&mut read)).await.unwrap();
    assert!(read == accepted);
}

#[tokio::test]
async fn dropping_sends_the_buffered_bytes() {
    let (mut stream, peer) = connect_pair().await;
    stream.write_all(b"last bytes").await.unwrap();
    drop(stream);
    assert_eq!(RawConnection(peer).read_to_end().await, "last bytes");
}

#[tokio::test]
async fn dropping_closes_the_socket_of_a_peer_that_does_not_read() {
    let (mut stream, mut peer) = connect_pair().await;
    fill_socket(&mut stream).await;
    drop(stream);
    wait_until("the socket is closed", async || peer.write(b"?").await.err()).await;
}

#[tokio::test]
async fn a_reset_reported_to_the_batch_does_not_read_as_an_orderly_close() {
    let (mut stream, peer) = connect_pair().await;
    SockRef::from(&peer).set_linger(Some(Duration::ZERO)).unwrap();
    drop(peer);
    stream.write_all(b"unread").await.unwrap();
    yield_to_batch().await;
    let read = with_timeout(stream.read(&mut [0])).await;
    assert_eq!(read.unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert!(stream.write_all(b"more").await.is_err());
}
