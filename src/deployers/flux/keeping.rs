//! The ignore rules with which a Kustomization or a HelmRelease keeps a hand edit.

use serde_json::{Value, json};

use crate::deployers::keeping::{IgnoreSyntax, append, pointer_to};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

pub static KUSTOMIZATION_SYNTAX: IgnoreSyntax = IgnoreSyntax {
    rule,
    add: |spec, rule| append(spec, &["ignore"], rule),
    remark: |_| Some("It needs kustomize-controller 1.9 or later."),
};

pub static HELM_RELEASE_SYNTAX: IgnoreSyntax =
    IgnoreSyntax { rule, add: |spec, rule| append(spec, &["driftDetection", "ignore"], rule), remark: |_| None };

/// Each key of a target is a regular expression.
fn rule(live: &Object, paths: &[Path], _: Type) -> Option<Value> {
    let pointers: Vec<_> = paths.iter().filter_map(|path| pointer_to(path, &live.body)).collect();
    let id = &live.id;
    let names = [
        ("group", id.group()),
        ("kind", &id.kind),
        ("name", &id.name),
        ("namespace", id.namespace.as_deref().unwrap_or("")),
    ];

    // A dash means nothing outside brackets, and names are full of them.
    let pattern = |name: &str| regex::escape(name).replace(r"\-", "-");
    let target: Value =
        names.iter().filter(|(_, name)| !name.is_empty()).map(|(key, name)| (*key, pattern(name))).collect();
    (!pointers.is_empty()).then(|| json!({"paths": pointers, "target": target}))
}
