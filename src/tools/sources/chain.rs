//! The steps from a deployer's own resource to a repository.

use std::sync::Arc;

use serde_json::Value;
use strum::IntoStaticStr;

use super::address::RepositoryAddress;
use super::kustomize::SourceFile;
use crate::model::object::{Identity, Object};
use crate::model::reading::{Miss, Reading};

pub type Fetch<'a> = &'a dyn Fn(&Identity) -> Reading<Arc<Object>>;

#[derive(Clone, Copy, PartialEq, IntoStaticStr)]
pub enum CarrierTool {
    #[strum(serialize = "flux")]
    Flux,
    #[strum(serialize = "argocd")]
    ArgoCd,
}

/// A carrier, or one of the sources that it reads.
#[derive(Clone)]
pub struct SourceStep {
    pub tool: CarrierTool,
    pub object: Identity,
    pub repository: Option<RepositoryAddress>,
    pub directory: Option<String>,
    pub file: Option<SourceFile>,
    pub chart: Option<String>,
    pub revision: Option<String>,
    /// It is one of several, and nothing records which gave the object.
    pub is_guess: bool,
}

/// From a carrier outwards, as far as could be read.
#[derive(Default)]
pub struct SourceChain {
    pub steps: Vec<SourceStep>,
    /// Why the last step has only its name.
    pub miss: Option<Miss>,
}

impl SourceStep {
    pub(super) fn named(tool: CarrierTool, object: &Identity) -> Self {
        Self {
            tool,
            object: object.clone(),
            repository: None,
            directory: None,
            file: None,
            chart: None,
            revision: None,
            is_guess: false,
        }
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}
