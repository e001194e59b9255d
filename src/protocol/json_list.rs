//! Reading the start of a JSON list, at a cost independent of its length.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

/// Up to `max_items` items of a list.
pub fn parse_first_items<'a, T: Deserialize<'a>>(
    list: &'a RawValue,
    max_items: usize,
) -> serde_json::Result<Vec<T>> {
    // serde's own message would repeat a string in full, at up to six times its size.
    if !list.get().starts_with('[') {
        return Err(de::Error::custom("expected a list"));
    }
    let mut items = Vec::new();
    match list.deserialize_seq(Collector { items: &mut items, max_items }) {
        // serde_json reports an error for a list that is not read to its end.
        Err(error) if items.len() < max_items => Err(error),
        _ => Ok(items),
    }
}

struct Collector<'a, T> {
    items: &'a mut Vec<T>,
    max_items: usize,
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Collector<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while self.items.len() < self.max_items
            && let Some(item) = list.next_element()?
        {
            self.items.push(item);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_the_first_items_is_not_read() {
        let read = |json, max_items| {
            parse_first_items::<u8>(serde_json::from_str(json).unwrap(), max_items).ok()
        };
        assert_eq!(read(r#"[1, 2, "x"]"#, 2), Some(vec![1, 2]));
        assert_eq!(read(" [1]", 2), Some(vec![1]));
        assert_eq!([read(r#"[1, 2, "x"]"#, 3), read(r#""[1]""#, 1)], [None, None]);
    }
}
