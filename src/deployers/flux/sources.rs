//! Follows a Kustomization or a HelmRelease to its sources: GitRepository, OCIRepository, Bucket, HelmChart and so on.

use serde_json::Value;

use super::TOOL;
use crate::deployers::json::text;
use crate::deployers::source::{Fetch, RepositoryAddress, SourceChain, SourceStep};
use crate::model::object::{Identity, Object};

const SOURCE_VERSION: &str = "source.toolkit.fluxcd.io/v1";
/// A HelmRelease can name a HelmChart, which names a repository.
const MAX_SOURCES: usize = 2;

/// Adds the source that `reference` in `resource` names, and then that one's source. Without `fetch`, adds nothing.
pub fn follow(mut chain: SourceChain, resource: &Object, reference: &Value, fetch: Option<Fetch>) -> SourceChain {
    let Some(fetch) = fetch else { return chain };

    let mut next = referenced(resource, reference);
    for _ in 0..MAX_SOURCES {
        let Some(id) = next.take() else { break };
        match fetch(&id) {
            Ok(source) => {
                chain.steps.push(step(&source));
                if source.id.kind == "HelmChart" {
                    next = referenced(&source, &source.body["spec"]["sourceRef"]);
                }
            }
            Err(error) => {
                chain.steps.push(SourceStep::named(&TOOL, &id));
                chain.error = Some(error);
            }
        }
    }
    chain
}

fn referenced(from: &Object, reference: &Value) -> Option<Identity> {
    Some(Identity {
        api_version: SOURCE_VERSION.into(),
        kind: text(&reference["kind"])?,
        namespace: text(&reference["namespace"]).or_else(|| from.id.namespace.clone()),
        name: text(&reference["name"])?,
    })
}

/// A source's step has no revision. Its artifact has the one that was fetched, which need not have been applied.
fn step(source: &Object) -> SourceStep {
    let spec = &source.body["spec"];
    let mut step = SourceStep::named(&TOOL, &source.id);

    if source.id.kind == "HelmChart" {
        step.chart = text(&spec["chart"]);
    } else if source.id.kind == "Bucket" {
        let bucket = text(&spec["endpoint"]).zip(text(&spec["bucketName"]));
        step.repository = bucket.map(|(endpoint, name)| RepositoryAddress::new(&format!("{endpoint}/{name}")));
    } else {
        step.repository = spec["url"].as_str().map(RepositoryAddress::new);
    }
    step
}
