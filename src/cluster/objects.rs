//! Gets one object from the server, and parses the JSON of an object. Lists, watches and dry runs use the same parser.

use serde::Deserialize;

use super::Cluster;
use super::address::object_path;
use super::failure::Failure;
use super::request::ApiRequest;
use super::time_limit::PATIENCE;
use crate::model::catalog::Resource;
use crate::model::nesting;
use crate::model::object::{Identity, ItemType, Object};
use crate::model::problem::Problem;
use crate::model::value::{is_too_deep, parse_json, too_deep};

impl Cluster {
    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Object, Failure> {
        let path = object_path(resource, namespace, name)?;
        let body = self.transport.fetch_objects(&ApiRequest::json(&path), PATIENCE)?;
        Ok(parse_object(&body, &resource.item_type())?)
    }
}

/// Why JSON from the server could not be parsed as an object.
pub enum UnusableObject {
    /// The object exceeds the limit on nesting. The other objects of a list or watch are still usable.
    TooDeep(Problem),
    NotAnObject(Failure),
}

impl From<UnusableObject> for Failure {
    fn from(unusable: UnusableObject) -> Self {
        match unusable {
            UnusableObject::TooDeep(problem) => problem.into(),
            UnusableObject::NotAnObject(failure) => failure,
        }
    }
}

pub fn parse_object(json: &[u8], item_type: &ItemType) -> Result<Object, UnusableObject> {
    let object = match parse_json(json) {
        Ok(value) => Object::new(value, Some(item_type)).ok().filter(|object| !object.id.name.is_empty()),
        Err(error) if is_too_deep(&error) => return Err(UnusableObject::TooDeep(too_deep_error(json, item_type))),
        Err(_) => None,
    };

    let object = object.ok_or_else(|| UnusableObject::NotAnObject(Failure::unexpected(json)))?;
    nesting::check_last_applied(&object).map_err(UnusableObject::TooDeep)?;
    Ok(object)
}

/// Only the name and version of an object. Parsing skips the rest without recursion, so it works at any depth.
#[derive(Default, Deserialize)]
pub struct ObjectHeadJson {
    pub metadata: ObjectHeadMetadataJson,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectHeadMetadataJson {
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: Option<String>,
}

fn too_deep_error(json: &[u8], item_type: &ItemType) -> Problem {
    let ObjectHeadJson { metadata } = serde_json::from_slice(json).unwrap_or_default();
    let ItemType { api_version, kind } = item_type.clone();
    too_deep().about(Identity { api_version, kind, namespace: metadata.namespace, name: metadata.name })
}
