//! Sends requests: credentials, time limits, retries, warnings and the request log.

use std::collections::HashSet;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use tokio::runtime::Runtime;

use super::config::Settings;
use super::credentials::Credentials;
use super::failure::{Failure, Refusal};
use super::request::Request;
use super::{connector, lock};
use crate::model::problem::Problem;

const MAX_RETRIES: usize = 10;
const LOGIN_PAUSE: Duration = Duration::from_secs(5);
/// An API server ends every request but a watch after 60 s, so a longer silence is a hang.
pub const PATIENCE: Duration = Duration::from_secs(65);

pub enum Remark {
    Warning(String),
    /// A finished request, without headers or bodies.
    Request(String),
}

/// A client and the credentials that it was built with.
struct Link {
    client: kube::Client,
    authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
}

pub struct Transport {
    pub settings: Settings,
    runtime: Runtime,
    link: Mutex<Option<Arc<Link>>>,
    /// The last failure to get credentials, so that waiting requests do not each run the plugin again.
    login_failure: Mutex<Option<(Instant, Problem)>>,
    remark: Box<dyn Fn(Remark) + Send + Sync>,
    warned: Mutex<HashSet<String>>,
}

/// A successful answer whose body is still arriving.
pub struct Answer<'t> {
    transport: &'t Transport,
    body: Body,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    /// `--request-timeout`, which covers a request with its retries.
    Whole {
        since: Instant,
        allowed: Duration,
    },
    Silence(Duration),
}

impl Limit {
    fn remaining(self) -> Duration {
        match self {
            Self::Whole { since, allowed } => allowed.saturating_sub(since.elapsed()),
            Self::Silence(allowed) => allowed,
        }
    }
}

impl Transport {
    pub fn new(settings: Settings, remark: Box<dyn Fn(Remark) + Send + Sync>) -> Result<Self, Problem> {
        // Whichever thread is waiting for an answer drives the connections.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Problem::new(format!("cannot start networking: {error}")))?;
        Ok(Self {
            settings,
            runtime,
            link: Mutex::default(),
            login_failure: Mutex::default(),
            remark,
            warned: Mutex::default(),
        })
    }

    /// Runs `action` on Ctrl-C, in place of ending the process.
    pub fn on_interrupt(&self, action: impl FnOnce() + Send + 'static) {
        self.runtime.spawn(async {
            if tokio::signal::ctrl_c().await.is_ok() {
                action();
            }
        });
    }

