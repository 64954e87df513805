//! How long a request may take.

use std::time::{Duration, Instant};

use crate::model::problem::Problem;

/// An API server ends every request but a watch after 60 s, so a longer silence is a hang.
pub const PATIENCE: Duration = Duration::from_secs(65);

#[derive(Clone, Copy)]
pub enum TimeLimit {
    /// `--request-timeout`, which covers a request with its retries.
    Whole { since: Instant, allowed: Duration },
    /// Between one sign of life and the next.
    Silence(Duration),
}

impl TimeLimit {
    /// As in kubectl, a `--request-timeout` of 0 is none.
    pub fn starting_now(request_timeout: Option<Duration>, patience: Duration) -> Self {
        match request_timeout {
            Some(allowed) if !allowed.is_zero() => Self::Whole { since: Instant::now(), allowed },
            _ => Self::Silence(patience),
        }
    }

    pub fn remaining(self) -> Duration {
        match self {
            Self::Whole { since, allowed } => allowed.saturating_sub(since.elapsed()),
            Self::Silence(allowed) => allowed,
        }
    }

    pub fn exceeded_by(self, server: &str) -> Problem {
        let (Self::Whole { allowed, .. } | Self::Silence(allowed)) = self;
        Problem::new(format!("{server} did not answer within {allowed:?}: timed out"))
            .hint("check the cluster and your network; --request-timeout sets the limit")
    }
}
