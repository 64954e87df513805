//! Stops all requests after the first one times out. Otherwise a run against a hung server would wait out the time
//! limit once for each of its requests.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use tokio::sync::SetOnce;

use crate::model::problem::Problem;

/// Remembers the first timeout, and cancels the requests that are still waiting.
#[derive(Default)]
pub struct StallGuard {
    first_timeout: SetOnce<Problem>,
    is_off: AtomicBool,
}

impl StallGuard {
    /// The timeout because of which we gave up on the server, if we did.
    pub fn verdict(&self) -> Option<Problem> {
        self.first_timeout.get().filter(|_| self.is_on()).cloned()
    }

    /// Turns the guard off. A watch does this, because it must survive outages.
    pub fn never_give_up(&self) {
        self.is_off.store(true, Ordering::Relaxed);
    }

    /// Records a timeout. Returns the first one of the run, so that every request fails with the same message.
    pub fn give_up(&self, timeout: Problem) -> Problem {
        _ = self.first_timeout.set(timeout.clone());
        self.verdict().unwrap_or(timeout)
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
        let (guard, first) = (StallGuard::default(), Problem::new("first"));
        let mut waiting = pin!(guard.unless_given_up(pending::<()>()));
        assert_eq!(poll(waiting.as_mut()), Poll::Pending);

        guard.give_up(first.clone());

        assert_eq!(poll(waiting), Poll::Ready(Err(first.clone())));
        assert_eq!(poll(pin!(guard.unless_given_up(ready(())))), Poll::Ready(Err(first.clone())));
        assert_eq!(guard.give_up(Problem::new("second")), first);
    }

    #[test]
    fn a_watch_goes_on_after_a_timeout() {
        let guard = StallGuard::default();
        guard.never_give_up();
        guard.give_up(Problem::new("first"));

        assert_eq!(guard.verdict(), None);
        assert_eq!(poll(pin!(guard.unless_given_up(ready(1)))), Poll::Ready(Ok(1)));
    }
}
