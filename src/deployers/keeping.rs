//! Where a release can be told to keep a hand edit: in its source, whose format decides how, or in an ignore rule.

use serde_json::Value;

use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

/// What a release's manifests are made from.
pub enum SourceFormat {
    /// Plain files, as far as we can tell.
    Manifests,
    /// With the settings that the release's own resource adds to its kustomization, such as `images`.
    Kustomize(Value),
    /// A chart, or a plugin's input.
    Templates,
}

/// How the resource of a release spells a rule that leaves fields alone.
pub struct IgnoreSyntax {
    /// The rule for these fields of a live object. It leaves out those that it cannot name, and is `None` if that is
    /// all of them.
    pub rule: fn(&Object, &[Path], Type) -> Option<Value>,
    /// Adds a rule to the resource's `spec`, with any setting that it needs to take effect.
    pub add: fn(&mut Value, Value),
    /// What else the user should know when adding rules to this `spec`.
    pub remark: fn(&Value) -> Option<&'static str>,
}

/// The JSON pointer to a field. An item is named by its index in `body`, so it has to be there.
pub(super) fn pointer_to(path: &Path, body: &Value) -> Option<String> {
    let (mut pointer, mut value) = (String::new(), body);
    for element in path.iter() {
        let child = element.find(value);
        let token = match element.name() {
            Some(name) => name.replace('~', "~0").replace('/', "~1"),
            None => value
                .as_array()?
                .iter()
                .position(|item| child.is_some_and(|child| std::ptr::eq(item, child)))?
                .to_string(),
        };
        pointer = format!("{pointer}/{token}");
        value = child.unwrap_or(&Value::Null);
    }
    Some(pointer)
}

/// Appends an item to the list under `keys`, unless it is there. It creates what is missing on the way.
pub(super) fn append(spec: &mut Value, keys: &[&str], item: Value) {
    let mut place = spec;
    for key in keys {
        if !place.is_object() {
            *place = Value::Object(Default::default());
        }
        place = &mut place[key];
    }

    match place {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        _ => *place = Value::Array(vec![item]),
    }
}
