//! Reading the manifest file that a command is given.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

use super::terminal;
use crate::{
    manifest::{self, Rules},
    model::{Manifest, Problem},
};

pub const DEFAULT_MANIFEST: &str = "onegate.json";

/// Reads a manifest file without validating its contents.
pub fn read(path: &Path) -> Result<Value, Problem> {
    let mut bytes = Vec::new();
    // One byte past the limit is enough to reject the file.
    File::open(path)
        .and_then(|file| file.take(manifest::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new("", format!("cannot read the file: {error}")))?;
    manifest::read_file_bytes(&bytes)
}

/// The app that a manifest of either form names, whether or not the rest is valid.
pub fn find_slug(document: &Value) -> Option<&str> {
    match document.get("scheduledJobs") {
        Some(_) => document["id"].as_str(),
        None => document["app"]["slug"].as_str(),
    }
}

/// The file's JSON, and the validated manifest.
pub fn load(path: &Path, rules: &Rules) -> Result<(Value, Manifest), Vec<Problem>> {
    let document = read(path).map_err(|problem| vec![problem])?;
    let manifest = manifest::parse(&document, rules)?;
    Ok((document, manifest))
}

/// Lists a file's problems on standard error.
pub fn print_problems(path: &Path, problems: &[Problem]) {
    for problem in problems {
        terminal::print_error(&format!("{}: {problem}", path.display()));
    }
}
