//! A thread pool that works on several items at a time, and delivers the results in the order of the items.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{Builder, scope};

use super::cache::lock;
use crate::model::problem::Problem;
use crate::model::value::STACK_BYTES;

const MAX_WORKERS: usize = 8;
/// Dry runs mostly wait for the server, so more of them can run than there are cores.
const MAX_DRY_RUNS: usize = 16;

/// How many objects of a long list make one item. Handing each to a thread would cost a tenth of the work on it.
pub const BATCH_ITEMS: usize = 8;
const REQUESTS_AHEAD: usize = 512;

/// Takes the next item, and breaks when no more are wanted.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

/// The size of a pipeline.
#[derive(Clone, Copy)]
pub struct Concurrency {
    workers: usize,
    /// How many items the producer may be ahead of the consumer, which bounds memory.
    ahead: usize,
}

impl Concurrency {
    /// For `count` items that each wait for the server.
    pub fn requests(count: usize) -> Self {
        Self { workers: count.min(MAX_WORKERS), ahead: REQUESTS_AHEAD }
    }

    /// For batches of objects that may each wait for the server. A whole page of them may be ahead, so that the next
    /// one is fetched while this one is rendered.
    pub fn batches(page_items: u32) -> Self {
        Self { workers: MAX_WORKERS, ahead: page_items as usize / BATCH_ITEMS }
    }

    pub fn dry_runs(count: usize) -> Self {
        Self { workers: count.min(MAX_DRY_RUNS), ..Self::requests(count) }
    }

    pub fn parsing() -> Self {
        let workers = std::thread::available_parallelism().map_or(2, usize::from).min(MAX_WORKERS);
        Self { workers, ahead: 8 * workers }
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

/// Runs `work` on each item that `produce` emits, starting them in order. `consume` runs on this thread. Once it
/// breaks, the producer's next emit breaks too.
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
    let (receivers, in_order) = sync_channel(ahead);
    let (queue, is_cancelled) = (Mutex::new(queue), AtomicBool::new(false));

    let started = scope(|scope| {
        // Move the senders in, so that they are dropped and the workers end even if a thread cannot be started.
        let (jobs, receivers) = (jobs, receivers);
        for _ in 0..workers {
            thread().spawn_scoped(scope, || run_worker(&queue, &is_cancelled, &work))?;
        }
        thread().spawn_scoped(scope, move || {
            let mut send = |item| {
                let (results, receiver) = sync_channel(1);
                let is_wanted = receivers.send(receiver).is_ok() && jobs.send((item, results)).is_ok();
                if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            produce(&mut send)
        })?;

        _ = in_order.into_iter().map_while(|receiver| receiver.recv().ok()).try_for_each(consume);
        is_cancelled.store(true, Ordering::Relaxed);
        Ok(())
    });
    started.map_err(cannot_start_thread)
}

fn run_worker<T, R>(queue: &Mutex<Receiver<Job<T, R>>>, is_cancelled: &AtomicBool, work: &impl Fn(T) -> R) {
    loop {
        // The lock is released before the work starts.
        let Ok((item, results)) = lock(queue).recv() else { return };
        if !is_cancelled.load(Ordering::Relaxed) {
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
