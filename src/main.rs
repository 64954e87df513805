//! The `kubectl-owners` binary.

fn main() -> std::process::ExitCode {
    kubectl_owners::run()
}
