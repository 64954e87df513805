//! Notices a plan that was made for the wrong namespace, where everything looks new. That happens when `-n` is given to
//! `helm template` and not to `plan`.
//!
//! A true first install looks the same. So it is an error only if another namespace has these objects, and the user did
//! not choose the namespace. With less evidence it is a warning.

use std::collections::{BTreeMap, HashSet};

use crate::deployers::release::{Release, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::{Problem, abridged};
use crate::output::notice::Notice;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::manifests::{ManifestAndLive, Manifests};
use crate::run::siblings::Siblings;
use crate::store::ReadError;
use crate::store::cluster::Query;

/// How many objects are looked for in other namespaces. Each costs a request.
const MAX_SEARCHES: usize = 8;

pub fn check(run: &Run, manifests: &Manifests, siblings: &Siblings) {
    let namespaced = || manifests.pairs().filter(|pair| pair.namespace().is_some() && !pair.is_hook());
    let new: Vec<_> = namespaced().filter(|pair| pair.live.is_none()).collect();

    if let Some(problem) = new.iter().find_map(|pair| outside_its_release(pair, siblings)) {
        return run.problem(problem);
    }

    // The namespaces in which no object of the input exists, and which the input does not create.
    let mut empty = BTreeMap::<_, Vec<_>>::new();
    for pair in new.into_iter().filter(|pair| !manifests.has_namespace_of(&pair.manifest)) {
        empty.entry(pair.namespace().unwrap_or_default()).or_default().push(pair);
    }
    for pair in namespaced().filter(|pair| pair.live.is_some()) {
        empty.remove(pair.namespace().unwrap_or_default());
    }

    let implied = empty.iter().find(|(_, pairs)| pairs.iter().any(|pair| is_implied(run, pair, siblings)));
    if let Some((namespace, pairs)) = implied.or(empty.first_key_value()) {
        search_other_namespaces(run, namespace, pairs, implied.is_some());
    }
}

/// With a named release, what can still be wrong is a namespace that `helm template` has written into the manifests.
pub fn check_in_release(run: &Run, manifests: &Manifests, release: &dyn Release) {
    let (Some(own), Ok(listed)) = (release.destination().namespace, run.objects_of(release)) else { return };
    let in_own = listed.iter().filter(|id| id.namespace.as_ref() == Some(&own));
    let dropped: HashSet<_> = in_own.filter(|id| !manifests.declared.has(id)).map(Identity::group_kind_name).collect();

    let new = manifests.pairs().filter(|pair| pair.live.is_none() && pair.namespace().is_some_and(|name| name != own));
    if let Some(id) = new.map(|pair| &pair.manifest.id).find(|id| dropped.contains(&id.group_kind_name())) {
        run.reporter.final_notice(Notice::Warning(format!(
            "the namespace may be wrong: the input has {id}, and the release has it in {own}. Render the manifests for \
             that namespace, as with `helm template -n {own}`."
        )));
    }
}

/// Helm puts an object that names no namespace into the namespace of its release. Fails if we assumed another.
fn outside_its_release(pair: &ManifestAndLive, siblings: &Siblings) -> Option<Problem> {
    let namespace = pair.namespace().filter(|_| !pair.names_namespace)?;
    let release = siblings.release_in(Some(namespace)).filter(|release| !release.has_resource())?;

    let release_namespace = release.namespace.as_deref().filter(|own| *own != namespace)?;
    Some(not_in_release_namespace(&pair.manifest.id, release, release_namespace))
}

/// Whether the namespace is only the context's. `helm template` writes that into manifests when it is given none.
fn is_implied(run: &Run, pair: &ManifestAndLive, siblings: &Siblings) -> bool {
    let context_namespace = run.store.live().map(|live| live.cluster.settings().namespace.as_str());
    let is_default = run.selection.namespace.is_none() && pair.namespace() == context_namespace;
    is_default && (!pair.names_namespace || siblings.likely_tool().is_some())
}

fn search_other_namespaces(run: &Run, namespace: &str, pairs: &[&ManifestAndLive], is_implied: bool) {
    let (mut searched, mut found) = (0, BTreeMap::<_, Vec<_>>::new());

    for ManifestAndLive { manifest, .. } in pairs.iter().step_by(pairs.len().div_ceil(MAX_SEARCHES)) {
        match objects_with_same_name(run, &manifest.id) {
            Ok(objects) => {
                searched += 1;
                for object in objects.into_iter().filter(|object| object.id.name == manifest.id.name) {
                    found.entry(object.id.namespace.clone().unwrap_or_default()).or_default().push(object);
                }
            }
            Err(ReadError::Failed(cause)) => return run.problem(search_failed(namespace, cause)),
            Err(ReadError::Forbidden(_) | ReadError::Absent | ReadError::Unavailable) => {}
        }
    }
    found.remove(namespace);

    let Some((other, objects)) = found.into_iter().rev().max_by_key(|(_, objects)| objects.len()) else {
        if searched == 0 && is_implied {
            run.reporter.final_notice(Notice::Warning(not_searched(namespace)));
        }
        return;
    };

    // One object that merely has the same name, such as a ConfigMap `config`, proves little.
    let is_in_release = |object: &Object| {
        let context = ObjectContext::new(run, object.clone(), None);
        context.initial_detection().deployer.as_ref().is_some_and(|deployer| deployer.release_id().is_some())
    };
    let is_same_application = objects.len() * 2 >= searched && (objects.len() > 1 || objects.iter().any(is_in_release));

    let ids: Vec<_> = objects.iter().map(|object| &object.id).collect();
    let problem = exists_elsewhere(namespace, &other, &ids);
    if is_implied && is_same_application {
        run.problem(problem);
    } else {
        run.reporter.final_notice(Notice::Warning(problem.message));
    }
}

fn objects_with_same_name(run: &Run, id: &Identity) -> Result<Vec<Object>, ReadError> {
    run.store.list(&id.api_version, &id.kind, &Query { metadata_only: true, ..Query::default() }.named(&id.name))
}

fn not_in_release_namespace(id: &Identity, release: &ReleaseId, release_namespace: &str) -> Problem {
    Problem::new(format!("the namespace may be wrong: {id} would be created, but this input is the {release}"))
        .hint(format!("give plan -n {release_namespace}, as you do Helm"))
}

fn exists_elsewhere(namespace: &str, other: &str, ids: &[&Identity]) -> Problem {
    let references: Vec<_> = ids.iter().map(|id| id.reference()).collect();
    let message = format!(
        "the namespace may be wrong: nothing of this input is in {namespace}, but {other} has {}",
        abridged(&references, 2)
    );
    Problem::new(message).hint(format!("add -n {other}; or -n {namespace}, if this is a first install there"))
}

fn not_searched(namespace: &str) -> String {
    format!(
        "the namespace may be wrong: nothing of this input is in {namespace}, the context's, and no other could be \
         searched. -n names the right one."
    )
}

fn search_failed(namespace: &str, cause: Problem) -> Problem {
    cause.about(format!("nothing of this input is in {namespace}, and the search of other namespaces failed"))
}
