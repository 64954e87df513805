//! Flux's resources, each of which names the next.

use serde_json::Value;

use crate::deployers::source::{CarrierTool, Fetch, RepositoryAddress, SourceChain, SourceStep, text};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;

const SOURCE_VERSION: &str = "source.toolkit.fluxcd.io/v1";
/// A HelmRelease can name a HelmChart, which names a repository.
const MOST_SOURCES: usize = 2;

pub fn is_helm_release(resource: &Object) -> bool {
    resource.id.kind == "HelmRelease"
}

pub fn step(resource: &Object) -> SourceStep {
    let (spec, status) = (&resource.body["spec"], &resource.body["status"]);
    let mut step = SourceStep::named(CarrierTool::Flux, &resource.id);

    match resource.id.kind.as_str() {
        "Kustomization" => {
            step.directory = text(&spec["path"]);
            step.revision = text(&status["lastAppliedRevision"]);
        }
        "HelmRelease" => step.chart = text(&spec["chart"]["spec"]["chart"]),
        "HelmChart" => step.chart = text(&spec["chart"]),
        "Bucket" => {
            let bucket = text(&spec["endpoint"]).zip(text(&spec["bucketName"]));
            step.repository = bucket.map(|(endpoint, name)| RepositoryAddress::new(&format!("{endpoint}/{name}")));
        }
        // Its artifact's revision is the one that was fetched, which need not have been applied.
        _ => step.repository = spec["url"].as_str().map(RepositoryAddress::new),
    }
    step
}

pub fn follow(carrier: &Object, chain: &mut SourceChain, fetch: Fetch) {
    let mut next = source_of(carrier);
    for _ in 0..MOST_SOURCES {
        let Some(id) = next.take() else { return };
        match fetch(&id) {
            Ok(source) => {
                chain.steps.push(step(&source));
                next = source_of(&source);
            }
            Err(miss) => {
                chain.steps.push(SourceStep::named(CarrierTool::Flux, &id));
                chain.miss = Some(miss);
            }
        }
    }
}

fn source_of(resource: &Object) -> Option<Identity> {
    let spec = &resource.body["spec"];
    let reference = match resource.id.kind.as_str() {
        "Kustomization" | "HelmChart" => &spec["sourceRef"],
        "HelmRelease" => spec.get("chartRef").unwrap_or(&spec["chart"]["spec"]["sourceRef"]),
        _ => return None,
    };

    Some(Identity {
        api_version: SOURCE_VERSION.into(),
        kind: text(&reference["kind"])?,
        namespace: text(&reference["namespace"]).or_else(|| resource.id.namespace.clone()),
        name: text(&reference["name"])?,
    })
}

/// The ConfigMaps and Secrets of a HelmRelease's `valuesFrom`, unless its own values set `key`.
pub fn values_holders(release: &Object, key: &Path) -> Vec<Identity> {
    let spec = &release.body["spec"];
    if key.find(&spec["values"]).is_some() {
        return Vec::new();
    }

    let holder = |reference: &Value| {
        let (kind, name) = (text(&reference["kind"])?, text(&reference["name"])?);
        Some(Identity { api_version: "v1".into(), kind, namespace: release.id.namespace.clone(), name })
    };
    spec["valuesFrom"].as_array().into_iter().flatten().filter_map(holder).collect()
}

#[test]
fn a_key_that_a_helm_release_lacks_is_in_what_it_takes_values_from() {
    let spec = serde_json::json!({"values": {"own": 1}, "valuesFrom": [{"kind": "Secret", "name": "more"}]});
    let body = serde_json::json!({"apiVersion": "a/v2", "kind": "HelmRelease", "metadata": {"namespace": "shop"}, "spec": spec});
    let release = Object::new(body, None).unwrap();
    let holders = |key| values_holders(&release, &Path::of(&[key])).iter().map(Identity::to_string).collect::<Vec<_>>();

    assert!(holders("own").is_empty());
    assert_eq!(holders("other"), ["secret/more in shop"]);
}
