//! Lets the plugin run under a limit on address space (`ulimit -v`).
//!
//! glibc reserves 64 MiB of address space for each thread, and mimalloc a gigabyte at once. Under a limit, these unused
//! reservations leave too little room, and a run over large objects aborts. `mimalloc::option_set` cannot cap glibc's
//! share, and `mallopt` needs `unsafe`. Both allocators read their caps from the environment at start-up, so we restart
//! the process with those variables set.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Resource, getrlimit};

const ARENA_CAP: &str = "MALLOC_ARENA_MAX";
const CAPS: [(&str, &str); 2] = [(ARENA_CAP, "2"), ("MIMALLOC_ARENA_RESERVE", "32MiB")];

/// Under a limit, replaces this process with one that has the caps. If that fails, the run continues without them.
pub fn restart_if_limited() {
    let is_limited = getrlimit(Resource::As).current.is_some();
    if !is_limited || env::var_os(ARENA_CAP).is_some() {
        return;
    }

    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        _ = Command::new(program).arg0(name).args(arguments).envs(CAPS).exec();
    }
}
