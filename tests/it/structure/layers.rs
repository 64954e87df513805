//! Imports point one way.

use std::collections::{BTreeMap, BTreeSet};

use super::assert_none;
use super::source::{self, RustPath, SourceFile};

struct Layer {
    name: &'static str,
    /// Modules of ours.
    may_use: &'static [&'static str],
    /// Names that may not stand in any of its paths.
    may_not_name: &'static [&'static [&'static str]],
}

const KUBE: &[&str] = &["kube", "k8s_openapi"];
const CLAP: &[&str] = &["clap"];
const STYLING: &[&str] = &["owo_colors", "comfy_table"];
const TERMINAL: &[&str] =
    &["terminal_size", "IsTerminal", "io::stdout", "io::stderr", "print", "println", "eprint", "eprintln", "dbg"];
const IO: &[&str] = &[
    "std::fs",
    "std::env",
    "io::stdin",
    "io::Read",
    "io::BufRead",
    "io::Write",
    "io::prelude",
    "std::net",
    "std::process",
    "std::thread",
    "tokio",
    "Timestamp::now",
    "Zoned::now",
    "Instant::now",
    "SystemTime::now",
];
const CORE: &[&[&str]] = &[KUBE, CLAP, STYLING, TERMINAL, IO];

const ABOVE_STORE: &[&[&str]] = &[KUBE, CLAP, STYLING, TERMINAL];

/// From the bottom up.
const LAYERS: [Layer; 13] = [
    Layer { name: "model", may_use: &[], may_not_name: CORE },
    Layer { name: "apply", may_use: &["model"], may_not_name: CORE },
    Layer { name: "store", may_use: &["model", "apply::dry_run"], may_not_name: &[CLAP, STYLING] },
    Layer { name: "deployers", may_use: &["model", "apply", "store"], may_not_name: ABOVE_STORE },
    Layer { name: "audit", may_use: &["model", "apply", "store", "deployers"], may_not_name: ABOVE_STORE },
    Layer { name: "config", may_use: &["model", "store", "deployers"], may_not_name: ABOVE_STORE },
    Layer { name: "redact", may_use: &["model", "deployers"], may_not_name: CORE },
    // With no object in reach, a format can print only what has been redacted.
    Layer { name: "output", may_use: &["model", "deployers", "config", "redact"], may_not_name: &[KUBE, &["Object"]] },
    Layer {
        name: "report",
        may_use: &["model", "apply", "store", "deployers", "config", "redact", "output"],
        may_not_name: ABOVE_STORE,
    },
    Layer {
        name: "run",
        may_use: &["model", "apply", "store", "deployers", "audit", "config", "redact", "output", "report"],
        may_not_name: ABOVE_STORE,
    },
    Layer {
        name: "flags",
        may_use: &["model", "store", "deployers", "config", "redact", "output", "run"],
        may_not_name: &[KUBE, STYLING],
    },
    Layer {
        name: "commands",
        may_use: &[
            "model",
            "apply",
            "store",
            "deployers",
            "audit",
            "config",
            "redact",
            "output",
            "report",
            "run",
            "flags",
        ],
        may_not_name: &[KUBE, STYLING, TERMINAL],
    },
    Layer {
        name: "cli",
        may_use: &["model", "store", "deployers", "config", "redact", "output", "report", "run", "flags", "commands"],
        may_not_name: &[KUBE],
    },
];

impl Layer {
    fn allows(&self, path: &RustPath) -> bool {
        // `Value::Object` is JSON's, and not ours.
        let spelled = format!("::{}::", path.join("::")).replace("::Value::Object::", "::Value::");

        let is_ours = path.len() > 1 && path[0] == "crate";
        let mut modules = self.may_use.iter().chain([&self.name]);
        let is_in_reach = !is_ours || modules.any(|module| spelled.starts_with(&format!("::crate::{module}::")));

        let mut banned = self.may_not_name.iter().copied().flatten();
        is_in_reach && !banned.any(|name| spelled.contains(&format!("::{name}::")))
    }
}

fn trespasses(files: &[SourceFile]) -> Vec<String> {
    let mut found = Vec::new();
    for file in files {
        let Some(folder) = file.layer() else { continue };
        let Some(layer) = LAYERS.iter().find(|layer| layer.name == folder) else {
            found.push(format!("{} is in no layer", file.path));
            continue;
        };

        let refused: BTreeSet<_> = file.paths().into_iter().filter(|path| !layer.allows(path)).collect();
        found.extend(refused.iter().map(|path| format!("{} uses {}", file.path, path.join("::"))));
    }
    found
}

