//! A relay on loopback in front of the test API server, which records requests and fails the chosen ones.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::lab::Lab;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A Status with this code, and no Retry-After. Its message names nothing.
    Status(u16),
    /// The server's own refusal of a user with no rights.
    Forbidden,
    /// Half of the real body.
    Cut,
}

impl Fault {
    /// Every fault that is not about rights.
    pub const FAILURES: [Self; 4] = [Self::Status(500), Self::Status(503), Self::Status(429), Self::Cut];
}

/// Is given a request's [summary](Relay::take_requests).
type Rule = Box<dyn Fn(&str) -> Option<Fault> + Send>;

struct Shared {
    server_port: u16,
    tls: Arc<ClientConfig>,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<String>>,
    bodies: Mutex<Vec<Value>>,
}

pub struct Relay {
    server: String,
    shared: Arc<Shared>,
}

impl Relay {
    /// Writes the kubeconfig `relayed` in the lab's home. Requests made with it are the administrator's.
    pub fn start(lab: &Lab) -> Self {
        let relay = Self::listen(lab);
        relay.write_kubeconfig(lab, "relayed");
        relay
    }

    pub fn write_kubeconfig(&self, lab: &Lab, file: &str) {
        let kubeconfig = json!({
            "current-context": "relayed",
            "clusters": [{"name": "relay", "cluster": {"server": self.server}}],
            "contexts": [{"name": "relayed", "context": {"cluster": "relay", "namespace": lab.namespace}}],
        });
        lab.write(file, kubeconfig.to_string());
    }

    pub fn listen(lab: &Lab) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());

        let shared = Arc::new(Shared {
            server_port: lab.port(),
            tls: Arc::new(trusting(lab)),
            rule: Mutex::new(Box::new(|_| None)),
            requests: Mutex::default(),
            bodies: Mutex::default(),
        });
        let relay = Self { server, shared: shared.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(client));
            }
        });
        relay
    }

    /// From now on, fails the requests whose summaries are chosen, and no others.
    pub fn fail(&self, fault: Fault, is_chosen: impl Fn(&str) -> bool + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(move |summary| is_chosen(summary).then_some(fault));
    }

    pub fn fail_nothing(&self) {
        *self.shared.rule.lock().unwrap() = Box::new(|_| None);
    }

    /// The requests since the last call, each summarised as `METHOD TARGET`, and the media type of any body.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// The chosen JSON bodies, in the order in which they were sent. The others stay.
    pub fn take_bodies(&self, is_chosen: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.shared.bodies.lock().unwrap().extract_if(.., |body| is_chosen(body)).collect()
    }
}

fn trusting(lab: &Lab) -> ClientConfig {
    let certificates = CertificateDer::pem_file_iter(lab.cluster.join("certs/apiserver.crt")).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.map(Result::unwrap));

    #[allow(deprecated, reason = "the same provider as the program's")]
    ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()
}

struct Request {
    /// Such as `GET /api?x=1`.
    line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    fn read(client: &TcpStream) -> io::Result<Self> {
        let mut client = BufReader::new(client);
        let mut head = String::new();
        while client.read_line(&mut head)? > "\r\n".len() {}

        let (line, headers) = head.split_once(" HTTP/1.1\r\n").ok_or(ErrorKind::InvalidData)?;
        let headers = headers.lines().filter_map(|header| header.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_string())).collect();
        let mut request = Self { line: line.into(), headers, body: Vec::new() };

        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        client.take(length).read_to_end(&mut request.body)?;
        Ok(request)
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// Leaves out a schema's hash, which changes whenever another test defines a kind.
    fn summary(&self) -> String {
        let line = self.line.split("?hash=").next().unwrap().trim_end_matches('?');
        match self.header("content-type").filter(|_| !self.body.is_empty()) {
            Some(media_type) => format!("{line} {media_type}"),
            None => line.into(),
        }
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let request = Request::read(&client)?;
        let summary = request.summary();
        let fault = self.rule.lock().unwrap()(&summary);
        self.requests.lock().unwrap().push(summary);
        self.bodies.lock().unwrap().extend(serde_json::from_slice::<Value>(&request.body));

        const ADMIN: Option<&str> = Some("admin-token");
        match fault {
            None => io::copy(&mut self.forward(&request, ADMIN)?, &mut client).map(drop),
            Some(Fault::Forbidden) => io::copy(&mut self.forward(&request, None)?, &mut client).map(drop),
            Some(Fault::Cut) => send_half(self.forward(&request, ADMIN)?, client),
            Some(Fault::Status(code)) => send_status(code, client),
        }
    }

    /// Asks in HTTP/1.0 and without compression, so that the answer is plain and ends with its connection.
    fn forward(&self, request: &Request, token: Option<&str>) -> io::Result<impl Read> {
        let mut head = format!("{} HTTP/1.0\r\nhost: 127.0.0.1\r\n", request.line);
        for name in ["accept", "content-type", "content-length", "user-agent"] {
            head.extend(request.header(name).map(|value| format!("{name}: {value}\r\n")));
        }
        head.extend(token.map(|token| format!("authorization: Bearer {token}\r\n")));
        head += "\r\n";

        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.server_port))?;
        socket.set_nodelay(true)?;
        let connection = ClientConnection::new(self.tls.clone(), Ipv4Addr::LOCALHOST.into()).unwrap();
        let mut server = StreamOwned::new(connection, socket);
        server.write_all(&[head.as_bytes(), &request.body].concat())?;
        server.flush()?;
        Ok(server)
    }
}

fn send_half(answer: impl Read, mut client: TcpStream) -> io::Result<()> {
    let answer = io::read_to_string(answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(ErrorKind::InvalidData)?;
    let status_line = head.lines().next().unwrap();

    write!(client, "{status_line}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n", body.len())?;
    client.write_all(&body.as_bytes()[..body.len() / 2])
}

fn send_status(code: u16, mut client: TcpStream) -> io::Result<()> {
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "not now"});
    client.write_all(format!("HTTP/1.0 {code} X\r\nContent-Type: application/json\r\n\r\n{status}").as_bytes())
}
