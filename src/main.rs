//! The `kubectl-owners` binary. It sets up the process (the allocator, and the exit code of a panic), and then calls
//! the library's `run`, which does everything else.

#[cfg(target_os = "linux")]
mod address_space;

/// A run allocates and frees many small values. With the system's allocator, that takes a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long mimalloc keeps freed memory before it returns it. Its default is longer than most runs take.
const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    address_space::restart_if_limited();

    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLISECONDS);
    exit_as_failed_on_panic();
    kubectl_owners::main()
}

/// Makes a panic exit with code 2. A release build would abort instead, and scripts expect only the documented codes.
fn exit_as_failed_on_panic() {
    const FAILED: i32 = 2;

    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(FAILED);
    }));
}
