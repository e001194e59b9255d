//! Strategies that mutate valid inputs: JSON by its tree, and any text by its bytes.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use serde_json::Value;

/// JSON as text, since a `Value` can hold only some of these.
#[rustfmt::skip]
const EDGE_CASE_VALUES: &[&str] = &[
    "null", "true", "0", "-0", "-1", "1", "0.5", "10", "11", "3600", "3601", "86400.0001", "1e3",
    "1e-320", "1e308", "1e999", "2147483648", "4294967296", "9223372036854775808",
    "18446744073709551616", "253402300799999", "\"\"", "\"1\"", "\"\\u0000\"", "\"\\ud800\"",
    "\"\\u001b[2J\\n\"", "\"0000-01-01T00:00:00+23:59\"", "\"2027-06-30T23:59:60.999999999Z\"",
    "[]", "[null]", "[[]]", "{}", "{\"\":0}", "{\"a\":1,\"a\":2}", "{\"\\u0000\":\"\\udc00\"}",
];

#[rustfmt::skip]
const EDGE_CASE_TEXTS: &[&str] = &[
    "\0", "\n", "\t", " ", "\u{1b}", "\u{85}", "\u{a0}", "\u{feff}", "é", "İ", "ſ", "\u{212a}", "٣",
    "😀", "\"", "\\", "\\u", "{", "}", "[", "]", ":", ",", ".", "-", "+", "/", "*", "=", "0", "9",
];

/// Mutates a text at up to three positions, with fragments from `words` among others.
pub fn text(
    seeds: impl Strategy<Value = String>,
    words: &'static [&'static str],
) -> impl Strategy<Value = String> {
    (seeds, vec(splice(words), 0..4)).prop_map(|(seed, splices)| splice_text(&seed, &splices))
}

/// Mutates up to three nodes of a document, and sometimes its bytes too.
pub fn json(seeds: Vec<Value>) -> impl Strategy<Value = Vec<u8>> {
    let splices = prop_oneof![4 => Just(Vec::new()), 1 => vec(splice(EDGE_CASE_VALUES), 1..3)];
    let edits = vec((any::<Index>(), edit()), 0..4);
    (select(seeds), edits, splices).prop_map(|(seed, edits, splices)| {
        let mut tree = Tree::from(&seed);
        edits.iter().for_each(|(index, edit)| tree.apply(index, edit));
        apply_splices(tree.to_string().into_bytes(), &splices)
    })
}

/// The position, the number of bytes to remove, and the bytes to insert.
type Splice = (Index, usize, Vec<u8>);

fn splice(words: &'static [&'static str]) -> impl Strategy<Value = Splice> {
    let piece = prop_oneof![
        8 => select(words).prop_map(Vec::from),
        3 => select(EDGE_CASE_TEXTS).prop_map(Vec::from),
        3 => vec(any::<u8>(), 0..2),
        1 => (select(EDGE_CASE_TEXTS), 0..12_u32).prop_map(|(text, n)| text.repeat(1 << n).into()),
    ];
    (any::<Index>(), select(&[0, 0, 0, 1, 1, 1, 2, 5, 1000][..]), piece)
}

fn apply_splices(mut bytes: Vec<u8>, splices: &[Splice]) -> Vec<u8> {
    for (position, removed, piece) in splices {
        let start = position.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + removed), piece.iter().copied());
    }
    bytes
}

fn splice_text(text: &str, splices: &[Splice]) -> String {
    String::from_utf8_lossy(&apply_splices(text.into(), splices)).into()
}

#[derive(Clone, Debug)]
enum Edit {
    Replace(&'static str),
    /// With a copy of another part of the document.
    CopyNode(Index),
    Remove,
    Repeat(usize),
    Nest(usize),
    Rename(Splice),
    SpliceText(Splice),
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        4 => select(EDGE_CASE_VALUES).prop_map(Edit::Replace),
        2 => any::<Index>().prop_map(Edit::CopyNode),
        2 => Just(Edit::Remove),
        1 => select(&[1, 1, 10, 201][..]).prop_map(Edit::Repeat),
        1 => select(&[1, 200, 5000][..]).prop_map(Edit::Nest),
        1 => splice(EDGE_CASE_TEXTS).prop_map(Edit::Rename),
        3 => splice(EDGE_CASE_TEXTS).prop_map(Edit::SpliceText),
    ]
}

/// JSON that may repeat a key. The items of a list have keys too, which are not written.
#[derive(Clone)]
enum Tree {
    Raw(String),
    Text(String),
    List(Vec<(String, Tree)>),
    Object(Vec<(String, Tree)>),
}

impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(all) => {
                Self::List(all.iter().map(|v| (String::new(), v.into())).collect())
            }
            Value::Object(all) => {
                Self::Object(all.iter().map(|(k, v)| (k.clone(), v.into())).collect())
            }
            scalar => Self::Raw(scalar.to_string()),
        }
    }
}

impl Tree {
    fn children(&mut self) -> Option<&mut Vec<(String, Tree)>> {
        let (Self::List(children) | Self::Object(children)) = self else { return None };
        Some(children)
    }

    /// The path to each node below this one.
    fn child_paths(&mut self) -> Vec<Vec<usize>> {
        let children = self.children().into_iter().flatten().enumerate();
        let through = |(index, (_, child)): (usize, &mut (String, Tree))| {
            let suffixes = child.child_paths().into_iter().chain([Vec::new()]);
            suffixes.map(move |path| [vec![index], path].concat())
        };
        children.flat_map(through).collect()
    }

    fn get_node(&mut self, path: &[usize]) -> &mut Tree {
        path.iter().fold(self, |node, index| &mut node.children().unwrap()[*index].1)
    }

    fn apply(&mut self, node_index: &Index, edit: &Edit) {
        let child_paths = self.child_paths();
        // Repeating what was repeated would make a case take minutes.
        if child_paths.is_empty() || child_paths.len() > 200 {
            return;
        }
        let path = node_index.get(&child_paths);
        let (&index, to_parent) = path.split_last().unwrap();
        let node = match (edit, self.get_node(path).clone()) {
            (Edit::Replace(value), _) => Self::Raw((*value).into()),
            (Edit::CopyNode(source), _) => {
                self.get_node(source.get(&child_paths).as_slice()).clone()
            }
            (Edit::Nest(n), node) => {
                Self::Raw(format!("{}{node}{}", "[".repeat(*n), "]".repeat(*n)))
            }
            (Edit::SpliceText(splice), Self::Text(text)) => {
                Self::Text(splice_text(&text, std::slice::from_ref(splice)))
            }
            (_, node) => node,
        };
        let siblings = self.get_node(to_parent).children().unwrap();
        let (key, _) = siblings.remove(index);
        let (key, copies) = match edit {
            Edit::Remove => (key, 0),
            Edit::Repeat(more) => (key, 1 + more),
            Edit::Rename(splice) => (splice_text(&key, std::slice::from_ref(splice)), 1),
            _ => (key, 1),
        };
        siblings.splice(index..index, vec![(key, node); copies]);
    }
}

impl std::fmt::Display for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Raw(json) => f.write_str(json),
            Self::Text(text) => Value::from(text.as_str()).fmt(f),
            Self::List(items) => {
                write!(
                    f,
                    "[{}]",
                    Vec::from_iter(items.iter().map(|(_, item)| item.to_string())).join(",")
                )
            }
            Self::Object(entries) => {
                let entry = |(key, value): &(String, Tree)| {
                    format!("{}:{value}", Value::from(key.as_str()))
                };
                write!(f, "{{{}}}", Vec::from_iter(entries.iter().map(entry)).join(","))
            }
        }
    }
}
