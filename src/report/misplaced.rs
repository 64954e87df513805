//! What `plan` says when it may have looked in the wrong namespace.

use crate::model::object::Identity;
use crate::model::problem::{Problem, abridged};
use crate::tools::unit::Unit;

pub fn beside_release(id: &Identity, release: &Unit, right: &str) -> Problem {
    Problem::new(format!("the namespace may be wrong: {id} would be created, but this input is the {release}"))
        .hint(format!("give plan -n {right}, as you do Helm"))
}

pub fn namesakes(namespace: &str, other: &str, ids: &[&Identity]) -> Problem {
    let references: Vec<_> = ids.iter().map(|id| id.reference()).collect();
    let message = format!(
        "the namespace may be wrong: nothing of this input is in {namespace}, but {other} has {}",
        abridged(&references, 2)
    );
    Problem::new(message).hint(format!("add -n {other}; or -n {namespace}, if this is a first install there"))
}

pub fn unverified(namespace: &str) -> String {
    format!(
        "the namespace may be wrong: nothing of this input is in {namespace}, the context's, and no other could be \
         searched. -n names the right one."
    )
}

pub fn search_failed(namespace: &str, cause: Problem) -> Problem {
    cause.about(format!("nothing of this input is in {namespace}, and the search of other namespaces failed"))
}
