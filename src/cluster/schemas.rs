//! The server's own schemas, for what the built-in table lacks. They are cached by hash.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use serde_json::Value;

use super::catalog::version_path;
use super::request::{JSON, Request};
use super::transport::PATIENCE;
use super::{Cluster, lock};
use crate::model::schema::{Table, Type, openapi};
use crate::model::value::parse_json;

#[derive(Default)]
pub struct Schemas {
    /// `None` inside if the server has no OpenAPI v3.
    index: OnceLock<Option<Value>>,
    /// By document. Tables live as long as the process, and there is at most one per API version.
    tables: Mutex<HashMap<String, Option<&'static Table>>>,
}

impl Cluster {
    /// `None` if the server has no schema for the kind, or will not show it.
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Type<'static>> {
        let document = |path: &str, hash: &str| {
            let request = Request::Get { path, query: &[("hash", hash)], accept: JSON };
            parse_json(&self.transport.fetch(&request, PATIENCE).ok()?).ok()
        };
        let (path, hash) = match self.schemas.index.get_or_init(|| document("/openapi/v3", "")) {
            Some(index) => {
                let path = version_path(api_version);
                let url = index["paths"][path.trim_start_matches('/')]["serverRelativeURL"].as_str()?;
                (format!("/openapi/v3{path}"), url.split_once("hash=").map_or("", |(_, hash)| hash))
            }
            None => ("/openapi/v2".into(), ""),
        };
        let load = || {
            let file = format!("schema{path}.json");
            let cached = self.cache.read::<(String, String)>(&file).filter(|(old, _)| !hash.is_empty() && old == hash);
            let table = cached.map(|(_, table)| table).or_else(|| {
                // A hash that has just gone stale is answered with a redirect.
                let table = openapi::table(&[document(&path, hash).or_else(|| document(&path, ""))?]);
                self.cache.write(&file, &(hash, &table));
                Some(table)
            })?;
            Some(&*Box::leak(Box::new(Table::new(table.into()))))
        };
        (*lock(&self.schemas.tables).entry(path.clone()).or_insert_with(load))?.kind(api_version, kind)
    }
}
