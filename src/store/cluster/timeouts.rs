//! Decides how long a request may take. By default a request fails only after a long silence, so that a large but
//! steady download can finish. `--request-timeout` replaces that with a limit on the whole request.
//!
//! The first timeout stops all other requests. Otherwise a run against a hung server would wait out the limit once for
//! each of them.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::sync::SetOnce;

use crate::model::problem::Problem;

/// The default. An API server ends every request but a watch after 60 s, so a longer silence means that it hangs.
pub const DEFAULT_TIMEOUT: IdleTimeout = IdleTimeout::with_server(65);

/// How long the server may stay silent, and what a longer silence says about the cluster.
#[derive(Clone, Copy)]
pub struct IdleTimeout {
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

impl IdleTimeout {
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
    idle_timeout: IdleTimeout,
    /// `--request-timeout`. It covers the request and its retries, and replaces the limit on silence.
    request_limit: Option<Duration>,
    started: Instant,
}

impl TimeLimit {
    /// As in kubectl, a `--request-timeout` of 0 means no limit.
    pub fn starting_now(request_timeout: Option<Duration>, idle_timeout: IdleTimeout) -> Self {
        Self {
            idle_timeout,
            request_limit: request_timeout.filter(|allowed| !allowed.is_zero()),
            started: Instant::now(),
        }
    }

    pub fn idle_only(self) -> Self {
        Self { request_limit: None, ..self }
    }

    pub fn remaining(self) -> Duration {
        self.request_limit.map_or(self.idle_timeout.silence, |allowed| allowed.saturating_sub(self.started.elapsed()))
    }

    pub fn is_server_wide(self) -> bool {
        self.idle_timeout.scope == TimeoutScope::Server
    }

    pub fn exceeded_by(self, server: &str) -> Problem {
        let allowed = self.request_limit.unwrap_or(self.idle_timeout.silence);
        Problem::new(format!("{server} did not answer within {allowed:?}: timed out"))
            .hint("check the cluster and your network; --request-timeout sets the limit")
    }
}

/// Remembers the first timeout, and cancels the requests that are still waiting.
#[derive(Default)]
pub struct CircuitBreaker {
    first_timeout: SetOnce<Problem>,
    is_off: AtomicBool,
}

impl CircuitBreaker {
    /// The timeout because of which we gave up on the server, if we did.
    pub fn timeout(&self) -> Option<Problem> {
        self.first_timeout.get().filter(|_| self.is_on()).cloned()
    }

    /// Turns the breaker off. A watch does this, because it must survive outages.
    pub fn never_give_up(&self) {
        self.is_off.store(true, Ordering::Relaxed);
    }

    /// Records a timeout. Returns the first one of the run, so that every request fails with the same message.
    pub fn give_up(&self, timeout: Problem) -> Problem {
        _ = self.first_timeout.set(timeout.clone());
        self.timeout().unwrap_or(timeout)
    }

    /// Runs `work`, but cancels it as soon as any request has timed out.
    pub async fn unless_given_up<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        let mut first_timeout = pin!(self.first_timeout.wait());
        let mut work = pin!(work);

        let race = poll_fn(|context| {
            if self.is_on()
                && let Poll::Ready(timeout) = first_timeout.as_mut().poll(context)
            {
                return Poll::Ready(Err(timeout.clone()));
            }
            work.as_mut().poll(context).map(Ok)
        });
        race.await
    }

    fn is_on(&self) -> bool {
        !self.is_off.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::task::{Context, Waker};

    use super::*;

    fn poll<T>(future: std::pin::Pin<&mut impl Future<Output = T>>) -> Poll<T> {
        future.poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn waiting_and_later_requests_fail_with_the_first_timeout() {
        let (breaker, first) = (CircuitBreaker::default(), Problem::new("first"));
        let mut waiting = pin!(breaker.unless_given_up(pending::<()>()));
        assert_eq!(poll(waiting.as_mut()), Poll::Pending);

        breaker.give_up(first.clone());

        assert_eq!(poll(waiting), Poll::Ready(Err(first.clone())));
        assert_eq!(poll(pin!(breaker.unless_given_up(ready(())))), Poll::Ready(Err(first.clone())));
        assert_eq!(breaker.give_up(Problem::new("second")), first);
    }

    #[test]
    fn a_watch_goes_on_after_a_timeout() {
        let breaker = CircuitBreaker::default();
        breaker.never_give_up();
        breaker.give_up(Problem::new("first"));

        assert_eq!(breaker.timeout(), None);
        assert_eq!(poll(pin!(breaker.unless_given_up(ready(1)))), Poll::Ready(Ok(1)));
    }
}
