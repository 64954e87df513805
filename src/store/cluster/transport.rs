//! Sends requests: time limits, retries, warnings and the request log.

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
use super::lock;
use super::request::ApiRequest;
use super::timeouts::{CircuitBreaker, IdleTimeout, TimeLimit};
use crate::model::problem::Problem;
use crate::store::connection::{LoggedInClient, Login, Settings};

const MAX_RETRIES: usize = 10;
const PAUSE_AFTER_LOST_CONNECTION: Duration = Duration::from_secs(1);

pub enum ServerMessage {
    Warning(String),
    /// A warning that came with objects, which is how a server says that their kind is deprecated.
    KindWarning(String),
    /// A finished request, without headers or bodies.
    Request(String),
}

pub struct Transport {
    pub settings: Settings,
    pub stall: CircuitBreaker,
    runtime: Runtime,
    login: Login,
    remark: Box<dyn Fn(ServerMessage) + Send + Sync>,
    warned: Mutex<HashSet<String>>,
}

/// Why the network gave no answer.
enum NoAnswer {
    ConnectionLost(Problem),
    Other(Problem),
}

impl From<Problem> for NoAnswer {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<NoAnswer> for Problem {
    fn from(no_answer: NoAnswer) -> Self {
        let (NoAnswer::ConnectionLost(problem) | NoAnswer::Other(problem)) = no_answer;
        problem
    }
}

/// The body of an answer, still arriving.
pub struct IncomingBody<'t> {
    transport: &'t Transport,
    body: Body,
    limit: TimeLimit,
}

impl Transport {
    pub fn new(settings: Settings, remark: Box<dyn Fn(ServerMessage) + Send + Sync>) -> Result<Self, Problem> {
        // Whichever thread is waiting for an answer drives the connections.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Problem::new(format!("cannot start networking: {error}")))?;

        let login = Login::new(runtime.handle().clone());
        Ok(Self { settings, stall: CircuitBreaker::default(), runtime, login, remark, warned: Mutex::default() })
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

    fn warn_as(&self, remark: fn(String) -> ServerMessage, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            (self.remark)(remark(warning));
        }
    }

    /// The whole body of a successful answer.
    pub fn fetch(&self, request: &ApiRequest, patience: IdleTimeout) -> Result<Bytes, RequestError> {
        self.send(request, patience, &mut |warning| self.warn(warning))?.collect()
    }

    /// The same for a get or a list.
    pub fn fetch_objects(&self, request: &ApiRequest, patience: IdleTimeout) -> Result<Bytes, RequestError> {
        self.send(request, patience, &mut |warning| self.warn_as(ServerMessage::KindWarning, warning))?.collect()
    }

    /// Tries until the server accepts the request, or refuses it for good.
    ///
    /// As in kubernetes/client-go v0.34.3, `Request.request`, a GET whose connection is lost before the answer is sent
    /// again, and these retries count with those that the server asks for.
    pub fn send(
        &self,
        request: &ApiRequest,
        patience: IdleTimeout,
        warn: &mut dyn FnMut(String),
    ) -> Result<IncomingBody<'_>, RequestError> {
        // Logging in may wait for a person, which is not the server's time.
        let mut client = self.logged_in(None)?;
        let mut may_renew = self.settings.can_renew_credentials();
        let mut limit = TimeLimit::starting_now(self.settings.flags.request_timeout, patience);
        let mut retries = 0;
        loop {
            let may_retry_after = |pause: Duration| retries < MAX_RETRIES && pause < limit.remaining();
            let (head, body) = match self.exchange(&client, request, limit) {
                Ok(response) => response.into_parts(),
                Err(NoAnswer::ConnectionLost(_))
                    if request.is_get() && may_retry_after(PAUSE_AFTER_LOST_CONNECTION) =>
                {
                    retries += 1;
                    self.sleep(PAUSE_AFTER_LOST_CONNECTION)?;
                    continue;
                }
                Err(no_answer) => return Err(Problem::from(no_answer).into()),
            };
            head.headers.get_all(WARNING).iter().filter_map(warning_text).for_each(&mut *warn);

            if head.status.is_success() {
                let limit = if request.is_watch() { limit.idle_only() } else { limit };
                return Ok(IncomingBody { transport: self, body, limit });
            }

            let explanation = IncomingBody { transport: self, body, limit }.collect()?;
            let refusal = ErrorResponse::parse(head.status.as_u16(), &explanation);
            let pause = retry_after(&head.headers).filter(|pause| may_retry_after(*pause));
            match (refusal.code, pause) {
                (401, _) if may_renew => {
                    may_renew = false;
                    client = self.logged_in(Some(&client))?;
                    limit = TimeLimit::starting_now(self.settings.flags.request_timeout, patience);
                }
                (429 | 500.., Some(pause)) => {
                    retries += 1;
                    self.sleep(pause)?;
                }
                _ => return Err(RequestError::Refused(refusal)),
            }
        }
    }

    /// No credential plugin is run, and no request is logged, for a server that has been given up on.
    fn logged_in(&self, rejected: Option<&Arc<LoggedInClient>>) -> Result<Arc<LoggedInClient>, Problem> {
        match self.stall.verdict() {
            Some(timeout) => Err(timeout),
            None => self.login.client(&self.settings, rejected),
        }
    }

    /// The one function that sends a request.
    fn exchange(
        &self,
        LoggedInClient { client, authorization, .. }: &LoggedInClient,
        request: &ApiRequest,
        limit: TimeLimit,
    ) -> Result<Response<Body>, NoAnswer> {
        let mut http = request.to_http().map_err(|_| Problem::new("the name cannot be part of a URL"))?;
        if let Some(authorization) = authorization {
            http.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let asked = format!("{} {}{}", http.method(), self.settings.server(), http.uri());

        let started = Instant::now();
        let response = self.wait(limit, client.send(http));

        let outcome = response.as_ref().map_or("failed".into(), |response| response.status().to_string());
        (self.remark)(ServerMessage::Request(format!("{asked} {outcome} in {} ms", started.elapsed().as_millis())));
        response
    }

    fn wait<T>(&self, limit: TimeLimit, work: impl Future<Output = kube::Result<T>>) -> Result<T, NoAnswer> {
        let in_time = async { tokio::time::timeout(limit.remaining(), work).await };
        let timeout = match self.runtime.block_on(self.stall.unless_given_up(in_time))? {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) if error::is_timeout(&error) => self.explain(&error),
            Ok(Err(error)) if error::is_connection_lost(&error) => {
                return Err(NoAnswer::ConnectionLost(self.explain(&error)));
            }
            Ok(Err(error)) => return Err(self.explain(&error).into()),
            Err(_elapsed) => limit.exceeded_by(&self.settings.server()),
        };
        Err(NoAnswer::Other(if limit.is_server_wide() { self.stall.give_up(timeout) } else { timeout }))
    }

    fn sleep(&self, pause: Duration) -> Result<(), Problem> {
        self.runtime.block_on(self.stall.unless_given_up(async { tokio::time::sleep(pause).await }))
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
