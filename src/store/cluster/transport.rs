//! Sends every request of the program. It applies the time limits, retries what is worth retrying, renews rejected
//! credentials, and passes on the server's warnings and the request log.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::runtime::Runtime;

use super::error::{self, ErrorResponse, RequestError};
use super::request::ApiRequest;
use super::timeouts::{CircuitBreaker, IdleTimeout, TimeLimit};
use crate::model::problem::Problem;
use crate::store::cache::lock;
use crate::store::connection::{LoggedInClient, Login, Settings};

const MAX_RETRIES: usize = 10;
const PAUSE_AFTER_LOST_CONNECTION: Duration = Duration::from_secs(1);

/// What the user may be told while requests are made.
pub enum ServerMessage {
    Warning(String),
    /// A warning on a get or a list, which is how a server says that a kind is deprecated.
    KindWarning(String),
    /// A line of the request log for `-v`. It has no headers or bodies.
    Request(String),
}

/// The connection to one server, shared by all threads.
pub struct Transport {
    pub settings: Settings,
    pub circuit_breaker: CircuitBreaker,
    runtime: Runtime,
    login: Login,
    on_message: Box<dyn Fn(ServerMessage) + Send + Sync>,
    warned: Mutex<HashSet<String>>,
}

/// Why a request got no response. Only a lost connection is retried.
enum NetworkError {
    ConnectionLost(Problem),
    Other(Problem),
}

impl From<Problem> for NetworkError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<NetworkError> for Problem {
    fn from(error: NetworkError) -> Self {
        let (NetworkError::ConnectionLost(problem) | NetworkError::Other(problem)) = error;
        problem
    }
}

/// The body of a response that is still arriving.
pub struct IncomingBody<'t> {
    transport: &'t Transport,
    body: Body,
    limit: TimeLimit,
}

