//! The data directory: its layout, its two locks, and cleanup after a crash.
//!
//! The gateway holds `onegate.lock`. Every process of the server inherits a lock on `postgres/`,
//! so that lock is free exactly when the last of them has exited. A process id could not tell us that:
//! it may belong to a zombie, or to something else after a reboot.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::error::{Error, to_io_error};
use super::pid_file::PidFile;
use super::{POLL_INTERVAL, socket_dir};

/// A gateway that has just been killed holds its lock until the kernel has finished with it.
const GATEWAY_EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// Long enough for an earlier server's last checkpoint on a slow disk.
const SERVER_EXIT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) struct DataDirectory {
    path: PathBuf,
    _lock: File,
}

impl DataDirectory {
    /// Creates the directory if it is missing, and locks it until the value is dropped.
    pub async fn lock(path: &Path) -> Result<Self, Error> {
        let path =
            std::path::absolute(path).map_err(to_io_error("use the data directory", path))?;
        create_private_dir(&path)?;
        let lock_path = path.join("onegate.lock");
        let lock =
            private_file_options().open(&lock_path).map_err(to_io_error("open", &lock_path))?;
        if !lock_with_timeout(GATEWAY_EXIT_TIMEOUT, &lock, &lock_path).await? {
            return Err(Error::DirectoryInUse(path));
        }

        let gitignore = path.join(".gitignore");
        if !gitignore.exists() {
            fs::write(&gitignore, "*\n").map_err(to_io_error("write", &gitignore))?;
        }
        Ok(Self { path, _lock: lock })
    }

    /// The only part that the server's user owns. The cluster is `data` inside it.
    pub fn server_home(&self) -> PathBuf {
        self.path.join("postgres")
    }

    /// Waits for an earlier server to exit, removes its stale files, and returns the locked home for the next one to inherit.
    pub async fn lock_server_home(&self) -> Result<File, Error> {
        let path = self.server_home();
        create_private_dir(&path)?;
        let home = File::open(&path).map_err(to_io_error("open", &path))?;
        // Read now, because a server that stops cleanly removes the file.
        let earlier_socket_dir =
            self.read_own_pid_file().and_then(|file| file.socket_dir().map(Path::to_owned));
        let deadline = Instant::now() + SERVER_EXIT_TIMEOUT;
        while !lock_with_timeout(20 * POLL_INTERVAL, &home, &path).await? {
            if Instant::now() > deadline {
                return Err(Error::StillRunning(path));
            }
            self.stop_orphaned_server();
        }

        if self.read_own_pid_file().is_some() {
            fs::remove_file(self.pid_path()).map_err(to_io_error("remove", &self.pid_path()))?;
        }
        // A socket that accepts connections belongs to the data directory that this one was copied from.
        if let Some(dir) = earlier_socket_dir.filter(|dir| !socket_dir::is_listening(dir)) {
            // Often gone already, and harmless if it stays.
            let _ = fs::remove_dir_all(dir);
        }
        Ok(home)
    }

    /// Covers a server whose supervisor was killed along with the gateway.
    fn stop_orphaned_server(&self) {
        // While its socket accepts connections, the process id is still the server's.
        let running = self
            .read_own_pid_file()
            .filter(|file| file.socket_dir().is_some_and(socket_dir::is_listening));
        if let Some(pid) = running.and_then(|file| Pid::from_raw(file.pid().try_into().ok()?)) {
            let _ = kill_process(pid, Signal::INT);
        }
    }

    /// Postgres itself checks the file of a server that we did not start.
    fn read_own_pid_file(&self) -> Option<PidFile> {
        self.read_pid_file().filter(|file| !file.is_foreign())
    }

    /// The major version that created the cluster, if there is one yet.
    pub fn read_major_version(&self) -> Result<Option<u32>, Error> {
        let path = self.cluster_file("PG_VERSION");
        match fs::read_to_string(&path) {
            Ok(text) => text.trim().parse().map(Some).map_err(|_| Error::UnreadableVersion(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(to_io_error("read", &path)(error)),
        }
    }

    pub fn read_pid_file(&self) -> Option<PidFile> {
        PidFile::read(&self.pid_path())
    }

    /// Creates an empty log, and keeps the previous one as `postgres.previous.log`.
    pub fn rotate_log(&self) -> Result<File, Error> {
        let path = self.path.join("postgres.log");
        if path.exists() {
            fs::rename(&path, self.path.join("postgres.previous.log"))
                .map_err(to_io_error("rename", &path))?;
        }
        private_file_options().open(&path).map_err(to_io_error("create", &path))
    }

    /// Makes a new cluster's name durable. Were it lost in a power cut, the next start would
    /// treat the cluster as unfinished and delete it.
    pub fn sync(&self) -> Result<(), Error> {
        [&self.server_home(), &self.path].into_iter().try_for_each(|dir| {
            File::open(dir).and_then(|dir| dir.sync_all()).map_err(to_io_error("sync", dir))
        })
    }

    fn pid_path(&self) -> PathBuf {
        self.cluster_file("postmaster.pid")
    }

    fn cluster_file(&self, name: &str) -> PathBuf {
        self.server_home().join("data").join(name)
    }
}

fn create_private_dir(path: &Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(to_io_error("create the directory", path))
}

fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).mode(0o600);
    options
}

/// Returns false if another process still holds the lock after `timeout`.
async fn lock_with_timeout(timeout: Duration, file: &File, path: &Path) -> Result<bool, Error> {
    let deadline = Instant::now() + timeout;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
            Err(TryLockError::Error(error)) => return Err(to_io_error("lock", path)(error)),
        }
    }
}
