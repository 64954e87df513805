//! Lists objects page by page, so that memory does not grow with the size of the cluster. Each item is handed over as
//! unparsed JSON, and the caller parses it when and where it needs to.
//!
//! Compare kubernetes/client-go v0.34.0, `pager.(*ListPager).EachListItem`. That fails when the continue token expires.
//! We resume the list, and warn.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::{ErrorResponse, RequestError};
use super::request::{ApiRequest, JSON, collection_path};
use super::timeouts::DEFAULT_TIMEOUT;
use super::{Cluster, PartialObject, UnusableObject, parse_object};
use crate::model::catalog::Resource;
use crate::model::object::{ItemType, Object};
use crate::model::problem::{Problem, counted};
use crate::store::files::json_stream::cut_list;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Without `--chunk-size`, the first page is as long as kubectl's.
const FIRST_PAGE_ITEMS: u32 = 500;
pub const MAX_PAGE_ITEMS: u32 = 2_000;
/// Each page costs a round trip, so one that was smaller than this is followed by one twice as long.
const SMALL_PAGE_BYTES: usize = 2 << 20;

/// The options of a list or watch request. `labels` and `fields` are selectors, and may be empty.
#[derive(Clone, Default)]
pub struct Query {
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
    /// Asks only for metadata. That includes managedFields, at a tenth of the size of whole objects.
    pub metadata_only: bool,
    /// A smaller page, for large objects or a list that may be left early. `--chunk-size` wins if it is smaller still.
    pub page_size: Option<u32>,
}

impl Query {
    /// Narrows the query to the objects with this name.
    pub fn named(mut self, name: &str) -> Self {
        let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let comma = if self.fields.is_empty() { "" } else { "," };
        self.fields = format!("metadata.name={name}{comma}{}", self.fields);
        self
    }
}

/// One item of a list, as unparsed JSON. It shares the buffer of its page.
pub struct RawItem {
    json: Bytes,
    item_type: Arc<ItemType>,
}

impl RawItem {
    pub fn parse(&self) -> Result<Object, Problem> {
        self.object().map_err(|unusable| RequestError::from(unusable).into())
    }

    /// The item's namespace and name. This is much cheaper than [`Self::parse`].
    pub fn namespaced_name(&self) -> (Option<String>, String) {
        let PartialObject { metadata } = serde_json::from_slice(&self.json).unwrap_or_default();
        (metadata.namespace, metadata.name)
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// A copy that does not keep its whole page in memory.
    pub fn detached(&self) -> Self {
        Self { json: Bytes::copy_from_slice(&self.json), item_type: self.item_type.clone() }
    }

    pub fn object(&self) -> Result<Object, UnusableObject> {
        parse_object(&self.json, &self.item_type)
    }
}

/// A page whose items have been cut out. That is four times as quick as a parser's pass over them, and the next page
/// waits for it.
#[derive(Deserialize)]
struct ListPage {
    kind: String,
    #[serde(default)]
    metadata: ListPageMetadata,
    /// No item may be left, or it would be lost.
    items: Option<[IgnoredAny; 0]>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListPageMetadata {
    #[serde(rename = "continue")]
    next_token: String,
    resource_version: String,
}

impl ListPage {
    fn parse(body: &[u8]) -> Option<(Vec<&[u8]>, ListPageMetadata)> {
        let (items, rest) = cut_list(body)?;
        let page: Self = serde_json::from_slice(&rest).ok()?;
        (page.kind.ends_with("List") || page.items.is_some()).then_some((items, page.metadata))
    }
}

/// Which page of a list to ask for.
struct PageRequest {
    /// Empty for the first page.
    token: String,
    /// 0 for all.
    items: u32,
}

impl Cluster {
    /// Calls `each` for every item, and returns the list's resource version.
    pub fn list(
        &self,
        resource: &Resource,
        query: &Query,
        each: &mut dyn FnMut(RawItem) -> ControlFlow<()>,
    ) -> Result<String, RequestError> {
        let mut listed = 0;
        let result = self.list_pages(resource, query, &mut |item| {
            listed += 1;
            each(item)
        });
        result.map_err(|error| note_incomplete_list(error, resource, listed))
    }

