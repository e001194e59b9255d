//! Types that check one JSON value and describe it in the schema, from the same limits.

use std::{borrow::Cow, collections::BTreeMap};

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::report::{Location, MAX_PROBLEMS};
use crate::model::{Description, find_closest_match, format_suggestion, quote_text};

pub trait Input: JsonSchema + Sized {
    /// Returns `None` only after reporting a problem.
    fn read(value: &Value, location: &Location) -> Option<Self>;
}

/// Implements `JsonSchema` by an expression.
macro_rules! schema {
    ([$($generics:tt)*] $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}
pub(super) use schema;

/// Declares a JSON object: a struct, its reader, its known keys and its schema.
///
/// A field is `None` when it is absent, null or invalid, so that the others can still be checked.
/// `open` says whether unknown keys are ignored; `with` includes another object's keys.
macro_rules! object {
    (
        $name:ident, open: $open:literal $(, with $shared:ident: $shared_type:ty)?;
        required { $($(#[$r_meta:meta])* $r_key:literal $r_field:ident: $r_type:ty,)* }
        optional { $($(#[$o_meta:meta])* $o_key:literal $o_field:ident: $o_type:ty,)* }
    ) => {
        #[derive(schemars::JsonSchema)]
        #[schemars(extend("additionalProperties" = $open))]
        pub struct $name {
            $($(#[$r_meta])* #[schemars(rename = $r_key, required)] pub $r_field: Option<$r_type>,)*
            $($(#[$o_meta])* #[schemars(rename = $o_key)] pub $o_field: Option<$o_type>,)*
            $(#[schemars(flatten)] pub $shared: $shared_type,)?
        }

        impl $name {
            pub fn keys() -> Vec<&'static str> {
                [&[$($r_key,)* $($o_key,)*][..], $(&<$shared_type>::keys())?].concat()
            }

            pub fn read_fields(
                fields: &serde_json::Map<String, serde_json::Value>,
                location: &$crate::manifest::report::Location,
            ) -> Self {
                Self {
                    $($r_field: $crate::manifest::input::required(fields, $r_key, location),)*
                    $($o_field: $crate::manifest::input::optional(fields, $o_key, location),)*
                    $($shared: <$shared_type>::read_fields(fields, location),)?
                }
            }
        }

        impl $crate::manifest::input::Input for $name {
            fn read(value: &serde_json::Value, location: &$crate::manifest::report::Location) -> Option<Self> {
                let fields = $crate::manifest::input::as_object(value, location)?;
                if !$open {
                    $crate::manifest::input::reject_unknown_keys(fields, &Self::keys(), location);
                }
                Some(Self::read_fields(fields, location))
            }
        }
    };
}
pub(super) use object;

pub fn optional<T: Input>(
    fields: &Map<String, Value>,
    key: &str,
    location: &Location,
) -> Option<T> {
    T::read(fields.get(key).filter(|value| !value.is_null())?, &location.key(key))
}

pub fn required<T: Input>(
    fields: &Map<String, Value>,
    key: &str,
    location: &Location,
) -> Option<T> {
    let location = location.key(key);
    T::read(fields.get(key).or_else(|| location.reject("is required"))?, &location)
}

pub fn reject_unknown_keys(fields: &Map<String, Value>, known: &[&str], location: &Location) {
    let unknown = fields.keys().filter(|key| !known.contains(&key.as_str()));
    for key in unknown.take_while(|_| !location.is_full()) {
        let hint = match find_closest_match(key, known.iter().copied()) {
            None => format!("; the keys here are {}", known.join(", ")),
            suggestion => format_suggestion(suggestion),
        };
        location.key(key).report(format!("unknown key{hint}"));
    }
}

fn report_mismatch<T>(expected: &str, found: &Value, location: &Location) -> Option<T> {
    let found: Cow<str> = match found {
        Value::String(text) => format!("the string {}", quote_text(text)).into(),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string().into(),
    };
    location.reject(format!("expected {expected}, found {found}"))
}

pub fn as_object<'a>(value: &'a Value, location: &Location) -> Option<&'a Map<String, Value>> {
    value.as_object().or_else(|| report_mismatch("an object", value, location))
}

pub fn as_str<'a>(value: &'a Value, location: &Location) -> Option<&'a str> {
    value.as_str().or_else(|| report_mismatch("a string", value, location))
}

impl Input for bool {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        value.as_bool().or_else(|| report_mismatch("true or false", value, location))
    }
}

#[derive(Clone, Copy)]
pub struct Integer<const MIN: i32, const MAX: i32>(pub i32);

impl<const MIN: i32, const MAX: i32> Integer<MIN, MAX> {
    pub fn to_u32(self) -> u32 {
        const { assert!(MIN >= 0) };
        self.0.unsigned_abs()
    }
}

impl<const MIN: i32, const MAX: i32> Input for Integer<MIN, MAX> {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        let fits = |n: &f64| n.fract() == 0.0 && (MIN.into()..=MAX.into()).contains(n);
        let integer = value.as_f64().filter(fits).map(|n| Self(n as i32));
        integer.or_else(|| {
            report_mismatch(&format!("an integer from {MIN} to {MAX}"), value, location)
        })
    }
}

schema!([const MIN: i32, const MAX: i32] Integer<MIN, MAX>, |_| {
    json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
});

/// Free text of up to `MAX` characters.
pub struct Text<const MAX: usize>(pub String);

impl<const MAX: usize> Input for Text<MAX> {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        match as_str(value, location)? {
            text if text.chars().nth(MAX).is_some() => {
                location.reject(format!("may be at most {MAX} characters long"))
            }
            // Postgres cannot store one.
            text if text.contains('\0') => location.reject("may not contain a NUL character"),
            text => Some(Self(text.to_owned())),
        }
    }
}

schema!([const MAX: usize] Text<MAX>, |_| json_schema!({ "type": "string", "maxLength": MAX }));

/// One of an enum's names.
pub struct EnumValue<T>(pub T);

impl<T: ValueEnum> EnumValue<T> {
    fn names() -> Vec<String> {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        values.map(|value| value.get_name().to_owned()).collect()
    }

    pub fn or_default(value: Option<Self>) -> T
    where
        T: Default,
    {
        value.map(|value| value.0).unwrap_or_default()
    }
}

impl<T: ValueEnum> Input for EnumValue<T> {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        let chosen = value.as_str().and_then(|name| T::from_str(name, false).ok());
        let expected = || format!("\"{}\"", Self::names().join("\" or \""));
        chosen.map(Self).or_else(|| report_mismatch(&expected(), value, location))
    }
}

schema!([T: ValueEnum] EnumValue<T>, |_| json_schema!({ "type": "string", "enum": Self::names() }));

/// The valid items of a list, with their indexes.
pub struct List<T> {
    len: usize,
    items: Vec<(usize, T)>,
}

impl<T> List<T> {
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, item)| item)
    }

    /// Each item with its location. Reports a list longer than `max_len`, and yields at most `MAX_PROBLEMS` items beyond it.
    pub fn iter_with_limit<'a>(
        self,
        max_len: usize,
        location: Location<'a>,
    ) -> impl Iterator<Item = (T, Location<'a>)> {
        if self.len > max_len {
            location.report(format!("has {} entries; at most {max_len} are allowed", self.len));
        }
        let items = self.items.into_iter().take(max_len.saturating_add(MAX_PROBLEMS));
        items.map(move |(index, item)| (item, location.index(index)))
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { len: 0, items: Vec::new() }
    }
}

