//! The `kubectl-owners` binary.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod address_space;

/// A run makes many small values and drops them again, on which the system's allocator spends a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default, freed memory is kept for longer than most runs take.
const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    address_space::restart_if_limited();

    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLISECONDS);
    exit_as_failed_on_panic();
    kubectl_owners::run()
}

/// A release build aborts on a panic, and scripts know only the documented exit codes.
fn exit_as_failed_on_panic() {
    const FAILED: i32 = 2;

    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(FAILED);
    }));
}
