//! Measures the program against its baselines. `scripts/bench` starts the control plane and runs this.

mod delay;
mod fixtures;
mod job;
mod objects;
mod report;
mod rows;
mod workspace;

use report::Report;
use workspace::Workspace;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().ok_or("run this with scripts/bench")?;
    let is_trial = std::env::var_os("OWNERS_BENCH_TRIAL").is_some_and(|value| !value.is_empty());
    let workspace = Workspace::new(folder.into(), is_trial);
    let mut report = Report::new(arguments.next().unwrap_or_default(), !is_trial);
    if is_trial {
        println!("This is a trial on a tenth of the input. Its figures mean nothing.");
    }

    // `audit` and `speed` read the whole cluster, so they are first. The HPAs of `round_trips` keep a controller busy, so
    // it is last.
    rows::audit::measure(&workspace, &mut report);
    rows::speed::measure(&workspace, &mut report);
    rows::growth::measure(&workspace, &mut report);
    rows::memory::measure(&workspace, &mut report);
    rows::history::measure(&workspace, &mut report);
    rows::round_trips::measure(&workspace, &mut report)?;
    report.finish()
}
