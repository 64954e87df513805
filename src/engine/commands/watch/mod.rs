//! Who is changing fields now, and who is fighting.

mod streams;
mod watcher;

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use jiff::Timestamp;

use self::streams::Message;
use self::watcher::Watcher;
use crate::analysis::filter::Filter;
use crate::engine::{Run, Verdict};
use crate::model::problem::Problem;

pub struct WatchOptions {
    pub filter: Filter,
    pub shows_status: bool,
    pub clock: fn() -> Timestamp,
}

/// Goes on until Ctrl-C, until nobody is reading, or until every stream has failed for good.
pub fn run(run: &Arc<Run>, options: WatchOptions) -> Result<Verdict, Problem> {
    let live = run.source.live().ok_or_else(|| Problem::new("saved objects cannot be watched"))?;
    let streams = streams::select(run, live)?;

    let (sender, messages) = sync_channel(64);
    let interrupt = sender.clone();
    live.cluster.on_interrupt(move || _ = interrupt.send(Message::Interrupt));
    for (index, stream) in streams.iter().enumerate() {
        streams::follow(run.clone(), index, stream.clone(), sender.clone())?;
    }

    let mut watcher = Watcher::new(run, options, &streams);
    let mut running = streams.len();
    while running > 0 {
        match messages.recv() {
            Ok(Message::Event(index, event)) => {
                if watcher.event(index, event).is_break() {
                    break;
                }
            }
            Ok(Message::Failed(problem)) => {
                run.problem(problem);
                running -= 1;
            }
            Ok(Message::Interrupt) | Err(_) => {
                run.audience.conclude(watcher.summary());
                break;
            }
        }
    }
    Ok(Verdict::Fine)
}
