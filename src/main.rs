//! The `kubectl-owners` binary.

// Parsing is mostly small allocations, which this allocator makes about twice as fast.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kubectl_owners::run()
}
