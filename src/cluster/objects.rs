//! Gets and lists objects.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Cluster;
use super::catalog::Resource;
use super::failure::{Failure, Refusal};
use super::request::{JSON, Request};
use super::transport::PATIENCE;
use crate::model::object::{ItemType, Object};
use crate::model::problem::{Problem, counted};
use crate::model::value::parse_json;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Default)]
pub struct Query {
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
    /// Metadata carries managedFields, at a tenth of the size.
    pub metadata_only: bool,
}

impl Query {
    /// Narrows this to the objects of one name.
    pub fn named(mut self, name: &str) -> Self {
        let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let comma = if self.fields.is_empty() { "" } else { "," };
        self.fields = format!("metadata.name={name}{comma}{}", self.fields);
        self
    }
}

/// An item of a list, not yet parsed, so that a page is never held as values.
pub struct Listed {
    json: Bytes,
    item_type: Arc<ItemType>,
}

impl Listed {
    pub fn parse(&self) -> Result<Object, Problem> {
        Ok(object(&self.json, &self.item_type)?)
    }
}

pub(super) fn object(json: &[u8], item_type: &ItemType) -> Result<Object, Failure> {
    let object = parse_json(json).ok().and_then(|value| Object::new(value, Some(item_type)).ok());
    object.filter(|object| !object.id.name.is_empty()).ok_or_else(|| Failure::unexpected(json))
}

#[derive(Deserialize)]
struct Page<'a> {
    kind: String,
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    r#continue: String,
    resource_version: String,
}

impl Cluster {
    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Object, Failure> {
        let body = self.transport.fetch(&Request::json(&resource.path(namespace, Some(name))?), PATIENCE)?;
        object(&body, &resource.item_type())
    }

    /// Hands over each item, page by page, and returns the list's resource version.
    pub fn list(
        &self,
        resource: &Resource,
        query: &Query,
        each: &mut dyn FnMut(Listed) -> ControlFlow<()>,
    ) -> Result<String, Failure> {
        let path = resource.path(query.namespace.as_deref(), None)?;
        let limit = Some(self.settings().flags.chunk_size).filter(|size| *size > 0).map(|size| size.to_string());
        let accept = if query.metadata_only { METADATA_LIST } else { JSON };
        let item_type = Arc::new(resource.item_type());
        let (mut token, mut listed, mut just_resumed) = (String::new(), 0, false);
        loop {
            let parameters = [
                ("labelSelector", query.labels.as_str()),
                ("fieldSelector", &query.fields),
                ("limit", limit.as_deref().unwrap_or_default()),
                ("continue", &token),
            ];
            let body = match self.transport.fetch(&Request::Get { path: &path, query: &parameters, accept }, PATIENCE) {
                Ok(body) => body,
                Err(Failure::Refused(Refusal { code: 410, resume: Some(resume), .. })) if !just_resumed => {
                    self.transport.warn(format!(
                        "the list of {} expired and was resumed, so it is not one snapshot",
                        resource.name()
                    ));
                    (token, just_resumed) = (resume, true);
                    continue;
                }
                Err(failure) => return Err(cut_off(failure, resource, listed)),
            };
            let page = serde_json::from_slice::<Page>(&body)
                .ok()
                .filter(|page| page.kind.ends_with("List") || page.items.is_some());
            let page = page.ok_or_else(|| cut_off(Failure::unexpected(&body), resource, listed))?;
            for item in page.items.into_iter().flatten() {
                listed += 1;
                if each(Listed { json: body.slice_ref(item.get().as_bytes()), item_type: item_type.clone() }).is_break()
                {
                    return Ok(page.metadata.resource_version);
                }
            }
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            if page.metadata.r#continue == token {
                return Err(cut_off(Problem::new("the server sent the same page twice").into(), resource, listed));
            }
            (token, just_resumed) = (page.metadata.r#continue, false);
        }
    }

    /// A list that is small enough to hold.
    pub fn list_all(&self, resource: &Resource, query: &Query) -> Result<(Vec<Object>, String), Failure> {
        let mut items = Vec::new();
        let version = self.list(resource, query, &mut |item| {
            items.push(item.parse());
            ControlFlow::Continue(())
        })?;
        Ok((items.into_iter().collect::<Result<_, _>>()?, version))
    }
}

fn cut_off(failure: Failure, resource: &Resource, listed: usize) -> Failure {
    if listed == 0 {
        return failure;
    }
    let context = format!("the list of {} is incomplete after {}", resource.name(), counted(listed, "object"));
    Problem::from(failure).about(context).into()
}
