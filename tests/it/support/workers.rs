//! For the long comparisons, whose size is set from outside.

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Mutex;

/// An environment variable, unless it is unset or empty.
pub fn setting<T: FromStr<Err: Debug>>(name: &str) -> Option<T> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
    Some(value.parse().unwrap_or_else(|error| panic!("{name}={value}: {error:?}")))
}

/// The results are in no particular order.
pub fn on_two_threads<J: Sync, R: Send>(jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(jobs.iter());
    let drain = || std::iter::from_fn(|| queue.lock().unwrap().next()).map(&work).collect::<Vec<_>>();

    std::thread::scope(|scope| {
        let threads = [scope.spawn(drain), scope.spawn(drain)];
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
