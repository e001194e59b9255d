//! Writing to a terminal, or to a pipe that may have closed.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Formats untrusted text as one line. Characters that could move the cursor, start an escape
/// sequence or reorder the displayed text are escaped.
pub fn escape_text(text: &str) -> String {
    escape_with(text, |c| c.escape_default().to_string())
}

/// Like [`escape_text`], but the result is equivalent JSON.
pub fn escape_json(json: &str) -> String {
    escape_with(json, |c| match c {
        // Valid JSON has these only between its tokens, and the others only inside strings.
        '\n' | '\r' | '\t' => " ".into(),
        _ => format!("\\u{:04x}", u32::from(c)),
    })
}

fn escape_with(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        let is_layout = matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if c.is_control() || is_layout {
            line.push_str(&escape(c));
        } else {
            line.push(c);
        }
    }
    line
}

/// Like `println!`, but a broken pipe, as after `| head`, is not an error.
pub fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    let pretty = serde_json::to_string_pretty(value)?;
    print(pretty.lines().map(escape_json).collect::<Vec<_>>().join("\n"))
}

pub fn print_error(message: &str) {
    print_note(&format!("error: {message}"));
}

/// Writes one line to standard error, so that it does not mix with the output that a script parses.
pub fn print_note(message: &str) {
    // There is nowhere left to report a failure of this write.
    let _ = writeln!(io::stderr(), "{}", escape_text(message));
}