impl<T: Input> Input for List<T> {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        let values = value.as_array().or_else(|| report_mismatch("a list", value, location))?;
        let items = values.iter().enumerate().take_while(|_| !location.is_full());
        let items = items.filter_map(|(i, value)| Some((i, T::read(value, &location.index(i))?)));
        Some(Self { len: values.len(), items: items.collect() })
    }
}

schema!([T: JsonSchema] List<T>, |generator| Vec::<T>::json_schema(generator));

/// A description: a string, or strings by language code.
pub struct DescriptionInput(pub Description);

type DescriptionText = Text<1000>;
type LanguageCode = Text<35>;
const MAX_LANGUAGES: usize = 50;

impl Input for DescriptionInput {
    fn read(value: &Value, location: &Location) -> Option<Self> {
        let description = match value {
            Value::String(_) => Description::Plain(DescriptionText::read(value, location)?.0),
            Value::Object(texts) if texts.len() > MAX_LANGUAGES => {
                return location.reject(format!("may have at most {MAX_LANGUAGES} languages"));
            }
            Value::Object(texts) => {
                let read = |(code, text): (&String, &Value)| {
                    let location = location.key(code);
                    let code = LanguageCode::read(&code.as_str().into(), &location)?;
                    Some((code.0, DescriptionText::read(text, &location)?.0))
                };
                Description::ByLanguage(texts.iter().filter_map(read).collect::<BTreeMap<_, _>>())
            }
            _ => return report_mismatch("a string, or strings by language code", value, location),
        };
        Some(Self(description))
    }
}

schema!([] DescriptionInput, |generator| description_schema(generator));

fn description_schema(generator: &mut SchemaGenerator) -> Schema {
    let text_schema = DescriptionText::json_schema(generator);
    json_schema!({ "anyOf": [text_schema, {
        "type": "object",
        "maxProperties": MAX_LANGUAGES,
        "propertyNames": LanguageCode::json_schema(generator),
        "additionalProperties": text_schema,
    }] })
}
