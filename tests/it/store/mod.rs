//! Reading objects from clusters and from files.

mod connection;
mod faults;
mod files;
mod kubectl_output;
mod kuberc;
mod transport;
