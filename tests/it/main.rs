//! Every integration test, in one binary. Those under `live` need the control plane that `scripts/test` starts.

mod compatibility;
mod faults;
mod files;
mod kuberc;
mod live;
mod offline;
mod project;
mod safety;
mod snapshots;
mod support;
mod transport;
