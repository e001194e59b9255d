//! A real PostgreSQL server that lives in the data directory and runs for as long as this process.
//!
//! It serves one gateway on one machine, and nothing backs it up. `docs/embedded-postgres.md`
//! describes it for users.

mod account;
mod binaries;
mod data_directory;
mod download;
mod error;
mod pid_file;
mod socket_dir;
mod supervisor;

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use account::Account;
use data_directory::DataDirectory;
pub use error::Error;
use socket_dir::SocketDir;
use supervisor::Supervisor;

const DATABASE: &str = "onegate";
/// Not `onegate`: a role of that name would put the schema `onegate` on the search path.
const SUPERUSER: &str = "postgres";
/// Only names the socket file. Nothing listens on TCP.
const PORT: u16 = 5432;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A running server. It stops when this value is dropped or the process ends, however that happens,
/// and it outlives the thread and the runtime that started it.
#[derive(Debug)]
pub struct EmbeddedPostgres {
    supervisor: Supervisor,
    socket_dir: SocketDir,
    postmaster_pid: u32,
    _directory: DataDirectory,
}

impl EmbeddedPostgres {
    /// Starts the server of `data_dir`, creating the directory and the database if they are missing.
    /// Returns once it accepts connections, which includes any crash recovery.
    pub async fn start(data_dir: &Path) -> Result<Self, Error> {
        let directory = DataDirectory::lock(data_dir).await?;
        Self::launch(directory, SocketDir::create()?).await
    }

    /// Starts a server whose files are all deleted when it stops, also if this value is never dropped.
    pub async fn start_temporary() -> Result<Self, Error> {
        // The supervisor removes the socket's directory when it exits, including the data.
        let socket_dir = SocketDir::create()?;
        let path = socket_dir.path().to_owned();
        Self::launch(DataDirectory::lock(&path).await?, socket_dir).await.inspect_err(|_| {
            let _ = std::fs::remove_dir_all(&path);
        })
    }

    async fn launch(directory: DataDirectory, socket_dir: SocketDir) -> Result<Self, Error> {
        let home = directory.lock_server_home().await?;
        let account = Account::for_server_in(&directory.server_home()).await?;
        let bin_dir = binaries::find(directory.read_major_version()?, account).await?;
        account.change_owner(socket_dir.path()).await?;
        let supervisor = Supervisor::spawn(&directory, home, &bin_dir, socket_dir.path(), account)?;

        let postmaster_pid = loop {
            if let Some(running) =
                directory.read_pid_file().filter(|file| file.is_ready_in(socket_dir.path()))
            {
                break running.pid();
            }
            if let Ok(log) = tokio::time::timeout(POLL_INTERVAL, supervisor.wait_for_exit()).await {
                return Err(Error::DidNotStart { log });
            }
        };
        directory.sync()?;
        Ok(Self { supervisor, socket_dir, postmaster_pid, _directory: directory })
    }

    /// Connects to the database `onegate` as a superuser. It contains no password, and differs at each start.
    pub fn url(&self) -> String {
        let socket_dir = self.socket_dir.path().to_string_lossy();
        let host = utf8_percent_encode(&socket_dir, NON_ALPHANUMERIC);
        format!("postgres://{SUPERUSER}@{host}:{PORT}/{DATABASE}?sslmode=disable")
    }

    /// The Unix socket on which the server listens.
    pub fn socket_path(&self) -> PathBuf {
        socket_dir::get_socket_path(self.socket_dir.path())
    }

    pub fn postmaster_pid(&self) -> u32 {
        self.postmaster_pid
    }

    /// Resolves if the server exits without [`Self::stop`], with the end of its log. Cancel-safe.
    pub async fn wait_for_exit(&self) -> Error {
        Error::Ended { log: self.supervisor.wait_for_exit().await }
    }

    /// Closes all connections, writes a checkpoint and returns when the server has exited.
    pub async fn stop(self) {
        self.supervisor.stop().await;
    }
}
