//! Fetches OpenAPI schemas from the server, for the kinds and fields that the embedded table lacks. Each OpenAPI v3
//! document is reduced to a schema table, and cached on disk with the hash that the server gives it. A server without
//! v3 is asked for v2.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use serde_json::Value;

use super::Cluster;
use super::error::RequestError;
use super::request::{ApiRequest, JSON, version_path};
use super::timeouts::DEFAULT_TIMEOUT;
use crate::model::schema::{Table, Type, openapi};
use crate::model::value::parse_json;
use crate::store::cache::lock;

/// The schemas fetched so far. Failures are kept too, so that each object does not repeat a failed request.
#[derive(Default)]
pub struct ServerSchemas {
    /// The list of OpenAPI v3 documents. `Ok(None)` if the server has no v3.
    index: OnceLock<Result<Option<Value>, RequestError>>,
    /// The tables by their document's path. They are leaked, which is bounded: there is at most one per API version.
    tables: Mutex<HashMap<String, Result<Option<&'static Table>, RequestError>>>,
}

/// Where an OpenAPI document is.
struct SchemaLocation {
    path: String,
    /// The hash of the document's content. Empty for OpenAPI v2, which has none.
    hash: String,
}

impl Cluster {
    /// `None` if the server has no schema for the kind.
    pub fn schema(&self, api_version: &str, kind: &str) -> Result<Option<Type<'static>>, RequestError> {
        let Some(location) = self.locate_schema(api_version)? else { return Ok(None) };

        let mut tables = lock(&self.schemas.tables);
        let table = tables.entry(location.path.clone()).or_insert_with(|| self.load_table(&location)).clone()?;
        Ok(table.and_then(|table| table.kind(api_version, kind)))
    }

    fn locate_schema(&self, api_version: &str) -> Result<Option<SchemaLocation>, RequestError> {
        let index = self.schemas.index.get_or_init(|| self.fetch_openapi("/openapi/v3", ""));
        let Some(index) = index.as_ref().map_err(RequestError::clone)? else {
            return Ok(Some(SchemaLocation { path: "/openapi/v2".into(), hash: String::new() }));
        };

        let path = version_path(api_version);
        let Some(url) = index["paths"][path.trim_start_matches('/')]["serverRelativeURL"].as_str() else {
            return Ok(None);
        };
        let hash = url.split_once("hash=").map_or("", |(_, hash)| hash);
        Ok(Some(SchemaLocation { path: format!("/openapi/v3{path}"), hash: hash.into() }))
    }

    fn load_table(&self, location: &SchemaLocation) -> Result<Option<&'static Table>, RequestError> {
        let Some(text) = self.table_text(location)? else { return Ok(None) };
        Ok(Some(Box::leak(Box::new(Table::new(text.into())))))
    }

    fn table_text(&self, SchemaLocation { path, hash }: &SchemaLocation) -> Result<Option<String>, RequestError> {
        let file = format!("types{path}.json");
        if !hash.is_empty()
            && let Some((cached_hash, text)) = self.cache.read::<(String, String)>(&file)
            && cached_hash == *hash
        {
            return Ok(Some(text));
        }

        let document = match self.fetch_openapi(path, hash) {
            // A hash that has just gone stale is answered with a redirect.
            Err(error) if matches!(error.code(), Some(300..=399)) => self.fetch_openapi(path, "")?,
            result => result?,
        };
        let Some(document) = document else { return Ok(None) };

        let text = openapi::table(&[document]);
        self.cache.write(&file, &(hash, &text));
        Ok(Some(text))
    }

    /// `None` if the server has no such document.
    fn fetch_openapi(&self, path: &str, hash: &str) -> Result<Option<Value>, RequestError> {
        let request = ApiRequest::Get { path, query: &[("hash", hash)], accept: JSON };
        let body = match self.transport.fetch(&request, DEFAULT_TIMEOUT) {
            Err(error) if error.code() == Some(404) => return Ok(None),
            result => result?,
        };

        // The index and both versions of a document all have `paths`.
        match parse_json(&body) {
            Ok(document) if document.get("paths").is_some() => Ok(Some(document)),
            _ => Err(RequestError::unexpected(&body)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::Arc;

    use super::*;
    use crate::store::connection::{ConnectionFlags, Settings};

    /// Answers a request for v2 with an empty document, and any other with `code`. Returns the paths asked for.
    fn cluster_answering(code: u16) -> (Cluster, Arc<Mutex<Vec<String>>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let flags = ConnectionFlags {
            server: Some(listener.local_addr().unwrap().to_string()),
            kubeconfig: Some("unread".into()),
            cache_dir: Some("".into()),
            ..ConnectionFlags::default()
        };

        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                lock(&log).push(path.to_string());

                let code = if path == "/openapi/v2" { 200 } else { code };
                _ = write!(socket, "HTTP/1.1 {code} X\r\nConnection: close\r\n\r\n{{\"paths\": {{}}}}");
            }
        });

        let settings = Settings::load(flags, |_| Ok(Value::Null)).unwrap();
        (Cluster::new(settings, drop).unwrap(), asked)
    }

    #[test]
    fn only_a_missing_index_falls_back_to_v2() {
        let (cluster, asked) = cluster_answering(404);
        assert!(cluster.schema("a.test/v1", "A").unwrap().is_none());
        assert_eq!(*lock(&asked), ["/openapi/v3", "/openapi/v2"]);
    }

    #[test]
    fn a_failure_is_not_an_absence_and_is_remembered() {
        for code in [403, 500] {
            let (cluster, asked) = cluster_answering(code);
            for kind in ["A", "B"] {
                assert_eq!(cluster.schema("a.test/v1", kind).err().unwrap().code(), Some(code));
            }
            assert_eq!(*lock(&asked), ["/openapi/v3"]);
        }
    }
}
