//! Gets one object.

use super::Cluster;
use super::address::object_path;
use super::failure::Failure;
use super::request::ApiRequest;
use super::time_limit::PATIENCE;
use crate::model::catalog::Resource;
use crate::model::object::{ItemType, Object};
use crate::model::value::parse_json;

impl Cluster {
    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Object, Failure> {
        let path = object_path(resource, namespace, name)?;
        let body = self.transport.fetch(&ApiRequest::json(&path), PATIENCE)?;
        parse_object(&body, &resource.item_type())
    }
}

pub fn parse_object(json: &[u8], item_type: &ItemType) -> Result<Object, Failure> {
    let value = parse_json(json).map_err(|_| Failure::unexpected(json))?;
    match Object::new(value, Some(item_type)) {
        Ok(object) if !object.id.name.is_empty() => Ok(object),
        _ => Err(Failure::unexpected(json)),
    }
}
