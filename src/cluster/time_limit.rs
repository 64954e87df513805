//! How long a request may take.

use std::time::{Duration, Instant};

use crate::model::problem::Problem;

/// An API server ends every request but a watch after 60 s, so a longer silence is a hang.
pub const PATIENCE: Patience = Patience::with_server(65);

/// How long a request may go without a sign of life, and who is to blame if it does.
#[derive(Clone, Copy)]
pub struct Patience {
    silence: Duration,
    suspect: StallSuspect,
}

#[derive(Clone, Copy, PartialEq)]
enum StallSuspect {
    Server,
    /// An extension server can hang while the API server is well.
    OneApiGroup,
}

impl Patience {
    pub const fn with_server(seconds: u64) -> Self {
        Self { silence: Duration::from_secs(seconds), suspect: StallSuspect::Server }
    }

    pub const fn with_one_api_group(seconds: u64) -> Self {
        Self { silence: Duration::from_secs(seconds), suspect: StallSuspect::OneApiGroup }
    }
}

#[derive(Clone, Copy)]
pub struct TimeLimit {
    patience: Patience,
    /// `--request-timeout`, which covers a request with its retries and replaces the limit on silence.
    whole: Option<Duration>,
    since: Instant,
}

impl TimeLimit {
    /// As in kubectl, a `--request-timeout` of 0 is none.
    pub fn starting_now(request_timeout: Option<Duration>, patience: Patience) -> Self {
        Self { patience, whole: request_timeout.filter(|allowed| !allowed.is_zero()), since: Instant::now() }
    }

    pub fn only_on_silence(self) -> Self {
        Self { whole: None, ..self }
    }

    pub fn remaining(self) -> Duration {
        self.whole.map_or(self.patience.silence, |allowed| allowed.saturating_sub(self.since.elapsed()))
    }

    pub fn blames_server(self) -> bool {
        self.patience.suspect == StallSuspect::Server
    }

    pub fn exceeded_by(self, server: &str) -> Problem {
        let allowed = self.whole.unwrap_or(self.patience.silence);
        Problem::new(format!("{server} did not answer within {allowed:?}: timed out"))
            .hint("check the cluster and your network; --request-timeout sets the limit")
    }
}
