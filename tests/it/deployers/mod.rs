//! What we say about each deployer, beside what that deployer then really does.

mod advice;
mod argo;
mod case;
mod dependencies;
mod flux;
mod flux_settings;
mod helm;
mod helm_templates;
mod identity;
mod kustomize;
mod kustomize_live;
mod next_apply;
mod next_revision;
mod plans;
mod prune;
mod restarts;
mod restores;
mod side_effects;
mod stories;
mod what_counts;
mod whole_deploys;
