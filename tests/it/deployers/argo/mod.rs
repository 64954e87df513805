//! What we say about Argo CD, beside what the real Argo CD then does.

mod by_hand;
mod hooks;
mod ignore;
mod inventory;
mod rbac;
mod sync_options;
mod tracking;

use serde_json::{Value, json};

use super::case::*;
use crate::support::lab::*;
use crate::support::tools::Tool::*;
use crate::support::tools::{Pipeline, TRACKING_ID};

const OPTIONS: &str = "argocd.argoproj.io/sync-options";
const RESPECT: &str = "RespectIgnoreDifferences=true";

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1", "b": "1"}))
}

fn sync_options(options: &[&str]) -> Value {
    json!({"spec": {"syncPolicy": {"syncOptions": options}}})
}
