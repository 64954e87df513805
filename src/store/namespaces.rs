//! Tells an empty namespace from one that does not exist. The server lists nothing in both, so a namespace in which no
//! object was found is asked for by name.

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
    /// It has an object, or the input creates it, or there is nothing more to ask.
    Settled,
    Missing,
}

impl Namespaces {
    pub fn note(&self, namespace: &str, is_settled: bool) {
        let mut states = lock(&self.0);
        let state = states.entry(namespace.into()).or_insert(NamespaceState::NothingFound);
        if is_settled {
            *state = NamespaceState::Settled;
        }
    }

    /// For a list of a kind that has namespaces.
    pub fn note_list(&self, query: &Query, objects: usize) {
        query.namespace.iter().for_each(|namespace| self.note(namespace, objects > 0));
    }

    /// Asks for each namespace in which nothing was found, once. A reader who may not get it is not held up.
    pub fn check(&self, cluster: &Cluster) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (name, state) in lock(&self.0).iter_mut().filter(|(_, state)| **state == NamespaceState::NothingFound) {
            *state = NamespaceState::Settled;
            match cluster.get(&resource(), None, name) {
                Ok(_) => {}
                Err(failure) if failure.code() == Some(403) => {}
                Err(failure) if failure.is_missing_object() => {
                    *state = NamespaceState::Missing;
                    problems.push(not_found(name));
                }
                Err(failure) => {
                    problems.push(Problem::from(failure).about(format!("cannot tell whether namespace {name} exists")));
                }
            }
        }
        problems
    }

    /// By the checks so far.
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