    pub fn warn(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            (self.remark)(Remark::Warning(warning));
        }
    }

    /// The whole body of a successful answer.
    pub fn fetch(&self, request: &Request, patience: Duration) -> Result<Bytes, Failure> {
        self.send(request, patience, &mut |warning| self.warn(warning))?.collect()
    }

    /// The one function that sends a request.
    pub fn send(
        &self,
        request: &Request,
        patience: Duration,
        warn: &mut dyn FnMut(String),
    ) -> Result<Answer<'_>, Failure> {
        let flag = self.settings.flags.request_timeout.filter(|timeout| !timeout.is_zero());
        let limit = flag.map_or(Limit::Silence(patience), |allowed| Limit::Whole { since: Instant::now(), allowed });
        let (mut retries, mut rejected) = (0, None);
        loop {
            let link = self.link(rejected.as_ref())?;
            let mut http = request.to_http().map_err(|_| Problem::new("the name cannot be part of a URL"))?;
            http.headers_mut().extend(link.authorization.clone().map(|value| (AUTHORIZATION, value)));
            let (line, started) =
                (format!("{} {}{}", http.method(), self.settings.server(), http.uri()), Instant::now());
            let response = self.wait(limit, link.client.send(http));
            let outcome = response.as_ref().map_or("failed".into(), |response| response.status().to_string());
            (self.remark)(Remark::Request(format!("{line} {outcome} in {} ms", started.elapsed().as_millis())));
            let (head, body) = response?.into_parts();
            warnings(&head.headers).for_each(&mut *warn);
            if head.status.is_success() {
                let limit = if request.is_watch() { Limit::Silence(patience) } else { limit };
                return Ok(Answer { transport: self, body, limit });
            }
            let refusal = Refusal::parse(head.status.as_u16(), &Answer { transport: self, body, limit }.collect()?);
            let pause = retry_after(&head.headers).filter(|pause| retries < MAX_RETRIES && *pause < limit.remaining());
            let user = &self.settings.user;
            match (refusal.code, pause) {
                (401, _) if rejected.is_none() && (user.exec.is_some() || user.token_file.is_some()) => {
                    rejected = Some(link)
                }
                (429 | 500.., Some(pause)) => {
                    retries += 1;
                    std::thread::sleep(pause);
                }
                _ => return Err(Failure::Refused(refusal)),
            }
        }
    }

    /// The current link, rebuilt if its credentials have expired or were `rejected`.
    /// The lock is held meanwhile, so that a plugin runs once however many threads wait.
    fn link(&self, rejected: Option<&Arc<Link>>) -> Result<Arc<Link>, Problem> {
        let mut current = lock(&self.link);
        let is_good = |link: &Arc<Link>| {
            link.expires.is_none_or(|time| time > Timestamp::now())
                && !rejected.is_some_and(|bad| Arc::ptr_eq(bad, link))
        };
        if let Some(link) = current.clone().filter(is_good) {
            return Ok(link);
        }
        if let Some((_, problem)) = lock(&self.login_failure).clone().filter(|(when, _)| when.elapsed() < LOGIN_PAUSE) {
            return Err(problem);
        }
        let remember = |problem: &Problem| *lock(&self.login_failure) = Some((Instant::now(), problem.clone()));
        let Credentials { authorization, identity, expires } =
            Credentials::obtain(&self.settings).inspect_err(remember)?;
        let _runtime = self.runtime.enter();
        let client = connector::client(&self.settings, identity.as_ref())?;
        Ok(current.insert(Arc::new(Link { client, authorization, expires })).clone())
    }

    fn wait<T>(&self, limit: Limit, work: impl Future<Output = kube::Result<T>>) -> Result<T, Problem> {
        match self.runtime.block_on(async { tokio::time::timeout(limit.remaining(), work).await }) {
            Ok(result) => result.map_err(|error| self.explain(&error)),
            Err(_) => {
                let (Limit::Whole { allowed, .. } | Limit::Silence(allowed)) = limit;
                let message = format!("{} did not answer within {allowed:?}: timed out", self.settings.server());
                Err(Problem::new(message).hint("check the cluster and your network; --request-timeout sets the limit"))
            }
        }
    }

    fn explain(&self, error: &(dyn Error + 'static)) -> Problem {
        let causes: Vec<_> =
            std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect();
        let (server, cause) = (self.settings.server(), causes.last().map_or("", String::as_str));
        if !causes.iter().any(|cause| cause.contains("(Connect)")) {
            return Problem::new(format!("the connection to {server} broke: {cause}")).hint("try again");
        }
        let mentions = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        Problem::new(format!("cannot connect to {server}: {cause}")).hint(match () {
            () if mentions(&["HandshakeFailure", "UnsupportedSignatureAlgorithm"]) => {
                "no TLS algorithm is shared with the server; P-521 certificates are not supported"
            }
            () if mentions(&["certificate"]) => "check the kubeconfig's certificate-authority and tls-server-name",
            () if mentions(&["proxy"]) => "check the kubeconfig's proxy-url, HTTPS_PROXY and NO_PROXY",
            () => "check that the cluster is up and the context is right: kubectl config current-context",
        })
    }
}

impl Answer<'_> {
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
    headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// The texts of `Warning: 299 - "text"` headers.
fn warnings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers.get_all(WARNING).iter().filter_map(|header| {
        let header = String::from_utf8_lossy(header.as_bytes());
        let text = header.strip_prefix("299 ")?.split_once(" \"")?.1.strip_suffix('"')?;
        Some(text.replace("\\\"", "\"").replace("\\\\", "\\"))
    })
}
