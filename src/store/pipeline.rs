//! Works on several items at a time, and delivers the results in the items' order.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{Builder, scope};

use super::cache::lock;
use crate::model::problem::Problem;
use crate::model::value::STACK_BYTES;

const MOST_WORKERS: usize = 8;
/// Where every item waits for a request, and so few of them need a core at once.
const MOST_WAITERS: usize = 16;

pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

#[derive(Clone, Copy)]
pub struct Concurrency {
    workers: usize,
    /// How many items the producer may be ahead of the consumer, which bounds memory.
    ahead: usize,
}

impl Concurrency {
    /// For `count` items that each wait for the server. A whole page may be ahead, so that the next
    /// one is fetched while this one is rendered.
    pub fn requests(count: usize) -> Self {
        Self { workers: count.min(MOST_WORKERS), ahead: 512 }
    }

    pub fn dry_runs(count: usize) -> Self {
        Self { workers: count.min(MOST_WAITERS), ..Self::requests(count) }
    }

    pub fn parsing() -> Self {
        Self { workers: std::thread::available_parallelism().map_or(2, usize::from).min(MOST_WORKERS), ahead: 64 }
    }
}

pub fn thread() -> Builder {
    Builder::new().stack_size(STACK_BYTES)
}

pub fn cannot_start_thread(error: std::io::Error) -> Problem {
    Problem::new(format!("cannot start a thread: {error}"))
}

/// An item, and where its result goes.
type Job<T, R> = (T, SyncSender<R>);

/// Items are started in their order. `consume` runs on this thread. When it breaks, so does the producer's next emit.
pub fn run<T: Send, R: Send>(
    Concurrency { workers, ahead }: Concurrency,
    produce: impl FnOnce(Emit<T>) -> ControlFlow<()> + Send,
    work: impl Fn(T) -> R + Sync,
    mut consume: impl FnMut(R) -> ControlFlow<()>,
) -> Result<(), Problem> {
    if workers <= 1 {
        _ = produce(&mut |item| consume(work(item)));
        return Ok(());
    }
    let (jobs, queue) = channel::<Job<T, R>>();
    let (tickets, in_order) = sync_channel(ahead);
    let (queue, is_over) = (Mutex::new(queue), AtomicBool::new(false));

    let started = scope(|scope| {
        // Moved in, so that the workers are let go even if a thread cannot be started.
        let (jobs, tickets) = (jobs, tickets);
        for _ in 0..workers {
            thread().spawn_scoped(scope, || serve(&queue, &is_over, &work))?;
        }
        thread().spawn_scoped(scope, move || {
            let mut send = |item| {
                let (results, ticket) = sync_channel(1);
                let is_wanted = tickets.send(ticket).is_ok() && jobs.send((item, results)).is_ok();
                if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            produce(&mut send)
        })?;

        _ = in_order.into_iter().map_while(|ticket| ticket.recv().ok()).try_for_each(consume);
        is_over.store(true, Ordering::Relaxed);
        Ok(())
    });
    started.map_err(cannot_start_thread)
}

fn serve<T, R>(queue: &Mutex<Receiver<Job<T, R>>>, is_over: &AtomicBool, work: &impl Fn(T) -> R) {
    loop {
        // The lock is let go before the work starts.
        let Ok((item, results)) = lock(queue).recv() else { return };
        if !is_over.load(Ordering::Relaxed) {
            _ = results.send(work(item));
        }
    }
}

#[test]
fn every_item_keeps_its_place() {
    for count in [0, 1, 64, 65, 1001] {
        let mut seen = Vec::new();
        let keep = |result| {
            seen.push(result);
            ControlFlow::Continue(())
        };

        let concurrency = Concurrency { workers: 3, ..Concurrency::parsing() };
        assert!(run(concurrency, |emit| (0..count).try_for_each(emit), |item| item * 2, keep).is_ok());
        assert_eq!(seen, (0..count).map(|item| item * 2).collect::<Vec<_>>());
    }
}
