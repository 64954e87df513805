//! Distinguishes an empty namespace from one that does not exist. The server returns an empty list for both, so a
//! namespace in which no object was found is asked for by name.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::cache::lock;
use super::cluster::{Cluster, Query};
use crate::model::catalog::Resource;
use crate::model::problem::Problem;

/// The namespaces in which a run has looked for objects.
#[derive(Default)]
pub struct Namespaces(Mutex<BTreeMap<String, NamespaceState>>);

#[derive(Clone, Copy, PartialEq)]
enum NamespaceState {
    NothingFound,
    /// It has an object, or the input creates it, or it has been checked.
    Done,
    Missing,
}

impl Namespaces {
    /// Records a search. `exists` is true if an object was found there, or if the input creates the namespace.
    pub fn note(&self, namespace: &str, exists: bool) {
        let mut states = lock(&self.0);
        let state = states.entry(namespace.into()).or_insert(NamespaceState::NothingFound);
        if exists {
            *state = NamespaceState::Done;
        }
    }

    /// Records a list of a namespaced kind.
    pub fn note_list(&self, query: &Query, objects: usize) {
        query.namespace.iter().for_each(|namespace| self.note(namespace, objects > 0));
    }

    /// Gets each namespace in which nothing was found, once. If that is forbidden, there is no error.
    pub fn check(&self, cluster: &Cluster) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (name, state) in lock(&self.0).iter_mut().filter(|(_, state)| **state == NamespaceState::NothingFound) {
            *state = NamespaceState::Done;
            match cluster.get(&resource(), None, name) {
                Ok(_) => {}
                Err(error) if error.code() == Some(403) => {}
                Err(error) if error.is_missing_object() => {
                    *state = NamespaceState::Missing;
                    problems.push(not_found(name));
                }
                Err(error) => {
                    problems.push(Problem::from(error).about(format!("cannot tell whether namespace {name} exists")));
                }
            }
        }
        problems
    }

    /// Whether [`Self::check`] has found that it does not exist.
    pub fn is_missing(&self, namespace: &str) -> bool {
        lock(&self.0).get(namespace) == Some(&NamespaceState::Missing)
    }
}

pub fn not_found(namespace: &str) -> Problem {
    Problem::new(format!("namespace \"{namespace}\" does not exist"))
        .hint_to_run("kubectl get namespaces", "lists them")
}

fn resource() -> Resource {
    Resource { api_version: "v1".into(), kind: "Namespace".into(), plural: "namespaces".into(), ..Resource::default() }
}
