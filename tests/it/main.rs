//! Every integration test, in one binary. Those under `live` need the control plane that `scripts/test` starts.

mod agreement;
mod aim;
mod audit;
mod compatibility;
mod config;
mod credentials;
mod docs;
mod faults;
mod files;
mod history;
mod kuberc;
mod kustomize;
#[cfg(target_os = "linux")]
mod layout;
mod lists;
mod live;
mod markdown;
mod offline;
mod safety;
mod snapshots;
mod structure;
mod support;
mod transport;
