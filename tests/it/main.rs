//! Every integration test, in one binary, in folders named like those of `src/`. Tests that are marked `ignore` need the
//! control plane that `scripts/test` starts. Those named `any_version` also run on the oldest supported server.

mod action;
mod audit;
mod commands;
mod config;
mod deployers;
mod docs;
mod output;
mod packaging;
mod redact;
mod report;
mod run;
mod store;
mod structure;
mod support;
