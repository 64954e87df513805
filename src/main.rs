//! The `kubectl-owners` binary.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod address_space;

/// A run makes many small values and drops them again, on which the system's allocator spends a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    address_space::restart_if_limited();

    kubectl_owners::run()
}
