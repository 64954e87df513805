//! What we say about each deployer, beside what that deployer then really does.

mod advice;
mod argo;
mod case;
mod flux;
mod helm;
mod identity;
mod kustomize;
mod kustomize_live;
mod next_apply;
mod plans;
mod prune;
mod restores;
mod stories;
mod what_counts;
mod whole_deploys;
