//! Responses of the API, deserialized to its own types.

use std::{collections::BTreeMap, ops::Deref};

use serde::{Deserialize, Deserializer, de, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{api::ListItem, cli::terminal::escape_json};

/// A value and the JSON text that it was parsed from, which `--json` prints. The text keeps the
/// fields that this version of the CLI does not know.
pub struct Parsed<T> {
    value: T,
    json: Box<RawValue>,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { value: serde_json::from_str(json.get()).map_err(de::Error::custom)?, json })
    }
}

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Parsed<T> {
    /// The JSON as the gateway sent it, on one line that is safe to print.
    pub fn format_json(&self) -> String {
        escape_json(self.json.get())
    }

    /// Parses the same text as another type.
    pub fn reparse<U: DeserializeOwned>(&self) -> serde_json::Result<U> {
        serde_json::from_str(self.json.get())
    }
}

/// Items from one or more pages.
pub struct Listing<T> {
    /// The field that contains the items in JSON.
    pub list_key: &'static str,
    pub items: Vec<Parsed<T>>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageEnd {
    next_cursor: Option<String>,
}

impl<'de, T: ListItem + DeserializeOwned> Deserialize<'de> for Listing<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let page = Parsed::<BTreeMap<String, Box<RawValue>>>::deserialize(deserializer)?;
        let items = page.get(T::LIST_KEY).ok_or_else(|| de::Error::missing_field(T::LIST_KEY))?;
        let PageEnd { next_cursor } = page.reparse().map_err(de::Error::custom)?;
        let items = serde_json::from_str(items.get()).map_err(de::Error::custom)?;
        Ok(Self { list_key: T::LIST_KEY, items, next_cursor })
    }
}