    /// Collects a list that is small enough to hold in memory. Fails if any item cannot be parsed.
    pub fn list_all(&self, resource: &Resource, query: &Query) -> Result<(Vec<Object>, String), RequestError> {
        let mut items = Vec::new();
        let version = self.list(resource, query, &mut |item| {
            items.push(item.parse());
            ControlFlow::Continue(())
        })?;

        let objects = items.into_iter().collect::<Result<_, _>>()?;
        Ok((objects, version))
    }

    fn list_pages(
        &self,
        resource: &Resource,
        query: &Query,
        each: &mut dyn FnMut(RawItem) -> ControlFlow<()>,
    ) -> Result<String, RequestError> {
        let item_type = Arc::new(resource.item_type());
        let chunk_size = self.settings().flags.chunk_size;
        let mut page = PageRequest { token: String::new(), items: chunk_size.unwrap_or(FIRST_PAGE_ITEMS) };
        loop {
            let body = self.fetch_or_resume_page(resource, query, &mut page)?;
            let (items, metadata) = ListPage::parse(&body).ok_or_else(|| RequestError::unexpected(&body))?;

            let mut items = items.into_iter().map(|item| body.slice_ref(item));
            let flow = items.try_for_each(|json| each(RawItem { json, item_type: item_type.clone() }));
            if flow.is_break() || metadata.next_token.is_empty() {
                return Ok(metadata.resource_version);
            }

            if metadata.next_token == page.token {
                return Err(Problem::new("the server sent the same page twice").into());
            }
            page.token = metadata.next_token;
            page.items = chunk_size.unwrap_or_else(|| next_page_items(page.items, body.len()));
        }
    }

    /// If the token has expired, retries once with the new token that the server sends with its 410.
    fn fetch_or_resume_page(
        &self,
        resource: &Resource,
        query: &Query,
        page: &mut PageRequest,
    ) -> Result<Bytes, RequestError> {
        match self.fetch_page(resource, query, page) {
            Err(RequestError::Refused(ErrorResponse { code: 410, resume: Some(resume), .. })) => page.token = resume,
            result => return result,
        }

        let name = resource.name();
        self.transport.warn(format!("the list of {name} expired and was resumed, so it is not one snapshot"));
        self.fetch_page(resource, query, page)
    }

    fn fetch_page(&self, resource: &Resource, query: &Query, page: &PageRequest) -> Result<Bytes, RequestError> {
        let path = collection_path(resource, query.namespace.as_deref())?;
        let accept = if query.metadata_only { METADATA_LIST } else { JSON };
        let chunk_size = Some(page.items).filter(|size| *size > 0);
        let limit =
            chunk_size.into_iter().chain(query.page_size).min().map(|size| size.to_string()).unwrap_or_default();

        let parameters = [
            ("labelSelector", query.labels.as_str()),
            ("fieldSelector", &query.fields),
            ("limit", &limit),
            ("continue", &page.token),
        ];
        self.transport.fetch_objects(&ApiRequest::Get { path: &path, query: &parameters, accept }, DEFAULT_TIMEOUT)
    }
}

/// How many items to ask for, after a page of `items` that took `bytes`.
fn next_page_items(items: u32, bytes: usize) -> u32 {
    if bytes < SMALL_PAGE_BYTES {
        MAX_PAGE_ITEMS.min(items * 2)
    } else if bytes > 2 * SMALL_PAGE_BYTES {
        FIRST_PAGE_ITEMS
    } else {
        items
    }
}

/// If some items were already handed over, the error says that the list is incomplete.
fn note_incomplete_list(error: RequestError, resource: &Resource, listed: usize) -> RequestError {
    if listed == 0 {
        return error;
    }
    let context = format!("the list of {} is incomplete after {}", resource.name(), counted(listed, "object"));
    Problem::from(error).about(context).into()
}
