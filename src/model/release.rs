//! A Helm release, as its record in the cluster describes it.

use super::object::Object;
use super::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

pub struct Release {
    pub revision: u64,
    pub objects: Vec<Object>,
    /// One for each document of the manifest that could not be read.
    pub unreadable: Vec<Problem>,
}
