//! Holds the HTTP client that all threads share, and rebuilds it when its credentials expire or are rejected. A new
//! header would not be enough, because a client certificate is part of the TLS configuration.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::HeaderValue;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::client;
use super::credentials::Credentials;
use super::settings::Settings;
use crate::model::problem::Problem;
use crate::store::cache::lock;

/// How long a failure to get credentials is reused, so that waiting requests do not each run the plugin again.
const LOGIN_RETRY_DELAY: Duration = Duration::from_secs(5);

/// A client and the credentials that it was built with.
pub struct LoggedInClient {
    pub client: kube::Client,
    pub authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
}

/// Gets credentials on first use, and renews them when needed.
pub struct Login {
    runtime: Handle,
    state: Mutex<LoginState>,
}

enum LoginState {
    NotTried,
    LoggedIn(Arc<LoggedInClient>),
    Failed { at: Instant, problem: Problem },
}

impl Login {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, state: Mutex::new(LoginState::NotTried) }
    }

    /// Returns the current client. Builds a new one if its credentials have expired, or if it is the `rejected` one.
    /// The lock is held meanwhile, so that a plugin runs only once however many threads are waiting.
    pub fn client(
        &self,
        settings: &Settings,
        rejected: Option<&Arc<LoggedInClient>>,
    ) -> Result<Arc<LoggedInClient>, Problem> {
        let mut state = lock(&self.state);
        match &*state {
            LoginState::LoggedIn(client) if is_current(client, rejected) => return Ok(client.clone()),
            LoginState::Failed { at, problem } if at.elapsed() < LOGIN_RETRY_DELAY => return Err(problem.clone()),
            _ => {}
        }

        let result = self.log_in(settings);
        *state = match &result {
            Ok(client) => LoginState::LoggedIn(client.clone()),
            Err(problem) => LoginState::Failed { at: Instant::now(), problem: problem.clone() },
        };
        result
    }

    fn log_in(&self, settings: &Settings) -> Result<Arc<LoggedInClient>, Problem> {
        let Credentials { authorization, certificate, expires } = Credentials::obtain(settings)?;

        let _runtime_guard = self.runtime.enter();
        let client = client::build(settings, certificate.as_ref())?;
        Ok(Arc::new(LoggedInClient { client, authorization, expires }))
    }
}

fn is_current(client: &Arc<LoggedInClient>, rejected: Option<&Arc<LoggedInClient>>) -> bool {
    let has_expired = client.expires.is_some_and(|time| time <= Timestamp::now());
    let was_rejected = rejected.is_some_and(|rejected| Arc::ptr_eq(rejected, client));
    !has_expired && !was_rejected
}
