//! Lets the plugin run under a limit on address space (`ulimit -v`).
//!
//! glibc reserves 64 MiB of address space for each thread, and mimalloc a gigabyte at once. Under a limit, these unused
//! reservations leave too little room, and a run over large objects aborts. `mimalloc::option_set` cannot cap glibc's
//! share, and `mallopt` needs `unsafe`. Both allocators read their caps from the environment at start-up, so we restart
//! the process with those variables set.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

const ARENA_CAP: &str = "MALLOC_ARENA_MAX";
const CAPS: [(&str, &str); 2] = [(ARENA_CAP, "2"), ("MIMALLOC_ARENA_RESERVE", "32MiB")];

/// Under a limit, replaces this process with one that has the caps. If that fails, the run continues without them.
pub fn restart_if_limited() {
    if env::var_os(ARENA_CAP).is_some() || !is_limited() {
        return;
    }

    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        _ = Command::new(program).arg0(name).args(arguments).envs(CAPS).exec();
    }
}

fn is_limited() -> bool {
    let limits = std::fs::read_to_string("/proc/self/limits").unwrap_or_default();
    let row = limits.lines().find_map(|row| row.strip_prefix("Max address space"));
    row.is_some_and(|row| !row.trim_start().starts_with("unlimited"))
}
