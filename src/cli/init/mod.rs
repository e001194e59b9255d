//! `onegate init`: a manifest and an app that handles its jobs.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{anyhow, ensure};
use clap::Args;

use super::{
    manifest_file::DEFAULT_MANIFEST,
    terminal::{self, escape_text},
};
use crate::{config::DEFAULT_DATA_DIR, cron::canonicalize_zone, manifest};

const EXAMPLES: &str = "Examples:
  onegate init
  onegate init my-app --slug crm --time-zone Europe/Berlin

It replaces no file.";

const SCHEMA_FILE: &str = "onegate.schema.json";
const FALLBACK_SLUG: &str = "app";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct InitArgs {
    /// Created if it does not exist
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// The app's slug [default: from the directory's name]
    #[arg(long, value_parser = parse_slug)]
    slug: Option<String>,
    /// The sample schedule's zone, an IANA name [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = canonicalize_zone)]
    time_zone: Option<String>,
}

fn parse_slug(text: &str) -> Result<String, String> {
    manifest::check_slug(text).map(|()| text.into())
}

pub fn run(args: InitArgs) -> anyhow::Result<()> {
    let directory = &args.directory;
    let manifest_path = directory.join(DEFAULT_MANIFEST);
    ensure!(!manifest_path.exists(), "{} already exists", manifest_path.display());
    let cannot_write = |error| anyhow!("cannot write in {}: {error}", directory.display());
    fs::create_dir_all(directory).map_err(cannot_write)?;
    let slug = args.slug.or_else(|| derive_slug(directory)).unwrap_or_else(|| FALLBACK_SLUG.into());
    let zone = args.time_zone.or_else(detect_local_zone).unwrap_or_else(|| "UTC".into());
    // Neither a slug nor a zone's name contains anything that JSON escapes.
    let render = |template: &str| template.replace("{slug}", &slug).replace("{zone}", &zone);

    let files = [
        (DEFAULT_MANIFEST, render(include_str!("manifest.json"))),
        (SCHEMA_FILE, format!("{:#}\n", manifest::json_schema())),
        ("app.mjs", include_str!("app.mjs").into()),
        ("package.json", render(include_str!("npm-package.json"))),
    ];
    for (name, text) in files {
        let created = create_if_missing(&directory.join(name), &text).map_err(cannot_write)?;
        terminal::print(format!("{} {name}", if created { "Wrote" } else { "Kept your" }))?;
    }
    ignore_data_directory(&directory.join(".gitignore")).map_err(cannot_write)?;

    let location = match directory.to_string_lossy().as_ref() {
        "." => String::new(),
        directory => format!(" in {}", escape_text(directory)),
    };
    Ok(terminal::print(format!(
        r#"
The app is {slug}, and its schedule follows {zone}. Next{location}:

  # Once, with the file that `npm pack` makes in onegate's sdk directory:
  npm install path/to/onegate-sdk-{version}.tgz
  # Each in a terminal of its own:
  onegate dev
  node --env-file={DEFAULT_DATA_DIR}/dev.env app.mjs
  onegate enqueue greet '{{"name": "Ada"}}' --wait"#,
        version = env!("CARGO_PKG_VERSION"),
    ))?)
}

fn derive_slug(directory: &Path) -> Option<String> {
    let name = directory.canonicalize().ok()?.file_name()?.to_str()?.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    parse_slug(&words.collect::<Vec<_>>().join("-")).ok()
}

fn detect_local_zone() -> Option<String> {
    let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok())?;
    canonicalize_zone(name.trim_start_matches(':')).ok()
}

/// Returns false if `path` already exists.
fn create_if_missing(path: &Path, text: &str) -> io::Result<bool> {
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}

/// The data directory contains secrets.
fn ignore_data_directory(path: &Path) -> io::Result<()> {
    if create_if_missing(path, &format!("{DEFAULT_DATA_DIR}/\nnode_modules/\n"))? {
        return Ok(());
    }
    let rules = String::from_utf8_lossy_owned(fs::read(path)?);
    if rules.lines().any(|rule| rule.trim().trim_matches('/') == DEFAULT_DATA_DIR) {
        return Ok(());
    }
    let separator = if rules.is_empty() || rules.ends_with('\n') { "" } else { "\n" };
    writeln!(File::options().append(true).open(path)?, "{separator}{DEFAULT_DATA_DIR}/")
}
