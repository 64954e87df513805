//! Where an Application can keep a hand edit: the format of its source, and a rule under `ignoreDifferences`.

use serde_json::{Value, json};

use super::sync_options::SyncOptions;
use crate::apply::defaults::string_data;
use crate::deployers::keeping::{IgnoreSyntax, SourceFormat, append, pointer_to};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::{has_contents, items};

/// Without it a rule only hides the field from the diff, and a sync still reverts it.
const RESPECT_RULES: &str = "RespectIgnoreDifferences=true";

pub static IGNORE_SYNTAX: IgnoreSyntax = IgnoreSyntax {
    rule,
    add: |spec, rule| {
        append(spec, &["ignoreDifferences"], rule);
        append(spec, &["syncPolicy", "syncOptions"], RESPECT_RULES.into());
    },
    remark: |spec| {
        let is_new = !SyncOptions(&json!({"spec": spec})).has(RESPECT_RULES);
        (is_new && has_contents(&spec["ignoreDifferences"]))
            .then_some("It turns RespectIgnoreDifferences on, so syncs stop writing what the older rules ignore too.")
    },
};

/// Argo CD tells the format from the files, and records it in the status.
pub fn source_format(application: &Value) -> SourceFormat {
    let status = &application["status"];
    let formats: Vec<_> =
        items(&status["sourceTypes"]).chain([&status["sourceType"]]).filter_map(Value::as_str).collect();

    if formats.iter().any(|format| ["Helm", "Plugin"].contains(format)) {
        SourceFormat::Templates
    } else if formats.contains(&"Kustomize") {
        SourceFormat::Kustomize(application["spec"]["source"]["kustomize"].clone())
    } else {
        SourceFormat::Manifests
    }
}

/// A pointer would name an item by its index, which shifts. So a path through a list becomes a jq expression.
fn rule(live: &Object, paths: &[Path], ty: Type) -> Option<Value> {
    let id = &live.id;
    let mut rule = json!({"group": id.group(), "kind": id.kind, "name": id.name});
    if let Some(namespace) = &id.namespace {
        rule["namespace"] = namespace.as_str().into();
    }

    let bare = rule.clone();
    // A Secret's manifest may have the key in `stringData`, which would win over the live value in `data`.
    let in_string_data: Vec<_> = paths.iter().filter_map(|path| string_data::written_as(id, path)).collect();
    for path in paths.iter().chain(&in_string_data) {
        let (list, place) = match path.iter().any(Element::is_item) {
            true => ("jqPathExpressions", jq_expression(path, ty)),
            false => ("jsonPointers", pointer_to(path, &live.body)),
        };
        place.into_iter().for_each(|place| append(&mut rule, &[list], place.into()));
    }
    (rule != bare).then_some(rule)
}

fn jq_expression(path: &Path, mut ty: Type) -> Option<String> {
    let mut text = String::new();
    for element in path.iter() {
        ty = ty.child(element);
        match element {
            Element::Field(name) => text += &jq_key(name, &text),
            Element::Key(key) => {
                // The manifest may leave out a key field that has a default, such as a port's protocol.
                let required = key.iter().filter(|(name, value)| {
                    let default = ty.defaults().and_then(|defaults| defaults.get(name.as_str()));
                    default != Some(&value.0)
                });
                let tests: Vec<_> =
                    required.map(|(name, value)| format!("{} == {}", jq_key(name, ""), value.0)).collect();
                text += &format!("[]? | select({})", Some(tests.join(" and ")).filter(|tests| !tests.is_empty())?);
            }
            Element::Value(_) | Element::Index(_) | Element::Unknown(_) => return None,
        }
    }
    Some(text)
}

/// The step to a field, after the expression `before`. JSON's quoting is jq's too.
fn jq_key(name: &str, before: &str) -> String {
    let pipe = if before.ends_with(')') { " | " } else { "" };
    let is_word =
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word { format!("{pipe}.{name}") } else { format!("{pipe}.{}", Value::from(name)) }
}

#[test]
fn a_name_stays_text_in_a_jq_expression() {
    let name = Element::key([("name".into(), r#"a" or \(1)"#.into())]);
    let path = Path(vec![Element::field("spec"), Element::field("containers"), name, Element::field("a.b")]);

    let expected = r#".spec.containers[]? | select(.name == "a\" or \\(1)") | ."a.b""#;
    assert_eq!(jq_expression(&path, Type::built_in("v1", "Pod")).unwrap(), expected);
}
