//! The `kubectl-owners` binary.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod address_space;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    address_space::restart_if_limited();

    kubectl_owners::run()
}
