//! The fields in which two states of an object differ, as a person would list them.

use serde_json::Value;

use crate::analysis::change::Verb;
use crate::apply::stored::defaults;
use crate::apply::stored::likeness::{Likeness, likeness};
use crate::apply::typed::{self, Delta, Level};
use crate::model::object::is_declarable;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::model::value::is_collection;

pub const TEMPLATE: [&str; 2] = ["spec", "template"];
pub const REVISION: &str = "deployment.kubernetes.io/revision";

#[derive(Clone, Debug, PartialEq)]
pub struct Alteration {
    pub path: Path,
    pub verb: Verb,
    /// Also `None` for a changed or removed field whose earlier value is not known.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Alteration {
    pub fn is_in_template(&self) -> bool {
        is_in_template(&self.path)
    }

    /// Whether `path` is this field, lies in it or holds it.
    pub fn touches(&self, path: &[Element]) -> bool {
        self.path.starts_with(path) || path.starts_with(&self.path)
    }
}

pub fn is_in_template(path: &Path) -> bool {
    path.starts_with(&Path::of(&TEMPLATE))
}

/// A list item that came or went is one change. Defaults, respellings and the server's marks are none.
pub fn between(before: &Value, after: &Value, ty: Type) -> Vec<Alteration> {
    let mut alterations = Vec::new();
    let mut whole_item: Option<Path> = None;

    for delta in typed::compare(before, after, ty) {
        let is_told = whole_item.as_ref().is_some_and(|item| delta.path.starts_with(item));
        if is_told || !is_declarable(&delta.path) || delta.path.is(&["metadata", "annotations", REVISION]) {
            continue;
        }

        let verb = match delta.level {
            Level::Container if delta.path.last().is_some_and(Element::is_item) => {
                whole_item = Some(delta.path.clone());
                Verb::between(delta.before.as_ref(), delta.after.as_ref())
            }
            Level::Container => continue,
            Level::Leaf if means_nothing(&delta, before, after, ty) => continue,
            Level::Leaf => Verb::between(delta.before.as_ref(), delta.after.as_ref()),
            Level::Order => Verb::Reordered,
        };
        alterations.push(Alteration { path: delta.path, verb, before: delta.before, after: delta.after });
    }
    alterations
}

fn means_nothing(delta: &Delta, before: &Value, after: &Value, ty: Type) -> bool {
    match (&delta.before, &delta.after) {
        (Some(old), Some(new)) => !is_collection(old) && likeness(old, new, ty.at(&delta.path)) == Likeness::Same,
        (Some(only), None) => is_implied(&delta.path, only, before, ty),
        (None, Some(only)) => is_implied(&delta.path, only, after, ty),
        (None, None) => true,
    }
}

/// Whether leaving the field out of `root` would come to the same.
fn is_implied(path: &Path, value: &Value, root: &Value, ty: Type) -> bool {
    let Some((Element::Field(name), parent)) = path.split_last() else { return false };
    let siblings = Path(parent.to_vec()).find(root).unwrap_or(&Value::Null);

    let parent = ty.at(parent);
    value.is_null() || defaults::means_unset(parent, name, value) || defaults::is_default(parent, siblings, name, value)
}
