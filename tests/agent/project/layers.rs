//! A module uses only its own layer and those below, and the layers that decide touch nothing outside.

use std::collections::BTreeSet;
use std::fs;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

use super::{files, root};

/// Lowest first.
const LAYERS: [&str; 11] =
    ["model", "documents", "plan", "policy", "config", "adapters", "reconcile", "daemon", "api", "simulator", "cli"];
/// So many of the lowest have no I/O, no async and no clock.
const PURE_LAYERS: usize = 5;
/// These may use every layer, and no layer may use them.
const ENTRY_POINTS: [&str; 3] = ["lib", "main", "fuzzing"];

const IMPURE_MODULES: [&str; 12] = [
    "std::env",
    "std::fs",
    "std::os",
    "std::process",
    "std::thread",
    "futures_util",
    "getrandom",
    "gix::open",
    "reqwest",
    "rusqlite",
    "tokio",
    "tokio_util",
];
const IMPURE_ITEMS: [&str; 12] = [
    "now",
    "stdin",
    "stdout",
    "stderr",
    "print",
    "println",
    "eprint",
    "eprintln",
    "TcpListener",
    "TcpStream",
    "ToSocketAddrs",
    "UdpSocket",
];
const IMPURE_METHODS: [&str; 5] = ["canonicalize", "elapsed", "read_dir", "read_link", "try_exists"];

/// What the source of `module`, such as `plan::rights`, uses and must not.
fn violations(module: &str, source: &str) -> Vec<String> {
    let module: Vec<_> = module.split("::").map(String::from).collect();
    let layer = rank(&module[0]).unwrap_or_else(|| panic!("`{}` is no layer: give it a place in LAYERS", module[0]));
    let mut checker = Checker { module, layer, violations: BTreeSet::new() };
    checker.visit_file(&syn::parse_file(source).unwrap());
    checker.violations.into_iter().collect()
}

fn rank(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| *layer == name).or(ENTRY_POINTS.contains(&name).then_some(LAYERS.len()))
}

struct Checker {
    module: Vec<String>,
    layer: usize,
    violations: BTreeSet<String>,
}

impl Checker {
    fn impurity(&mut self, what: &str) {
        if self.layer < PURE_LAYERS {
            self.violations.insert(what.into());
        }
    }

    fn path(&mut self, path: &[String]) {
        match self.within_crate(path) {
            // The root, under another name or by a glob, brings every layer with it.
            Some(inner) if inner.first().is_none_or(|top| top == "*" || rank(top) > Some(self.layer)) => {
                self.violations.insert([vec!["crate".into()], inner].concat().join("::"));
            }
            Some(_) => {}
            None => {
                let text = path.join("::");
                let is_in = |module: &&str| format!("{text}::").starts_with(&format!("{module}::"));
                let is_item = path[1..].iter().any(|name| IMPURE_ITEMS.contains(&name.as_str()));
                if path.len() > 1 && (is_item || IMPURE_MODULES.iter().any(is_in)) {
                    self.impurity(&text);
                }
            }
        }
    }

    /// The path from the crate's root, if it starts with `crate`, `self` or `super`.
    fn within_crate(&self, path: &[String]) -> Option<Vec<String>> {
        let (base, rest) = match path.first()?.as_str() {
            "crate" => (&[][..], &path[1..]),
            "self" => (&self.module[..], &path[1..]),
            "super" => (&self.module[..], path),
            _ => return None,
        };
        let steps_up = rest.iter().take_while(|name| *name == "super").count();
        Some([&base[..base.len() - steps_up], &rest[steps_up..]].concat())
    }

    fn import(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: String| [prefix, &[name]].concat();
        match tree {
            syn::UseTree::Path(step) => self.import(&with(step.ident.to_string()), &step.tree),
            syn::UseTree::Group(group) => group.items.iter().for_each(|item| self.import(prefix, item)),
            syn::UseTree::Glob(_) => self.path(&with("*".into())),
            syn::UseTree::Name(syn::UseName { ident, .. }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.path(&if ident == "self" { prefix.to_vec() } else { with(ident.to_string()) });
            }
        }
    }

