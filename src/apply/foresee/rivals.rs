//! Whether a value could clash with one that a manifest has and the object no longer does.

use serde_json::Value;

use super::tables::{AT_MOST_ONE, UNIQUE};
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// A probe's `exec` may have taken the place of its `httpGet`, and a port may be the old one under a new number.
pub fn may_have_rival(root: Type, path: &Path, value: &Value) -> bool {
    match &path[..] {
        [parent @ .., Element::Field(name)] => {
            let go_type = root.at(parent).name();
            AT_MOST_ONE.iter().any(|(holder, choices)| Some(*holder) == go_type && choices.contains(&name.as_str()))
        }
        // We do not know the rules of a custom resource.
        [.., Element::Key(_)] if !root.is_native() => path.name_at(0) != Some("metadata"),
        [parent @ .., Element::Field(list), Element::Key(key)] => {
            let go_type = root.at(parent).name();
            let mut rules =
                UNIQUE.iter().filter(|rule| Some(rule.go_type) == go_type && rule.lists.contains(&list.as_str()));
            rules.any(|rule| value.get(rule.field).is_some() && key.iter().all(|(name, _)| name != rule.field))
        }
        _ => false,
    }
}
