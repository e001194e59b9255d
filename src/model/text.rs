//! Formatting helpers for messages.

use indicatif::HumanFloatCount;

const MAX_QUOTED_CHARS: usize = 60;

/// Untrusted text for a message: in quotes, with control characters escaped, and truncated if long.
pub fn quote_text(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A message that may contain untrusted text, as one line of about `max_chars` characters.
/// The middle is omitted, since the cause is often at the end.
pub fn format_one_line(message: &str, max_chars: usize) -> String {
    let width = |c: char| if c.is_control() { c.escape_debug().len() } else { 1 };
    let bytes_within = |remaining: usize, chars: &mut dyn Iterator<Item = char>| -> usize {
        let fits = |remaining: &mut usize, c: char| {
            *remaining = remaining.checked_sub(width(c))?;
            Some(c.len_utf8())
        };
        chars.scan(remaining, fits).sum()
    };
    let (start, rest) = message.split_at(bytes_within(max_chars / 2, &mut message.chars()));
    let (omitted, end) =
        rest.split_at(rest.len() - bytes_within(max_chars / 2, &mut rest.chars().rev()));
    let mut line = String::new();
    for c in [start, if omitted.is_empty() { "" } else { "..." }, end].concat().chars() {
        if c.is_control() { line.extend(c.escape_debug()) } else { line.push(c) }
    }
    line
}

/// The known word that `given` is most likely a misspelling of, if any is close.
pub fn find_closest_match<'a>(
    given: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let letters = |word: &str| -> String {
        let letters = word.chars().take(MAX_QUOTED_CHARS).filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let given = letters(given);
    let similarity = |word: &str| {
        let word = letters(word);
        let similarity = strsim::normalized_damerau_levenshtein(&given, &word);
        // `timeout` is far from `timeoutSeconds` by edit distance, but is an obvious match.
        let is_substring = given.len() >= 4 && word.contains(&given);
        if is_substring { 0.6 + 0.4 * similarity } else { similarity }
    };
    let scored = known.into_iter().map(|word| (similarity(word), word));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// A message suffix that offers `suggestion`; empty without one.
pub fn format_suggestion(suggestion: Option<&str>) -> String {
    suggestion.map(|word| format!("; did you mean {}?", quote_text(word))).unwrap_or_default()
}

/// The numeric types that are shown to people. Templates pass them by reference.
pub trait Number: Copy {
    fn to_f64(self) -> f64;
}

macro_rules! impl_number {
    ($($type:ty),*) => {
        $(impl Number for $type {
            fn to_f64(self) -> f64 {
                self as f64
            }
        })*
    };
}

impl_number!(i32, i64, u32, u64, usize, f64);

impl<T: Number> Number for &T {
    fn to_f64(self) -> f64 {
        (*self).to_f64()
    }
}

/// With a comma between thousands.
pub fn format_number(number: impl Number) -> String {
    HumanFloatCount(number.to_f64()).to_string()
}

/// Such as `1 job` or `2,100 retries`.
pub fn format_count(count: impl Number, noun: &str) -> String {
    match (format_number(count).as_str(), noun.strip_suffix("ry")) {
        ("1", _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ries"),
        (number, None) => format!("{number} {noun}s"),
    }
}

pub fn truncate_text(text: &str, max_chars: usize) -> String {
    text.char_indices()
        .nth(max_chars)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A status or an outcome, as the API spells it.
pub fn format_variant(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_one_line_escapes_control_characters_and_keeps_both_ends() {
        assert_eq!(format_one_line("é\n\"\0", 10), r#"é\n"\0"#);
        assert_eq!(format_one_line("0123456789", 10), "0123456789");
        assert_eq!(format_one_line(&format!("start{}cause", "é".repeat(99)), 10), "start...cause");
    }

    #[test]
    fn counts_have_thousands_separators_and_plural_nouns() {
        assert_eq!([format_number(1_000_000), format_number(12.5)], ["1,000,000", "12.5"]);
        assert_eq!(
            [0, 1, 2100].map(|count| format_count(count, "retry")),
            ["0 retries", "1 retry", "2,100 retries"]
        );
    }
}
