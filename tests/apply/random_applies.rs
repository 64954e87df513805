//! Runs random applies through real kubectl and through our code, and compares the results. `OWNERS_TEST_PATCHES` says
//! how many.

use fastrand::Rng;
use serde_json::{Value, json};

use super::random_manifests::{KINDS, blank_a_field, each_with, env_names, manifest};
use super::server::{KubectlOutput, Server};
use super::support::{content, object, sample, type_of, with_defaults, yaml};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::validation::{self, ValidationError};
use crate::apply::{defaults, typed};
use crate::model::object::LAST_APPLIED;

const GADGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.engine.example.com}
spec:
  group: engine.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

/// The three inputs of a client-side apply.
struct ApplyCase {
    original: Value,
    /// As it is created: an unrelated manifest stands for any number of hand edits.
    edited: Value,
    modified: Value,
}

#[test]
#[ignore = "live: run scripts/test"]
fn client_side_patches_and_their_results_are_those_of_kubectl() {
    let server = Server::new("patches");
    server.kubectl(&["apply"], &yaml(GADGETS));
    server.kubectl(&["wait", "--for=condition=Established"], &yaml(GADGETS));

    let cases: Vec<_> = (0..count()).map(|seed| random_case(&server, seed)).collect();
    let edited: Vec<_> = cases.iter().map(|case| case.edited.clone()).collect();
    let originals: Vec<_> = cases.iter().map(|case| recorded(&case.original)).collect();
    server.create_all(&edited);
    server.for_all(&["apply", "set-last-applied", "--create-annotation"], &originals);
    let mut refused = 0;

    for (case, live) in cases.iter().zip(server.get_all(&edited)) {
        let real = server.kubectl(&["apply", "--dry-run=server", "-v=10"], &case.modified);
        let story = format!("original {}\nlive {}\nmodified {}", case.original, content(&live), case.modified);

        let ty = type_of(&live);
        let kind = if ty.is_native() { PatchKind::Strategic } else { PatchKind::Merge };
        let modified = annotated(&case.modified);
        let patch = ClientPatch::three_way(kind, &recorded(&case.original), &modified, &live, ty);
        let bodies = (patch.as_ref().ok().map(|patch| &patch.body), patch_sent(&real));
        assert_eq!(json!(bodies.0).to_string(), json!(bodies.1).to_string(), "{story}");

        let error = real.stderr.rsplit("\nI").next().unwrap();
        match (predict(patch, &live), &real.printed) {
            (Ok(predicted), Some(stored)) => assert_same_but_for_allocations(&predicted, stored, &story),
            (Err(_), None) => refused += 1,
            (predicted, _) => panic!("{story}\npredicted {predicted:?}\nbut {error}"),
        }
    }

    println!("{} patches agree, of which {refused} were refused as predicted", cases.len());
    assert!(refused < cases.len() / 2);
}

#[test]
#[ignore = "live: run scripts/test"]
fn server_side_merges_order_lists_as_the_server_does() {
    let server = Server::new("merges");
    let created: Vec<_> = (0..count() / 2).map(|number| server.placed(&with_env(2 * number), number)).collect();
    let mut compared = 0;

    for (number, live) in server.create_all(&created).iter().enumerate() {
        let applied = server.placed(&with_env(2 * number + 1), number);
        let arguments = ["apply", "--server-side", "--force-conflicts", "--field-manager=test", "--dry-run=server"];
        let real = server.kubectl(&arguments, &applied);

        let ty = type_of(live);
        let predicted = with_defaults(&typed::merge(live, &applied, ty), Some(live));
        let mut errors = validation::validate_object(Some(&object(live)), &predicted, ty);
        errors.extend(validation::validate_manifest(&applied, ty));
        assert_eq!(errors.is_empty(), real.printed.is_some(), "{live}\n{applied}\n{errors:?}\n{}", real.stderr);

        if let Some(stored) = real.printed {
            assert_same_but_for_allocations(&predicted.body, &stored, &format!("{live}\n{applied}"));
            compared += 1;
        }
    }

    println!("{} merges agree, of which {compared} were stored", created.len());
    assert!(compared > 0);
}

fn with_env(seed: usize) -> Value {
    let rng = &mut Rng::with_seed(seed as u64);
    let names = env_names(rng);
    let env = each_with(rng, names, "[{}, {value: one}]");

    sample("Deployment", &format!("spec: {{replicas: 0}}, container: {{env: {env}}}"))
}

fn count() -> usize {
    std::env::var("OWNERS_TEST_PATCHES").map_or(40, |count| count.parse().unwrap())
}

fn random_case(server: &Server, seed: usize) -> ApplyCase {
    let rng = &mut Rng::with_seed(seed as u64);
    let [mut original, mut edited, mut modified] =
        [(); 3].map(|()| server.placed(&manifest(KINDS[seed % KINDS.len()], rng), seed));

    match rng.u8(..4) {
        0 => edited = original.clone(),
        1 => modified = original.clone(),
        _ => {}
    }
    for manifest in [&mut original, &mut modified] {
        if rng.bool() {
            blank_a_field(manifest, rng);
        }
    }

    ApplyCase { original, edited, modified }
}

/// A manifest as kubectl records it.
fn recorded(manifest: &Value) -> Value {
    let mut recorded = manifest.clone();
    recorded["metadata"]["annotations"] = json!({});
    recorded
}

/// A manifest as kubectl wants it to be live.
fn annotated(manifest: &Value) -> Value {
    let mut annotated = manifest.clone();
    annotated["metadata"]["annotations"] = json!({LAST_APPLIED: format!("{}\n", recorded(manifest))});
    annotated
}

/// The patch in kubectl's log. It is empty if kubectl succeeded without sending one.
fn patch_sent(outcome: &KubectlOutput) -> Option<Value> {
    let mut bodies = outcome.stderr.split("\"Request Body\" body=").skip(1);
    let sent = bodies.find_map(|logged| match logged.strip_prefix("<") {
        Some(block) => serde_json::from_str(block.lines().nth(1)?).ok(),
        None => serde_json::from_str(&serde_json::from_str::<String>(logged.lines().next()?).ok()?).ok(),
    });

    sent.or_else(|| outcome.printed.as_ref().map(|_| json!({})))
}

fn predict(patch: Result<ClientPatch, ValidationError>, live: &Value) -> Result<Value, Vec<ValidationError>> {
    let ty = type_of(live);
    let written = patch.and_then(|patch| patch.apply_strictly_to(live, ty)).map_err(|error| vec![error])?;
    let result = with_defaults(&written, Some(live));

    let errors = validation::validate_object(Some(&object(live)), &result, ty);
    if errors.is_empty() { Ok(result.body) } else { Err(errors) }
}

pub fn assert_same_but_for_allocations(predicted: &Value, stored: &Value, story: &str) {
    let id = object(stored).id;

    for delta in typed::compare(&content(predicted), &content(stored), type_of(stored)) {
        let is_allocation = delta.change.before.is_none() && defaults::is_allocated(&id, &delta.change.path);
        assert!(
            is_allocation,
            "{story}\n{}: predicted {:?}, stored {:?}",
            delta.change.path, delta.change.before, delta.change.after
        );
    }
}
