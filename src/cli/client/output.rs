//! Prints responses as tables and text, or unchanged with `--json`.

use comfy_table::{Table, presets};
use serde::Serialize;

use super::{CliResult, Client, Listing, Parsed};
use crate::{
    cli::terminal::{self, escape_json, escape_text},
    model::{Scope, Timestamp},
};

const MAX_CELL_CHARS: usize = 60;

pub const ALERT_SECRET: &str = "ONEGATE_ALERT_SECRET";

/// Formats a field of a response so that it is safe to print. `null` is the empty string.
pub trait FormatField {
    fn to_json_text(&self) -> String;

    /// A string without its quotes, a list of strings with commas, and anything else as JSON.
    fn to_text(&self) -> String {
        let json = self.to_json_text();
        let join = |_| serde_json::from_str::<Vec<String>>(&json).map(|items| items.join(", "));
        let text = serde_json::from_str::<String>(&json).or_else(join);
        text.map_or(json, |text| escape_text(&text))
    }
}

impl<T: Serialize> FormatField for T {
    fn to_json_text(&self) -> String {
        let json = serde_json::to_string(self).ok().filter(|json| json != "null");
        json.as_deref().map(escape_json).unwrap_or_default()
    }
}

impl Client {
    /// `text` must be safe to print; see [`FormatField`].
    pub fn print_result<T>(&self, response: &Parsed<T>, text: impl Into<String>) -> CliResult {
        Ok(terminal::print(if self.json { response.format_json() } else { text.into() })?)
    }

    pub fn print_table<T, const N: usize>(
        &self,
        Listing { list_key, items, next_cursor }: &Listing<T>,
        header: [&str; N],
        format_row: impl Fn(&T) -> [String; N],
    ) -> CliResult {
        if self.json {
            let items = items.iter().map(Parsed::format_json).collect::<Vec<_>>().join(",");
            let cursor = escape_json(&serde_json::to_string(next_cursor)?);
            return Ok(terminal::print(format!(
                r#"{{"{list_key}":[{items}],"nextCursor":{cursor}}}"#
            ))?);
        }
        if items.is_empty() {
            terminal::print_note(&format!("No {list_key}."));
            return Ok(());
        }
        let format_cell =
            |cell: String| if cell.is_empty() { "-".into() } else { escape_text(&cell) };
        let rows = items.iter().map(|item| format_row(item).map(format_cell));
        terminal::print(format_columns([header.map(Into::into)].into_iter().chain(rows)))?;
        if next_cursor.is_some() {
            terminal::print_note("There are more; raise --limit to see them.");
        }
        Ok(())
    }
}

/// One line for each field that has a value.
pub fn format_details(fields: &[(&str, &dyn FormatField)]) -> String {
    let rows = fields.iter().map(|&(label, value)| [label.to_owned(), value.to_text()]);
    format_columns(rows.filter(|[_, value]| !value.is_empty()))
}

/// Secrets that only this response contains, as lines for an environment file.
pub fn format_secrets(secrets: &[(&str, Option<&str>)]) -> String {
    let format_line =
        |&(name, secret): &(&str, Option<&str>)| Some(format!("\n{name}={}", escape_text(secret?)));
    let lines: String = secrets.iter().filter_map(format_line).collect();
    if lines.is_empty() { lines } else { format!("\n\nShown only this once:{lines}") }
}

/// To the second, in a format that flags accept. Empty for `None`.
pub fn format_time(time: impl Into<Option<Timestamp>>) -> String {
    time.into().map(|time| time.0.format("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default()
}

/// Such as `crm/live/acme` or `*/*/acme`. Unset parts at the end are omitted.
pub fn format_scope(Scope { app, env, portal }: &Scope) -> String {
    let parts = [app, env, portal];
    let part_count = parts.iter().rposition(|part| part.is_some()).map_or(0, |last| last + 1);
    let parts = parts[..part_count].iter().map(|part| part.as_deref().unwrap_or("*"));
    escape_text(&parts.collect::<Vec<_>>().join("/"))
}

pub fn truncate_cell(text: &str) -> String {
    crate::model::truncate_text(&escape_text(text), MAX_CELL_CHARS)
}

fn format_columns<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    // The last column needs no padding, and may be wider than the library can measure.
    let (mut table, mut last_cells) = (Table::new(), Vec::new());
    for row in rows {
        let mut row = Vec::from(row);
        last_cells.extend(row.pop());
        table.add_row(row);
    }
    for column in table.load_style(presets::NOTHING).column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.lines().zip(last_cells).map(|(line, last)| line + &last).collect::<Vec<_>>().join("\n")
}
