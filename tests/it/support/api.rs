//! Single requests to a lab's API server, as a controller sends them. They cost far less than a run of kubectl.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::lab::Lab;
use super::{eventually, items, text};

/// The object, or the Status with which the server refused.
pub type Reply = Result<Value, Value>;

const JSON: &str = "application/json";

/// Discovery's record of each kind, by its API version and name.
static RESOURCES: Mutex<BTreeMap<(String, String), Value>> = Mutex::new(BTreeMap::new());

/// Objects are addressed by their manifests. One with no namespace is in the lab's.
pub struct Api {
    port: u16,
    tls: Arc<ClientConfig>,
    namespace: String,
}

impl Api {
    #[allow(deprecated, reason = "the same provider as the program's")]
    pub fn of(lab: &Lab) -> Self {
        let mut roots = RootCertStore::empty();
        let certificates = CertificateDer::pem_file_iter(lab.cluster.join("certs/apiserver.crt")).unwrap();
        roots.add_parsable_certificates(certificates.map(Result::unwrap));

        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        Self { port: lab.port(), tls: tls.into(), namespace: lab.namespace.clone() }
    }

    /// HTTP/1.0, so that the body is simply all that follows the head.
    pub fn send(&self, method: &str, url: &str, content_type: &str, body: &Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = format!(
            "{method} {url} HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer admin-token\r\nAccept: {JSON}\r\n\
             Content-Type: {content_type}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );

        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let session = ClientConnection::new(self.tls.clone(), Ipv4Addr::LOCALHOST.into()).unwrap();
        let mut stream = StreamOwned::new(session, socket);
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();

        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let body = serde_json::from_str(body).unwrap_or_else(|_| json!({"message": body}));
        if head.starts_with("HTTP/1.0 2") { Ok(body) } else { Err(body) }
    }

    /// Waits for a kind that has only just been defined.
    pub fn resource(&self, object: &Value) -> Value {
        let key = (text(&object["apiVersion"]), text(&object["kind"]));
        eventually(&format!("{key:?} is served"), || {
            if RESOURCES.lock().unwrap().contains_key(&key) {
                return true;
            }
            let Ok(list) = self.send("GET", &root(object), JSON, &Value::Null) else { return false };
            let mut resources = items(&list["resources"]).iter();
            let found = resources.find(|found| found["kind"] == object["kind"] && !text(&found["name"]).contains('/'));
            RESOURCES.lock().unwrap().extend(found.map(|found| (key.clone(), found.clone())));
            found.is_some()
        });
        RESOURCES.lock().unwrap()[&key].clone()
    }

    /// The object with a namespace if its kind has one, and with none otherwise.
    pub fn placed(&self, object: &Value) -> Value {
        let mut placed = object.clone();
        let metadata = placed["metadata"].as_object_mut().unwrap();
        if self.resource(object)["namespaced"] == true {
            metadata.entry("namespace").or_insert(self.namespace.clone().into());
        } else {
            metadata.remove("namespace");
        }
        placed
    }

    fn collection_url(&self, object: &Value) -> String {
        let resource = self.resource(object);
        let plural = text(&resource["name"]);
        if resource["namespaced"] == true {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
            format!("{}/namespaces/{namespace}/{plural}", root(object))
        } else {
            format!("{}/{plural}", root(object))
        }
    }

    pub fn url(&self, object: &Value) -> String {
        format!("{}/{}", self.collection_url(object), text(&object["metadata"]["name"]))
    }

    pub fn get(&self, object: &Value) -> Option<Value> {
        match self.send("GET", &self.url(object), JSON, &Value::Null) {
            Ok(live) => Some(live),
            Err(status) if status["code"] == 404 => None,
            Err(status) => panic!("{status}"),
        }
    }

    /// The objects of this one's kind and namespace that a label selector matches.
    pub fn list(&self, like: &Value, selector: &str) -> Vec<Value> {
        let url = format!("{}?labelSelector={selector}", self.collection_url(like));
        let mut found = items(&self.send("GET", &url, JSON, &Value::Null).unwrap()["items"]).clone();
        for object in &mut found {
            object["apiVersion"] = like["apiVersion"].clone();
            object["kind"] = like["kind"].clone();
        }
        found
    }

    pub fn create(&self, manager: &str, object: &Value) -> Reply {
        self.send("POST", &format!("{}?fieldManager={manager}", self.collection_url(object)), JSON, object)
    }

    pub fn replace(&self, manager: &str, object: &Value) -> Reply {
        self.send("PUT", &format!("{}?fieldManager={manager}", self.url(object)), JSON, object)
    }

    pub fn force_apply(&self, manager: &str, object: &Value) -> Reply {
        self.patch("apply-patch+yaml", &format!("{manager}&force=true"), object, object)
    }

    pub fn dry_run_forced_apply(&self, manager: &str, object: &Value) -> Reply {
        self.force_apply(&format!("{manager}&dryRun=All"), object)
    }

    pub fn merge_patch(&self, manager: &str, object: &Value, patch: &Value) -> Reply {
        self.patch("merge-patch+json", manager, object, patch)
    }

    pub fn strategic_patch(&self, manager: &str, object: &Value, patch: &Value) -> Reply {
        self.patch("strategic-merge-patch+json", manager, object, patch)
    }

    pub fn json_patch(&self, manager: &str, object: &Value, patch: &Value) -> Reply {
        self.patch("json-patch+json", manager, object, patch)
    }

    fn patch(&self, format: &str, manager: &str, object: &Value, patch: &Value) -> Reply {
        let url = format!("{}?fieldManager={manager}", self.url(object));
        self.send("PATCH", &url, &format!("application/{format}"), patch)
    }

    pub fn patch_subresource(&self, manager: &str, object: &Value, subresource: &str, patch: &Value) -> Reply {
        let url = format!("{}/{subresource}?fieldManager={manager}", self.url(object));
        self.send("PATCH", &url, "application/merge-patch+json", patch)
    }

    pub fn scale(&self, manager: &str, object: &Value, replicas: u64) -> Reply {
        self.patch_subresource(manager, object, "scale", &json!({"spec": {"replicas": replicas}}))
    }

    /// Lets `edit` rewrite the object's managedFields, and starts again if a controller writes in between.
    pub fn edit_entries(&self, object: &Value, edit: impl Fn(&mut Vec<Value>)) {
        eventually("the entries are rewritten", || {
            let Some(live) = self.get(object) else { return true };
            let before = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
            let mut entries = before.clone();
            edit(&mut entries);

            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": entries},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
            ]);
            entries == before || self.json_patch("entries", object, &patch).is_ok()
        });
    }

    /// It does not wait for finalizers, and an object that is already gone is no fault.
    pub fn delete(&self, object: &Value) {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"});
        if let Err(status) = self.send("DELETE", &self.url(object), JSON, &options) {
            assert_eq!(status["code"], 404, "{status}");
        }
    }

    /// Creates an object that tests share, unless another one already has.
    pub fn ensure(&self, object: &Value) {
        if let Err(status) = self.create("set-up", object) {
            assert_eq!(status["reason"], "AlreadyExists", "{status}");
        }
    }
}

fn root(object: &Value) -> String {
    let prefix = if group(object).is_empty() { "api" } else { "apis" };
    format!("/{prefix}/{}", text(&object["apiVersion"]))
}

pub fn group(object: &Value) -> &str {
    object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group)
}

pub fn version(object: &Value) -> &str {
    object["apiVersion"].as_str().unwrap().rsplit('/').next().unwrap()
}

/// The object as kubectl's arguments name it.
pub fn target(object: &Value) -> String {
    let kind = text(&object["kind"]).to_lowercase();
    let name = text(&object["metadata"]["name"]);
    match group(object) {
        "" => format!("{kind}/{name}"),
        group => format!("{kind}.{}.{group}/{name}", version(object)),
    }
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}
