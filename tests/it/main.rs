//! Every integration test, in one binary. Those under `live` need the control plane that `scripts/test` starts.

mod agreement;
mod aim;
mod audit;
mod compatibility;
mod credentials;
mod docs;
mod faults;
mod files;
mod history;
mod kuberc;
mod live;
mod offline;
mod safety;
mod snapshots;
mod structure;
mod support;
mod transport;
