//! The private directory of the server's socket. Whoever can enter it is the database's superuser.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::PORT;
use super::error::{Error, to_io_error};

/// Not in the data directory or `TMPDIR`: a socket's whole path must fit in about 100 bytes.
const PREFIX: &str = "/tmp/onegate-pg-";

#[derive(Debug)]
pub(super) struct SocketDir(PathBuf);

impl SocketDir {
    /// No other user can pre-create the directory: its name is random, and one that exists is an error.
    pub fn create() -> Result<Self, Error> {
        let path = PathBuf::from(format!("{PREFIX}{:016x}", rand::random::<u64>()));
        DirBuilder::new().mode(0o700).create(&path).map_err(to_io_error("create", &path))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for SocketDir {
    /// For a start that failed early. Once the server runs the directory is not empty, and the supervisor removes it.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

pub(super) fn get_socket_path(dir: &Path) -> PathBuf {
    dir.join(format!(".s.PGSQL.{PORT}"))
}

pub(super) fn is_listening(dir: &Path) -> bool {
    UnixStream::connect(get_socket_path(dir)).is_ok()
}

pub(super) fn has_onegate_prefix(dir: &Path) -> bool {
    let suffix = dir.to_str().and_then(|dir| dir.strip_prefix(PREFIX));
    suffix.is_some_and(|suffix| u64::from_str_radix(suffix, 16).is_ok())
}
