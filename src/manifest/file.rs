//! From a manifest file's bytes to JSON.

use std::{collections::HashSet, fmt};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::model::{Problem, quote_text};

/// In bytes.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// Accepts UTF-8, or UTF-16 with a byte-order mark.
pub fn read_file_bytes(bytes: &[u8]) -> Result<Value, Problem> {
    let reject = |message: String| Err(Problem::new("", message));
    if bytes.len() > MAX_FILE_BYTES {
        return reject(format!("a manifest may be at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return reject(format!(
            "line {line}: not valid {}; save the file as UTF-8",
            encoding.name()
        ));
    }
    if text.trim().is_empty() {
        return reject("the file is empty".to_owned());
    }
    serde_json::from_str::<UniqueKeys>(&text)
        .and_then(|_| serde_json::from_str(&text))
        .or_else(|error| reject(describe_json_error(&error, &text)))
}

fn describe_json_error(error: &serde_json::Error, text: &str) -> String {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    // serde_json counts columns in bytes, editors in characters.
    let (before, rest) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    let cause = message.trim_end_matches(&position);
    let hint = match rest.chars().next().filter(|_| error.is_syntax()) {
        _ if cause == "trailing comma" => "; remove the comma after the last entry",
        Some('/' | '#') => "; JSON has no comments",
        Some('\'' | '‘' | '’' | '“' | '”' | '„') => "; JSON needs straight double quotes",
        Some('`') => "; remove the Markdown fence around the JSON",
        Some(c)
            if c.is_alphabetic() && matches!(cause, "expected value" | "key must be a string") =>
        {
            "; a bare word is not JSON, so write a number or put it in double quotes"
        }
        Some('\0') => "; save the file as UTF-8",
        Some(c) if c.is_whitespace() && !c.is_ascii() => "; this is not an ordinary space",
        _ => "",
    };
    format!("line {}, column {}: {cause}{hint}", error.line(), before.chars().count() + 1)
}

/// Any JSON in which no object repeats a key. `Value` would silently keep the last one.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept_scalars {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept_scalars! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                let key = quote_text(&key);
                return Err(de::Error::custom(format!(
                    "the key {key} appears twice in one object"
                )));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}
