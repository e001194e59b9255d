use std::io;
use std::path::{Path, PathBuf};

/// Each message is self-contained: it includes its cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "another onegate is using the data directory {}; stop it, or give this one its own --data-dir",
        .0.display()
    )]
    DirectoryInUse(PathBuf),
    #[error("Postgres processes from an earlier run are still using {}; stop them and start again", .0.display())]
    StillRunning(PathBuf),
    #[error("{} does not contain a Postgres version; restore the data directory, or delete it to create a new database", .0.display())]
    UnreadableVersion(PathBuf),
    #[error(
        "the data directory was created by PostgreSQL {major}, which is not installed; install it with `{install}`"
    )]
    MajorMissing { major: u32, install: String },
    #[error(
        "no suitable PostgreSQL is installed, and downloading one failed ({cause}); \
         install it with `{install}`, or set DATABASE_URL"
    )]
    Download { cause: String, install: String },
    #[error(
        "Postgres refuses to run as root, and there is no user `postgres` or `nobody` to run it as; \
         start onegate as an unprivileged user"
    )]
    NoAccount,
    #[error("the embedded Postgres did not start: {log}")]
    DidNotStart { log: String },
    #[error("the embedded Postgres ended unexpectedly: {log}")]
    Ended { log: String },
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

/// For `map_err`: adds the failed `action` and its `path` to an I/O error.
pub(super) fn to_io_error(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause }
}
