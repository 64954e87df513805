//! Each command's tests, in a folder named like its folder in `src/commands`.

mod agreement;
mod agreement_live;
mod drift;
mod fix;
mod history;
mod plan;
mod release_trial;
mod scan;
mod show;
mod watch;
mod why;
