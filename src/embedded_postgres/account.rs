//! The user that the server runs as. Postgres refuses to run as root.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::error::{Error, to_io_error};

#[derive(Clone, Copy, Debug)]
pub(super) enum Account {
    /// The user that runs the gateway.
    Current,
    /// An unprivileged user, because the gateway runs as root.
    Unprivileged { uid: u32, gid: u32 },
}

impl Account {
    /// Selects the user for the server whose files are in `home`, and makes it their owner.
    pub async fn for_server_in(home: &Path) -> Result<Self, Error> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Current);
        }
        // Keeping the owner means that one run under sudo does not take a directory from its user.
        let owner = home.metadata().map_err(to_io_error("read", home))?;
        if owner.uid() != 0 {
            return Ok(Self::Unprivileged { uid: owner.uid(), gid: owner.gid() });
        }
        for name in ["postgres", "nobody"] {
            if let (Some(uid), Some(gid)) =
                (look_up_id("-u", name).await, look_up_id("-g", name).await)
            {
                let account = Self::Unprivileged { uid, gid };
                account.change_owner(home).await?;
                return Ok(account);
            }
        }
        Err(Error::NoAccount)
    }

    /// Makes this user the owner of `dir` recursively.
    pub async fn change_owner(self, dir: &Path) -> Result<(), Error> {
        let Self::Unprivileged { uid, gid } = self else { return Ok(()) };
        let mut chown = Command::new("chown");
        chown.arg("-Rh").arg(format!("{uid}:{gid}")).arg(dir);
        run_command(chown).await.map(drop).map_err(to_io_error("change the owner of", dir))
    }

    /// A command that runs as this user and sees none of the gateway's secrets or `PG*` settings.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let inherited =
            std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH");
        let mut command = Command::new(program);
        command.env_clear().envs(inherited).env("LC_ALL", "C").current_dir("/");
        if let Self::Unprivileged { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }
}

/// Runs a command to completion and returns its trimmed output.
pub(super) async fn run_command(command: Command) -> io::Result<String> {
    let output = tokio::process::Command::from(command).output().await?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(io::Error::other(text(&output.stderr)))
    }
}

async fn look_up_id(flag: &str, user: &str) -> Option<u32> {
    let mut id = Command::new("id");
    id.args([flag, user]);
    run_command(id).await.ok()?.parse().ok()
}