impl Transport {
    pub fn new(settings: Settings, on_message: Box<dyn Fn(ServerMessage) + Send + Sync>) -> Result<Self, Problem> {
        // Whichever thread is waiting for an answer drives the connections.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Problem::new(format!("cannot start networking: {error}")))?;

        let login = Login::new(runtime.handle().clone());
        Ok(Self {
            settings,
            circuit_breaker: CircuitBreaker::default(),
            runtime,
            login,
            on_message,
            warned: Mutex::default(),
        })
    }

    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        self.runtime.spawn(async {
            if tokio::signal::ctrl_c().await.is_ok() {
                action();
            }
        });
    }

    /// Passes each warning on once.
    pub fn warn(&self, warning: String) {
        self.warn_as(ServerMessage::Warning, warning);
    }

    fn warn_as(&self, to_message: fn(String) -> ServerMessage, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            (self.on_message)(to_message(warning));
        }
    }

    /// Sends a request, and returns the whole body of a successful response.
    pub fn fetch(&self, request: &ApiRequest, idle_timeout: IdleTimeout) -> Result<Bytes, RequestError> {
        self.send(request, idle_timeout, &mut |warning| self.warn(warning))?.collect()
    }

    /// Like [`Self::fetch`], for a get or a list, whose warnings are about the kind.
    pub fn fetch_objects(&self, request: &ApiRequest, idle_timeout: IdleTimeout) -> Result<Bytes, RequestError> {
        self.send(request, idle_timeout, &mut |warning| self.warn_as(ServerMessage::KindWarning, warning))?.collect()
    }

    /// Tries until the server accepts the request, or refuses it for good.
    ///
    /// As in kubernetes/client-go v0.34.3, `Request.request`, a GET whose connection is lost before the answer is sent
    /// again, and these retries count with those that the server asks for.
    pub fn send(
        &self,
        request: &ApiRequest,
        idle_timeout: IdleTimeout,
        warn: &mut dyn FnMut(String),
    ) -> Result<IncomingBody<'_>, RequestError> {
        // Logging in may wait for a person, so the clock starts after it.
        let mut client = self.logged_in(None)?;
        let mut may_renew = self.settings.can_renew_credentials();
        let mut limit = TimeLimit::starting_now(self.settings.flags.request_timeout, idle_timeout);
        let mut retries = 0;
        loop {
            let may_retry_after = |pause: Duration| retries < MAX_RETRIES && pause < limit.remaining();
            let (head, body) = match self.send_once(&client, request, limit) {
                Ok(response) => response.into_parts(),
                Err(NetworkError::ConnectionLost(_))
                    if request.is_get() && may_retry_after(PAUSE_AFTER_LOST_CONNECTION) =>
                {
                    retries += 1;
                    self.sleep(PAUSE_AFTER_LOST_CONNECTION)?;
                    continue;
                }
                Err(error) => return Err(Problem::from(error).into()),
            };
            head.headers.get_all(WARNING).iter().filter_map(warning_text).for_each(&mut *warn);

            if head.status.is_success() {
                let limit = if request.is_watch() { limit.idle_only() } else { limit };
                return Ok(IncomingBody { transport: self, body, limit });
            }

            let error_body = IncomingBody { transport: self, body, limit }.collect()?;
            let response = ErrorResponse::parse(head.status.as_u16(), &error_body);
            let pause = retry_after(&head.headers).filter(|pause| may_retry_after(*pause));
            match (response.code, pause) {
                (401, _) if may_renew => {
                    may_renew = false;
                    client = self.logged_in(Some(&client))?;
                    limit = TimeLimit::starting_now(self.settings.flags.request_timeout, idle_timeout);
                }
                (429 | 500.., Some(pause)) => {
                    retries += 1;
                    self.sleep(pause)?;
                }
                _ => return Err(RequestError::Refused(response)),
            }
        }
    }

    /// The client to send with. Once the circuit breaker has tripped, it fails without running a credential plugin.
    fn logged_in(&self, rejected: Option<&Arc<LoggedInClient>>) -> Result<Arc<LoggedInClient>, Problem> {
        match self.circuit_breaker.timeout() {
            Some(timeout) => Err(timeout),
            None => self.login.client(&self.settings, rejected),
        }
    }

    /// The one function that sends a request.
    fn send_once(
        &self,
        LoggedInClient { client, authorization, .. }: &LoggedInClient,
        request: &ApiRequest,
        limit: TimeLimit,
    ) -> Result<Response<Body>, NetworkError> {
        let mut http = request.to_http().map_err(|_| Problem::new("the name cannot be part of a URL"))?;
        if let Some(authorization) = authorization {
            http.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let log_line = format!("{} {}{}", http.method(), self.settings.server(), http.uri());

        let started = Instant::now();
        let response = self.wait(limit, client.send(http));

        let outcome = response.as_ref().map_or("failed".into(), |response| response.status().to_string());
        (self.on_message)(ServerMessage::Request(format!(
            "{log_line} {outcome} in {} ms",
            started.elapsed().as_millis()
        )));
        response
    }

    fn wait<T>(&self, limit: TimeLimit, work: impl Future<Output = kube::Result<T>>) -> Result<T, NetworkError> {
        let in_time = async { tokio::time::timeout(limit.remaining(), work).await };
        let timeout = match self.runtime.block_on(self.circuit_breaker.unless_given_up(in_time))? {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) if error::is_timeout(&error) => self.explain(&error),
            Ok(Err(error)) if error::is_connection_lost(&error) => {
                return Err(NetworkError::ConnectionLost(self.explain(&error)));
            }
            Ok(Err(error)) => return Err(self.explain(&error).into()),
            Err(_elapsed) => limit.exceeded_by(&self.settings.server()),
        };
        Err(NetworkError::Other(if limit.is_server_wide() { self.circuit_breaker.give_up(timeout) } else { timeout }))
    }

    fn sleep(&self, pause: Duration) -> Result<(), Problem> {
        self.runtime.block_on(self.circuit_breaker.unless_given_up(async { tokio::time::sleep(pause).await }))
    }

    fn explain(&self, error: &kube::Error) -> Problem {
        error::explain(error, &self.settings.server())
    }
}

impl IncomingBody<'_> {
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        let frame = self.transport.wait(self.limit, async { self.body.frame().await.transpose() })?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub fn collect(mut self) -> Result<Bytes, RequestError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.next_chunk()? {
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// The text of `Warning: 299 - "text"`.
fn warning_text(header: &HeaderValue) -> Option<String> {
    let header = String::from_utf8_lossy(header.as_bytes());
    let (_agent, quoted) = header.strip_prefix("299 ")?.split_once(" \"")?;
    Some(quoted.strip_suffix('"')?.replace("\\\"", "\"").replace("\\\\", "\\"))
}