#[test]
fn each_layer_uses_only_what_it_may() {
    assert_none(trespasses(&source::ours()));
}

#[test]
fn a_trespass_is_caught_however_it_is_spelled() {
    let table = [
        ("model/a.rs", "use crate::apply::typed;", "crate::apply::typed"),
        ("model/a.rs", "use crate::{model::Path, cli::{run}};", "crate::cli::run"),
        ("model/a.rs", "fn f() { super::super::cli::run() }", "crate::cli::run"),
        ("apply/a.rs", "use std::{fmt, fs};", "std::fs"),
        ("deployers/a.rs", "fn f() { println!(\"\") }", "println"),
        ("redact/a.rs", "fn f() { format!(\"{}\", jiff::Timestamp::now()) }", "jiff::Timestamp::now"),
        ("store/a.rs", "use crate::apply::typed;", "crate::apply::typed"),
        ("output/a.rs", "use crate::model::object::Object;", "crate::model::object::Object"),
        ("output/a.rs", "use crate::commands::*;", "crate::commands"),
        ("run/a.rs", "#[derive(clap::Args)] struct A;", "clap::Args"),
        ("commands/a.rs", "use std::io::IsTerminal;", "std::io::IsTerminal"),
        ("cli/a.rs", "#[cfg(test)] mod tests; use kube::Client;", "kube::Client"),
    ];
    for (file, code, path) in table {
        assert_eq!(trespasses(&source::made_up(&[(file, code)])), [format!("{file} uses {path}")]);
    }
    assert_eq!(trespasses(&source::made_up(&[("extras/a.rs", "")])), ["extras/a.rs is in no layer"]);
}

#[test]
fn comments_strings_and_tests_are_no_trespass() {
    let code = r#"
        /// Unlike crate::cli::run.
        fn f(value: Value) { matches!(value, Value::Object(_)); "std::fs"; }
        #[test] fn t() { std::fs::read("a"); }
    "#;
    assert_none(trespasses(&source::made_up(&[("output/a.rs", code)])));
}

/// The names that each module takes from its children, and where they are defined.
fn reexports(files: &[SourceFile]) -> BTreeMap<RustPath, RustPath> {
    let mut homes = BTreeMap::new();
    for file in files {
        let module = file.module();
        for path in file.paths().into_iter().filter(|path| path.starts_with(&module) && path.len() == module.len() + 2)
        {
            homes.insert([&module[..], &path[module.len() + 1..]].concat(), path);
        }
    }
    homes
}

/// Pairs of modules with one parent that use each other. A folder counts as one module.
fn circles(files: &[SourceFile]) -> Vec<String> {
    let homes = reexports(files);

    let mut uses = BTreeSet::new();
    for file in files {
        let user = file.module();
        for path in file.paths() {
            let used = (1..=path.len()).find_map(|length| homes.get(&path[..length])).unwrap_or(&path);
            let fork = user.iter().zip(used).position(|(a, b)| a != b);
            uses.extend(fork.map(|fork| (user[..=fork].join("::"), used[..=fork].join("::"))));
        }
    }

    let mutual = uses.iter().filter(|(a, b)| a < b && uses.contains(&(b.clone(), a.clone())));
    mutual.map(|(a, b)| format!("{a} and {b} use each other")).collect()
}

#[test]
fn no_two_siblings_use_each_other() {
    assert_none(circles(&source::ours()));
}

#[test]
fn a_circle_is_caught_even_through_a_parent_or_a_folder() {
    let parent = ("model/mod.rs", "pub use self::b::B;");
    let backwards = ("model/b.rs", "use crate::model::a::A;");
    let forwards =
        [("model/a.rs", "use super::b::B;"), ("model/a.rs", "use super::B;"), ("model/a/c.rs", "use crate::model::b;")];

    for forwards in forwards {
        let found = circles(&source::made_up(&[parent, forwards, backwards]));
        assert_eq!(found, ["crate::model::a and crate::model::b use each other"]);
        assert_none(circles(&source::made_up(&[parent, forwards])));
    }
}

fn sends(files: &[SourceFile]) -> usize {
    files.iter().map(|file| file.count(&["client", ".", "send"])).sum()
}

#[test]
fn one_function_sends_every_request() {
    assert_eq!(sends(&source::ours()), 1);

    let twice = "fn a() { self.client.send(x) } fn b() { client\n.send(y) } // client.send(z)";
    assert_eq!(sends(&source::made_up(&[("store/a.rs", twice)])), 2);
}
