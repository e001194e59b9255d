//! Enforces the layering of `src`: a module may import only from the layers below its own.

use std::{collections::BTreeSet, fs, path::Path};

use proc_macro2::{TokenStream, TokenTree};
use syn::{ItemMod, ItemUse, UseTree, visit::Visit};

/// From the top down. Modules of one layer may not import each other.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["server", "demo"],
    &["config", "embedded_postgres"],
    &["api", "dashboard", "edge"],
    &["control"],
    &["engine"],
    &["catalog"],
    &["net", "db"],
    &["telemetry"],
    &["protocol", "manifest"],
    &["cron", "fairness", "clock"],
    &["model"],
];

/// Collects the top-level modules that a file names through `crate::` or `super::`.
struct ImportCollector {
    /// The path of the module being visited, without `crate`.
    module_path: Vec<String>,
    imports: BTreeSet<String>,
}

impl ImportCollector {
    fn add_path(&mut self, path: &[String]) {
        let path = path.strip_prefix(&["self".to_owned()][..]).unwrap_or(path);
        let super_count = path.iter().take_while(|segment| *segment == "super").count();
        if path.first().is_some_and(|segment| segment == "crate") {
            self.imports.extend(path.get(1).cloned());
        } else if super_count >= self.module_path.len() {
            self.imports.extend(path.get(super_count).cloned());
        }
    }

    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let append = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_use_tree(&append(&path.ident), &path.tree),
            UseTree::Name(name) => self.add_path(&append(&name.ident)),
            UseTree::Rename(rename) => self.add_path(&append(&rename.ident)),
            UseTree::Glob(_) => self.add_path(&append(&"*")),
            UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.add_use_tree(prefix, item));
            }
        }
    }
}

impl<'ast> Visit<'ast> for ImportCollector {
    fn visit_item_mod(&mut self, item: &'ast ItemMod) {
        self.module_path.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module_path.pop();
    }

    fn visit_item_use(&mut self, item: &'ast ItemUse) {
        self.add_use_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        self.add_path(&Vec::from_iter(path.segments.iter().map(|part| part.ident.to_string())));
        syn::visit::visit_path(self, path);
    }

    /// Finds paths in the arguments of macros and attributes, which `syn` leaves unparsed.
    fn visit_token_stream(&mut self, tokens: &'ast TokenStream) {
        let (mut path, mut colon_count) = (Vec::new(), 0);
        for token in tokens.clone() {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colon_count += 1;
                continue;
            }
            if std::mem::take(&mut colon_count) != 2 {
                self.add_path(&std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(ident) => path.push(ident.to_string()),
                TokenTree::Group(group) => Visit::visit_token_stream(self, &group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_path(&path);
    }
}

fn find_layer_index(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// `file` is relative to `src`.
fn find_violations(file: &str, source: &str) -> Vec<String> {
    let module_path = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/');
    let module_path: Vec<_> = module_path.map(String::from).collect();
    let module = module_path[0].clone();
    let Some(layer_index) = find_layer_index(&module) else {
        return vec![format!("{file}: the module `{module}` is not listed in LAYERS")];
    };
    let mut collector = ImportCollector { module_path, imports: BTreeSet::new() };
    collector.visit_file(&syn::parse_file(source).unwrap());
    let is_allowed =
        |import: &str| import == module || find_layer_index(import) > Some(layer_index);
    let forbidden = collector.imports.into_iter().filter(|import| !is_allowed(import));
    forbidden.map(|import| format!("{file}: `{module}` may not import `{import}`")).collect()
}

#[test]
fn every_import_in_src_points_to_a_lower_layer() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(src.to_str().unwrap()));
    let (mut violations, mut modules) = (Vec::new(), BTreeSet::new());
    for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
        let file = path.strip_prefix(&src).unwrap().to_str().unwrap();
        if !matches!(file, "lib.rs" | "main.rs") {
            violations.extend(find_violations(file, &fs::read_to_string(&path).unwrap()));
            modules.extend(file.split(['/', '.']).next().map(String::from));
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
    assert_eq!(modules, LAYERS.concat().into_iter().map(String::from).collect());
}

#[test]
fn each_form_of_an_upward_or_sideways_import_is_a_violation() {
    for (file, source, import) in [
        ("engine/mod.rs", "use crate::api;", "api"),
        ("engine/mod.rs", "use crate::{model::{Job, Spec}, api::{self as web, Error}};", "api"),
        ("engine/mod.rs", "use {std::fmt, crate::{{cli::*}}};", "cli"),
        ("engine/mod.rs", "use crate::*;", "*"),
        ("engine/mod.rs", "use super::control::Tokens;", "control"),
        ("engine/enqueue/writer.rs", "use super::super::{super::control, state};", "control"),
        ("engine/state.rs", "mod tests { use super::super::super::api; }", "api"),
        ("engine/state.rs", "fn run() -> Vec<crate::api::Error> { Vec::new() }", "api"),
        ("engine/state.rs", "fn run() { self::super::super::server::stop() }", "server"),
        ("engine/state.rs", "fn run() { json!({ key: [crate::config::PORT] }); }", "config"),
        ("engine/state.rs", "#[schema(value_type = crate::api::Id)] struct Id;", "api"),
        ("dashboard/mod.rs", "use crate::api::Error;", "api"),
        ("clock.rs", "use crate::unlisted;", "unlisted"),
    ] {
        let module = file.split(['/', '.']).next().unwrap();
        let expected = format!("{file}: `{module}` may not import `{import}`");
        assert_eq!(find_violations(file, source), [expected], "{source}");
    }
    let expected = "unlisted/mod.rs: the module `unlisted` is not listed in LAYERS";
    assert_eq!(find_violations("unlisted/mod.rs", ""), [expected]);
}

#[test]
fn downward_imports_and_paths_within_a_module_are_allowed() {
    let source = r#"
        //! Mentions `crate::api` in a comment.
        use crate::{db, engine::state, model::*};
        use super::{super::api, cli};
        pub(crate) const TEXT: &str = "crate::api";
        pub(super) fn run() { other::api::call(); }
        mod tests { use super::super::super::control; }"#;
    assert_eq!(find_violations("engine/enqueue/writer.rs", source), [""; 0]);
}
