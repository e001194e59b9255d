//! Finds the directory that contains `postgres` and `initdb`.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use super::account::{Account, run_command};
use super::download;
use super::error::Error;

const MIN_MAJOR_VERSION: u32 = 15;

/// Where packages install servers outside the PATH: parent directory, name prefix, and subdirectory.
const PACKAGE_DIRECTORIES: [(&str, &str, &str); 6] = [
    ("/usr/lib/postgresql", "", "bin"), // Debian, Ubuntu
    ("/usr", "pgsql-", "bin"),          // RHEL and its derivatives
    ("/usr/libexec", "postgresql", ""), // Alpine
    ("/opt/homebrew/opt", "postgresql", "bin"),
    ("/usr/local/opt", "postgresql", "bin"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql", "bin"),
];

/// A server that `account` can run. An existing cluster can only be opened by its own `cluster_major_version`.
pub(super) async fn find(
    cluster_major_version: Option<u32>,
    account: Account,
) -> Result<PathBuf, Error> {
    let is_compatible =
        |major| cluster_major_version.map_or(major >= MIN_MAJOR_VERSION, |needed| major == needed);
    for bin_dir in list_bin_dirs(account).await {
        if query_major_version(&bin_dir, account).await.is_ok_and(is_compatible) {
            return Ok(bin_dir);
        }
    }

    let install = format_install_command(cluster_major_version, &read_os_release());
    if let Some(major) = cluster_major_version.filter(|major| *major != download::MAJOR) {
        return Err(Error::MajorMissing { major, install });
    }
    let failed = |cause| Error::Download { cause, install: install.clone() };
    let bin_dir = download::ensure_downloaded().await.map_err(|cause| failed(cause.to_string()))?;
    // The release links to system libraries, which may be missing.
    query_major_version(&bin_dir, account)
        .await
        .map_err(|cause| failed(format!("it does not run here: {cause}")))?;
    Ok(bin_dir)
}

/// Directories that contain a server, the preferred one first.
async fn list_bin_dirs(account: Account) -> Vec<PathBuf> {
    let mut dirs: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let mut pg_config = account.command("pg_config");
    pg_config.arg("--bindir");
    dirs.extend(run_command(pg_config).await.map(PathBuf::from));
    for (parent, prefix, bin) in PACKAGE_DIRECTORIES {
        let entries = Path::new(parent).read_dir().into_iter().flatten().flatten();
        let mut versions: Vec<_> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .collect();
        versions
            .sort_by_key(|entry| Reverse(parse_first_number(&entry.file_name().to_string_lossy())));
        dirs.extend(versions.iter().map(|entry| entry.path().join(bin)));
    }
    dirs.retain(|dir| {
        dir.is_absolute() && dir.join("postgres").is_file() && dir.join("initdb").is_file()
    });
    dirs
}

/// Runs as `account`, which also rules out a server that only root can execute.
async fn query_major_version(bin_dir: &Path, account: Account) -> io::Result<u32> {
    let mut postgres = account.command(bin_dir.join("postgres"));
    postgres.arg("--version");
    let version = run_command(postgres).await?;
    parse_first_number(&version)
        .ok_or_else(|| io::Error::other(format!("no version in {version:?}")))
}

fn parse_first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

fn read_os_release() -> String {
    std::fs::read_to_string("/etc/os-release").unwrap_or_default()
}

/// The command that installs `major`, or any recent server, on the system that `os_release` describes.
fn format_install_command(major: Option<u32>, os_release: &str) -> String {
    let is =
        |family| os_release.lines().any(|line| line.starts_with("ID") && line.contains(family));
    let pinned = major.unwrap_or(download::MAJOR);
    match major {
        Some(major) if is("debian") => format!("sudo apt-get install postgresql-{major}"),
        None if is("debian") => "sudo apt-get install postgresql".to_owned(),
        None if is("rhel") => "sudo dnf module install postgresql:16/server".to_owned(),
        None if is("fedora") => "sudo dnf install postgresql-server".to_owned(),
        _ if is("rhel") || is("fedora") => format!("sudo dnf install postgresql{pinned}-server"),
        _ if is("suse") => format!("sudo zypper install postgresql{pinned}-server"),
        _ if is("alpine") => format!("sudo apk add postgresql{pinned}"),
        None if is("arch") => "sudo pacman -S postgresql".to_owned(),
        _ => format!("brew install postgresql@{pinned}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_read_from_any_vendors_banner() {
        assert_eq!(
            parse_first_number("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)"),
            Some(15)
        );
        assert_eq!(parse_first_number("postgres (PostgreSQL) 19beta1"), Some(19));
        assert_eq!(parse_first_number("postgresql"), None);
    }

    #[test]
    fn the_install_command_fits_the_system_and_the_needed_version() {
        let ubuntu = "NAME=\"Ubuntu\"\nID=ubuntu\nID_LIKE=debian\n";
        assert_eq!(format_install_command(None, ubuntu), "sudo apt-get install postgresql");
        assert_eq!(format_install_command(Some(16), ubuntu), "sudo apt-get install postgresql-16");
        assert_eq!(
            format_install_command(None, "ID=fedora\n"),
            "sudo dnf install postgresql-server"
        );
        assert_eq!(format_install_command(Some(16), "ID=alpine\n"), "sudo apk add postgresql16");
        assert_eq!(format_install_command(Some(16), ""), "brew install postgresql@16");
    }
}
