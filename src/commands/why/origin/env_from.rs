//! Finds a variable that no `env` item names, in the ConfigMaps and Secrets of each container's `envFrom`.

use std::sync::Arc;

use serde_json::Value;

use super::reads;
use crate::model::object::{Identity, Object};
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::run::context::ObjectContext;
use crate::store::ReadError;

/// A variable that a container gets through `envFrom`.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    /// The container's `envFrom`.
    pub list: Path,
    pub holder: Arc<Object>,
    /// Where the value is in `holder`.
    pub key: Path,
    /// A later item of the list could not be read, and would win if it had the key.
    pub(super) may_be_overridden: bool,
}

/// What a search for one name found.
#[derive(Default)]
pub struct VariableSearch {
    /// One for each container that has it.
    pub found: Vec<Variable>,
    pub unread: Vec<Identity>,
}

pub fn find_variable(context: &ObjectContext, tree: &Ownership, name: &str) -> VariableSearch {
    let mut lists = Vec::new();
    tree.fields(|path, _| {
        if path.last().and_then(Element::name) == Some("envFrom") {
            lists.push(path.clone());
        }
    });

    let mut search = VariableSearch::default();
    for list in lists {
        let items = list.find(&tree.object.body).and_then(Value::as_array).into_iter().flatten();
        let mut may_be_overridden = false;

        // Of two items with the key, the later one wins.
        for (holder, key) in items.rev().filter_map(|item| place_of(name, item, &tree.object.id)) {
            match reads::get(context, &holder) {
                Ok(object) if key.find(&object.body).is_some() => {
                    search.found.push(Variable {
                        name: name.into(),
                        list: list.clone(),
                        holder: object,
                        key,
                        may_be_overridden,
                    });
                    break;
                }
                Ok(_) | Err(ReadError::Absent) => {}
                Err(_) => {
                    may_be_overridden = true;
                    search.unread.extend((!search.unread.contains(&holder)).then_some(holder));
                }
            }
        }
    }
    search
}

/// Where one item of `envFrom` would have the variable. `None` if the name lacks the item's prefix.
fn place_of(name: &str, item: &Value, workload: &Identity) -> Option<(Identity, Path)> {
    let key = name.strip_prefix(item["prefix"].as_str().unwrap_or_default())?;
    let references = [("ConfigMap", &item["configMapRef"]), ("Secret", &item["secretRef"])];
    let (kind, name) =
        references.into_iter().find_map(|(kind, reference)| Some((kind, reference["name"].as_str()?)))?;

    let namespace = workload.namespace.clone();
    Some((
        Identity { api_version: "v1".into(), kind: kind.into(), namespace, name: name.into() },
        Path::of(&["data", key]),
    ))
}
