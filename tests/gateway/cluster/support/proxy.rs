//! A TCP proxy in front of Postgres, which can cut or stall the link.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
};

use crate::harness::{Database, get_shared_postgres};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkState {
    Open,
    /// Every connection is closed, old or new.
    Cut,
    /// Nothing passes, not even a close. What was sent arrives once the link opens.
    Stalled,
}

#[derive(Clone)]
pub struct Proxy {
    /// The database, as reached through the proxy.
    pub database: Database,
    state: watch::Sender<LinkState>,
    pending_fault: Arc<Mutex<Option<(&'static str, LinkState)>>>,
}

impl Proxy {
    /// Proxies `database` on the shared server, with the same lease setting.
    pub async fn start_for(database: &Database) -> Self {
        let socket = get_shared_postgres().await.socket_path();
        let mut proxy = Self::start(&socket, &database.name).await;
        proxy.database.lease = database.lease;
        proxy
    }

    pub async fn start(socket: &Path, name: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("postgres://postgres@{address}/{name}?sslmode=disable");
        let proxy = Self {
            database: Database::from_url(name, url),
            state: watch::Sender::new(LinkState::Open),
            pending_fault: Arc::default(),
        };
        tokio::spawn(proxy.clone().accept(listener, socket.into()));
        proxy
    }

    pub fn set_state(&self, state: LinkState) {
        *self.pending_fault.lock() = None;
        self.state.send_replace(state);
    }

    /// Breaks the link when Postgres next replies to a call of `function`, so that the caller never
    /// learns of its commit. The future resolves when that has happened.
    pub fn drop_reply_of(
        &self,
        function: &'static str,
        state: LinkState,
    ) -> impl Future<Output = ()> + use<> {
        let mut changes = self.state.subscribe();
        *self.pending_fault.lock() = Some((function, state));
        async move { _ = changes.wait_for(|now| *now == state).await }
    }

    async fn accept(self, listener: TcpListener, socket: PathBuf) {
        while let Ok((client, _)) = listener.accept().await {
            let (proxy, socket) = (self.clone(), socket.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = proxy.wait_until(LinkState::Cut) => {}
                    _ = proxy.relay(client, &socket) => {}
                }
            });
        }
    }

    async fn wait_until(&self, state: LinkState) {
        _ = self.state.subscribe().wait_for(|now| *now == state).await;
    }

    async fn relay(&self, mut client: TcpStream, socket: &Path) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut server = UnixStream::connect(socket).await?;
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
            (client.split(), server.split());
        // Only a Parse message contains the statement's text, and each hot statement has its own connection.
        let (parsed, is_executing) = (Mutex::new(String::new()), Mutex::new(false));
        let requests = async {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let read = from_client.read(&mut buffer).await.unwrap_or(0);
                self.wait_until(LinkState::Open).await;
                match &buffer[..read] {
                    [] => return io::Result::Ok(()),
                    parse @ [b'P', ..] if parsed.lock().len() < 1 << 16 => {
                        parsed.lock().push_str(&String::from_utf8_lossy(parse))
                    }
                    [b'B', ..] => *is_executing.lock() = true,
                    _ => {}
                }
                to_server.write_all(&buffer[..read]).await?;
            }
        };
        let replies = async {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let read = from_server.read(&mut buffer).await.unwrap_or(0);
                if std::mem::take(&mut *is_executing.lock()) {
                    self.inject_pending_fault(&parsed.lock());
                }
                self.wait_until(LinkState::Open).await;
                if read == 0 {
                    return io::Result::Ok(());
                }
                to_client.write_all(&buffer[..read]).await?;
            }
        };
        tokio::select! {
            result = requests => result,
            result = replies => result,
        }
    }

    fn inject_pending_fault(&self, statements: &str) {
        let calls = |function: &str| statements.contains(&format!("onegate.{function}("));
        if let Some((_, state)) = self.pending_fault.lock().take_if(|(function, _)| calls(function))
        {
            self.state.send_replace(state);
        }
    }
}
