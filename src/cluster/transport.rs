//! Sends requests: time limits, retries, warnings and the request log.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::runtime::Runtime;

use super::connection::{LoggedInClient, Login, Settings};
use super::failure::{Failure, Refusal};
use super::request::ApiRequest;
use super::time_limit::TimeLimit;
use super::{lock, network_error};
use crate::model::problem::Problem;

const MAX_RETRIES: usize = 10;

pub enum ServerRemark {
    Warning(String),
    /// A finished request, without headers or bodies.
    Request(String),
}

pub struct Transport {
    pub settings: Settings,
    runtime: Runtime,
    login: Login,
    remark: Box<dyn Fn(ServerRemark) + Send + Sync>,
    warned: Mutex<HashSet<String>>,
}

/// The body of an answer, still arriving.
pub struct IncomingBody<'t> {
    transport: &'t Transport,
    body: Body,
    limit: TimeLimit,
}

impl Transport {
    pub fn new(settings: Settings, remark: Box<dyn Fn(ServerRemark) + Send + Sync>) -> Result<Self, Problem> {
        // Whichever thread is waiting for an answer drives the connections.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Problem::new(format!("cannot start networking: {error}")))?;

        let login = Login::new(runtime.handle().clone());
        Ok(Self { settings, runtime, login, remark, warned: Mutex::default() })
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
        if lock(&self.warned).insert(warning.clone()) {
            (self.remark)(ServerRemark::Warning(warning));
        }
    }

    /// The whole body of a successful answer.
    pub fn fetch(&self, request: &ApiRequest, patience: Duration) -> Result<Bytes, Failure> {
        self.send(request, patience, &mut |warning| self.warn(warning))?.collect()
    }

    /// Tries until the server accepts the request, or refuses it for good.
    pub fn send(
        &self,
        request: &ApiRequest,
        patience: Duration,
        warn: &mut dyn FnMut(String),
    ) -> Result<IncomingBody<'_>, Failure> {
        let limit = TimeLimit::starting_now(self.settings.flags.request_timeout, patience);
        let mut retries = 0;
        let mut rejected = None;
        loop {
            let client = self.login.client(&self.settings, rejected.as_ref())?;
            let (head, body) = self.exchange(&client, request, limit)?.into_parts();
            head.headers.get_all(WARNING).iter().filter_map(warning_text).for_each(&mut *warn);

            if head.status.is_success() {
                let limit = if request.is_watch() { TimeLimit::Silence(patience) } else { limit };
                return Ok(IncomingBody { transport: self, body, limit });
            }

            let explanation = IncomingBody { transport: self, body, limit }.collect()?;
            let refusal = Refusal::parse(head.status.as_u16(), &explanation);
            let pause = retry_after(&head.headers).filter(|pause| retries < MAX_RETRIES && *pause < limit.remaining());
            match (refusal.code, pause) {
                (401, _) if rejected.is_none() && self.settings.can_renew_credentials() => rejected = Some(client),
                (429 | 500.., Some(pause)) => {
                    retries += 1;
                    std::thread::sleep(pause);
                }
                _ => return Err(Failure::Refused(refusal)),
            }
        }
    }

    /// The one function that sends a request.
    fn exchange(
        &self,
        LoggedInClient { client, authorization, .. }: &LoggedInClient,
        request: &ApiRequest,
        limit: TimeLimit,
    ) -> Result<Response<Body>, Problem> {
        let mut http = request.to_http().map_err(|_| Problem::new("the name cannot be part of a URL"))?;
        if let Some(authorization) = authorization {
            http.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let asked = format!("{} {}{}", http.method(), self.settings.server(), http.uri());

        let started = Instant::now();
        let response = self.wait(limit, client.send(http));

        let outcome = response.as_ref().map_or("failed".into(), |response| response.status().to_string());
        (self.remark)(ServerRemark::Request(format!("{asked} {outcome} in {} ms", started.elapsed().as_millis())));
        response
    }

    fn wait<T>(&self, limit: TimeLimit, work: impl Future<Output = kube::Result<T>>) -> Result<T, Problem> {
        match self.runtime.block_on(async { tokio::time::timeout(limit.remaining(), work).await }) {
            Ok(result) => result.map_err(|error| network_error::explain(&error, &self.settings.server())),
            Err(_) => Err(limit.exceeded_by(&self.settings.server())),
        }
    }
}

impl IncomingBody<'_> {
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        let frame = self.transport.wait(self.limit, async { self.body.frame().await.transpose() })?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub fn collect(mut self) -> Result<Bytes, Failure> {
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
