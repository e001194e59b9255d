//! Concatenates `migrations/functions/*.sql` into one script, which `db::migration` embeds.

use std::{env, error::Error, fs, io, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    // `sqlx::migrate!` tracks the files that it has read, but does not detect a new file.
    println!("cargo::rerun-if-changed=migrations");
    let entries = fs::read_dir("migrations/functions")?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "sql"));
    paths.sort();
    let script = paths.iter().map(fs::read_to_string).collect::<io::Result<String>>()?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("functions.sql"), script)?)
}
