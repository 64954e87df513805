//! A small HTTP server on loopback, for webhooks and for faults that a real API server cannot produce.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::Home;

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /api?x=1`.
    pub line: String,
    /// In lower case.
    pub headers: String,
    pub body: Vec<u8>,
}

/// The bytes to send before closing the connection. `None` leaves the client waiting.
pub type Reply = Option<Vec<u8>>;

pub fn reply(code: u16, headers: &str, body: impl ToString) -> Reply {
    let body = body.to_string();
    Some(
        format!("HTTP/1.1 {code} X\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            .into(),
    )
}

pub fn ok(body: Value) -> Reply {
    reply(200, "Content-Type: application/json\r\n", body)
}

/// The discovery of a server from before 1.26 that has only ConfigMaps.
pub fn discovery(request: &Request) -> Reply {
    let verbs = ["get", "list", "watch", "patch"];
    let resource = json!({"name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": verbs, "shortNames": ["cm"]});
    match request.line.split('?').next()? {
        "GET /api" => ok(json!({"kind": "APIVersions", "versions": ["v1"]})),
        "GET /apis" => ok(json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": []})),
        "GET /api/v1" => ok(json!({"kind": "APIResourceList", "groupVersion": "v1", "resources": [resource]})),
        _ => None,
    }
}

pub struct Mock {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn http(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, answer)
    }

    /// `name` is a certificate and key made by [`certificate`].
    pub fn https(home: &Home, name: &str, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let file = |ending| home.path(&format!("{name}.{ending}"));
        Self::start(Some(Arc::new(tls(&file("crt"), &file("key")))), answer)
    }

    fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = mock.requests.clone();
        let answer = Arc::new(move |request: Request| {
            requests.lock().unwrap().push(request.clone());
            answer(&request)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, answer) = (tls.clone(), answer.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket), &*answer)
                    }
                    None => serve(socket, &*answer),
                });
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self, part: &str) -> usize {
        self.requests().iter().filter(|request| request.line.contains(part)).count()
    }
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(Request) -> Reply) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head).ok()? > 2 {}
    let (line, headers) = head.split_once(" HTTP/1.1\r\n")?;
    let headers = headers.to_lowercase();
    let length = headers.lines().find_map(|header| header.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    match answer(Request { line: line.into(), headers, body }) {
        Some(bytes) => stream.get_mut().write_all(&bytes).and_then(|()| stream.get_mut().flush()).ok(),
        None => stream.read(&mut [0]).ok().map(drop),
    }
}

/// Makes NAME.key and a self-signed NAME.crt, which is marked as a CA, as openssl's are.
pub fn certificate(home: &Home, name: &str, options: &str) {
    let files = format!("-keyout {name}.key -out {name}.crt");
    home.sh(&format!("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} {files} {options}")).exits(0);
}

pub const FOR_LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";

#[allow(deprecated, reason = "the same provider as the program's")]
fn tls(certificate: &Path, key: &Path) -> rustls::ServerConfig {
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap())
        .unwrap()
}
