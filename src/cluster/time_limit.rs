//! Decides how long a request may take. By default a request fails only after a long silence, so that a large but
//! steady download can finish. `--request-timeout` replaces that with a limit on the whole request.

use std::time::{Duration, Instant};

use crate::model::problem::Problem;

/// The default. An API server ends every request but a watch after 60 s, so a longer silence means that it hangs.
pub const PATIENCE: Patience = Patience::with_server(65);

/// How long the server may stay silent, and what a longer silence says about the cluster.
#[derive(Clone, Copy)]
pub struct Patience {
    silence: Duration,
    scope: TimeoutScope,
}

/// What is presumed to be down after a timeout. If it is the server, the run sends no more requests.
#[derive(Clone, Copy, PartialEq)]
enum TimeoutScope {
    Server,
    /// An extension API server can hang while the main API server is healthy.
    OneApiGroup,
}

impl Patience {
    pub const fn with_server(seconds: u64) -> Self {
        Self { silence: Duration::from_secs(seconds), scope: TimeoutScope::Server }
    }

    pub const fn with_one_api_group(seconds: u64) -> Self {
        Self { silence: Duration::from_secs(seconds), scope: TimeoutScope::OneApiGroup }
    }
}

/// The clock of one request.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    patience: Patience,
    /// `--request-timeout`. It covers the request and its retries, and replaces the limit on silence.
    request_limit: Option<Duration>,
    started: Instant,
}

impl TimeLimit {
    /// As in kubectl, a `--request-timeout` of 0 means no limit.
    pub fn starting_now(request_timeout: Option<Duration>, patience: Patience) -> Self {
        Self { patience, request_limit: request_timeout.filter(|allowed| !allowed.is_zero()), started: Instant::now() }
    }

    pub fn only_on_silence(self) -> Self {
        Self { request_limit: None, ..self }
    }

    pub fn remaining(self) -> Duration {
        self.request_limit.map_or(self.patience.silence, |allowed| allowed.saturating_sub(self.started.elapsed()))
    }

    pub fn blames_server(self) -> bool {
        self.patience.scope == TimeoutScope::Server
    }

    pub fn exceeded_by(self, server: &str) -> Problem {
        let allowed = self.request_limit.unwrap_or(self.patience.silence);
        Problem::new(format!("{server} did not answer within {allowed:?}: timed out"))
            .hint("check the cluster and your network; --request-timeout sets the limit")
    }
}
