//! The keys of `show`.

use serde::Serialize;

use super::drift::DriftJson;
use super::{OwnerJson, Values, is_false, object, owner, values};
use crate::analysis::ownership::{Node, Ownership};
use crate::analysis::show::Show;
use crate::model::path::Path;
use crate::render::Privacy;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Field<'a> {
    path: String,
    owners: Vec<OwnerJson<'a>>,
    #[serde(flatten)]
    value: Values<'a>,
    #[serde(skip_serializing_if = "is_false")]
    atomic: bool,
    #[serde(skip_serializing_if = "is_false")]
    container: bool,
    #[serde(skip_serializing_if = "is_false")]
    absent: bool,
    #[serde(skip_serializing_if = "is_false")]
    uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_version: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn absent(path: &Path) -> Self {
        Self { path: path.to_string(), absent: true, ..Self::default() }
    }

    pub fn is_redacted(&self) -> bool {
        self.value.contains_key("redacted")
    }

    pub fn new(tree: &'a Ownership, path: &Path, node: &'a Node, privacy: &Privacy) -> Self {
        Self {
            path: path.to_string(),
            owners: node.owners.iter().map(|&index| owner(tree.owner(index))).collect(),
            value: values(privacy, path, [("value", node.value.as_deref().filter(|_| !node.is_container()))]),
            atomic: node.atomic,
            container: node.is_container(),
            absent: node.is_absent(),
            uncertain: node.uncertain || !tree.knows_owners_of(node),
            api_version: node.api_version,
        }
    }
}

pub fn write(show: &Show, privacy: &Privacy) -> String {
    #[derive(Serialize)]
    struct Manager<'a> {
        #[serde(flatten)]
        owner: OwnerJson<'a>,
        class: &'static str,
        description: &'static str,
        fields: usize,
    }
    #[derive(Serialize)]
    struct Body<'a> {
        managers: Vec<Manager<'a>>,
        fields: Vec<Field<'a>>,
        drift: DriftJson<'a>,
    }
    let managers = show.managers().map(|(one, fields)| Manager {
        owner: owner(one),
        class: one.role.class.name(),
        description: one.role.description,
        fields,
    });
    let mut fields = Vec::new();
    show.fields(|path, node| fields.push(Field::new(show.tree, path, node, privacy)));
    let body = Body { managers: managers.collect(), fields, drift: DriftJson::new(&show.drift, privacy) };
    object(&show.tree.object.id, show.notes.iter().chain(&show.drift.notes), body)
}
