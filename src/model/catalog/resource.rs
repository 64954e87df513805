//! One resource type in one API version, as discovery describes it. It holds what is needed to build a URL for the
//! type, and to recognise its names on the command line.

use serde::{Deserialize, Serialize};

use crate::model::object::{ItemType, split_api_version};

/// One row of `kubectl api-resources`. Never a subresource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: Vec<String>,
    pub namespaced: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// The plural with its group, such as `deployments.apps`.
    pub fn name(&self) -> String {
        match self.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }

    pub fn item_type(&self) -> ItemType {
        ItemType { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }
}