    /// A macro's arguments have no syntax tree, so each run of `a::b` in them is taken for a path.
    fn tokens(&mut self, tokens: TokenStream) {
        let (mut paths, mut colons) = (Vec::<Vec<String>>::new(), 0);
        for token in tokens {
            match (&token, paths.last_mut()) {
                (TokenTree::Ident(name), _) if name == "async" => self.impurity("async"),
                (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(name.to_string()),
                (TokenTree::Ident(name), _) => paths.push(vec![name.to_string()]),
                (TokenTree::Group(group), _) => self.tokens(group.stream()),
                _ => {}
            }
            colons = if matches!(token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        }
        paths.iter().filter(|path| path.len() > 1).for_each(|path| self.path(path));
    }
}

impl Visit<'_> for Checker {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            self.module.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    /// `pub(crate)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.path(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Some(name) = IMPURE_ITEMS.iter().find(|name| call.path.is_ident(name)) {
            self.impurity(&format!("{name}!"));
        }
        self.visit_path(&call.path);
        self.tokens(call.tokens.clone());
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        if signature.asyncness.is_some() {
            self.impurity("async");
        }
        visit::visit_signature(self, signature);
    }

    fn visit_expr(&mut self, expression: &syn::Expr) {
        match expression {
            syn::Expr::Async(_) | syn::Expr::Await(_) => self.impurity("async"),
            syn::Expr::MethodCall(call) if IMPURE_METHODS.iter().any(|name| call.method == name) => {
                self.impurity(&format!(".{}()", call.method));
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

#[test]
fn each_module_keeps_to_its_layer() {
    let (sources, mut seen, mut found) = (root().join("src"), BTreeSet::new(), Vec::new());
    for file in files(&sources).iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let module = file.strip_prefix(&sources).unwrap().with_extension("");
        let module: Vec<_> = module.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
        seen.insert(module[0].to_owned());
        if !ENTRY_POINTS.contains(&module[0]) && !module.contains(&"tests") {
            let used = violations(&module.join("::"), &fs::read_to_string(file).unwrap());
            found.extend(used.iter().map(|what| format!("{} uses {what}", file.display())));
        }
    }
    assert_eq!(seen, LAYERS.into_iter().chain(ENTRY_POINTS).map(String::from).collect());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_higher_layer_is_found_however_it_is_named() {
    for (source, used) in [
        ("use crate::daemon::Inbox;", "crate::daemon::Inbox"),
        ("use crate::{model::Secret, daemon::{self}};", "crate::daemon"),
        ("use {crate::{plan::Plan, cli::{error::Error as Failure}}, std::fmt};", "crate::cli::error::Error"),
        ("use super::super::policy::*;", "crate::policy::*"),
        ("use super::super::*;", "crate::*"),
        ("use crate::{self as root};", "crate"),
        ("mod inner { use super::super::super::api; }", "crate::api"),
        ("fn f(_: Vec<super::super::config::Config>) {}", "crate::config::Config"),
        (r#"fn f() { format!("{}", (crate::fuzzing::NAME)); }"#, "crate::fuzzing::NAME"),
    ] {
        assert_eq!(violations("plan::rights", source), [used], "{source}");
    }
}

#[test]
fn input_output_async_and_clocks_are_found_in_the_pure_layers_only() {
    for (source, used) in [
        ("use std::{fmt, fs::File};", "std::fs::File"),
        ("use std::net::{IpAddr, TcpStream};", "std::net::TcpStream"),
        ("use tokio::sync::{Notify};", "tokio::sync::Notify"),
        ("fn f() { assert!(at < Utc::now()); }", "Utc::now"),
        ("fn f() { started.elapsed(); }", ".elapsed()"),
        ("fn f() { println!(); }", "println!"),
        ("impl A { async fn f() {} }", "async"),
        ("fn f() { async {}; }", "async"),
    ] {
        assert_eq!(violations("config", source), [used], "{source}");
        assert_eq!(violations("adapters", source), [""; 0], "{source}");
    }
}

#[test]
fn lower_layers_comments_and_tests_are_no_violation() {
    let source = "use super::super::{model::Secret, documents}; use super::*; // crate::daemon::Inbox
        pub(crate) fn f(now: Time) -> &'static str { g(now); \"tokio::spawn\" }
        mod inner { use super::super::policy; }
        mod tests { use std::fs; }";
    assert_eq!(violations("plan::rights", source), [""; 0]);
}
