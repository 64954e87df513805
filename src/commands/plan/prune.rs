//! Finds the objects that a release has and the input lacks. With `--prune`, each gets a plan that says whether the deploy
//! deletes it. Without, they are only mentioned in a note and counted, since the input may be a part of the release.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::analysis::Plan;
use super::report::PlanReport;
use crate::deployers::Deployer;
use crate::deployers::helm::{release_inventory, release_named_by};
use crate::deployers::release::{Inventory, KeepReason, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::report::note::Note;
use crate::run::context::ObjectContext;
use crate::run::manifests::{ManifestIds, Manifests};
use crate::run::{ObjectResults, Run};
use crate::store::cache::lock;
use crate::store::pipeline::{self, Concurrency};
use crate::store::{ReadError, ReadResult};

/// Turns a plan into its report, and counts it.
type ReportPlan<'a> = &'a (dyn Fn(&ObjectContext, Plan) -> Report<PlanReport> + Sync);

/// Collects the releases of the planned objects, and compares each with the input once.
pub struct Pruner<'a> {
    manifests: &'a Manifests<'a>,
    /// `--prune` was given.
    prunes: bool,
    releases: Mutex<BTreeMap<ReleaseId, ReadResult<Arc<MissingObjects>>>>,
}

/// An object that its release has and the input lacks.
struct PruneCandidate {
    id: Identity,
    release: ReleaseId,
    missing: Arc<MissingObjects>,
}

impl<'a> Pruner<'a> {
    pub fn new(manifests: &'a Manifests<'a>, prunes: bool) -> Self {
        Self { manifests, prunes, releases: Mutex::default() }
    }

    /// Remembers the release of a planned object. One object of each release gets a note on what the input lacks.
    pub fn record_release(&self, id: &Identity, deployer: &dyn Deployer) -> Option<Note> {
        let release = deployer.release_id()?;
        let compare = || {
            let inventory = deployer.release().ok_or(ReadError::Unavailable)?.inventory()?;
            Ok(Arc::new(MissingObjects::new(inventory, &self.manifests.declared, &self.manifests.planned)))
        };
        let missing = lock(&self.releases).entry(release.clone()).or_insert_with(compare).clone().ok()?;

        let is_noted_object = missing.noted_object.as_ref().is_some_and(|noted_object| noted_object.declares(id));
        let needs_note = is_noted_object && !self.prunes && !missing.ids.is_empty();
        needs_note.then(|| Note::InputLacks { release: release.clone(), ids: missing.ids.clone() })
    }

    /// How many objects of the releases have no plan.
    pub fn unplanned_count(&self) -> usize {
        if self.prunes { 0 } else { lock(&self.releases).values().flatten().map(|missing| missing.ids.len()).sum() }
    }

    pub fn plan_deletions(&self, run: &Run, report: ReportPlan) -> Result<(), Problem> {
        if !self.prunes {
            return Ok(());
        }
        if !self.manifests.is_complete {
            return Err(Problem::new("--prune needs the whole input, and part of it could not be read"));
        }

        if lock(&self.releases).is_empty() && !run.reporter.has_problems() {
            self.find_release_by_label(run)?;
        }

        let candidates = self.candidates(run);
        pipeline::run(
            Concurrency::requests(candidates.len()),
            |emit| candidates.iter().try_for_each(emit),
            |candidate| candidate.plan(run, report),
            |results| run.print_results(results),
        )
    }

    /// For an input with no live object in any release. That is either a first install, or a chart that renames all of
    /// its objects and so deletes all the old ones. To find out which, we read the release that its labels name.
    fn find_release_by_label(&self, run: &Run) -> Result<(), Problem> {
        let named = self.manifests.pairs().find_map(|pair| release_named_by(&pair.manifest));
        let Some(name) = named else {
            let message = "--prune cannot tell what is deleted: no object of the input is in a release, Kustomization \
                           or Application";
            return Err(Problem::new(message).hint("for a first install, or for kubectl, leave --prune out"));
        };

        let what = format!("what the release {}/{} holds", name.namespace, name.name);
        match run.helm_storage().current_revisions(&name) {
            Ok(revisions) => {
                let inventory =
                    release_inventory(&revisions, &name.namespace).map_err(|error| cannot_tell(what, &error))?;
                let missing = MissingObjects::new(inventory, &self.manifests.declared, &self.manifests.planned);
                lock(&self.releases).insert(ReleaseId::of_helm(name), Ok(missing.into()));
                Ok(())
            }
            Err(ReadError::Absent)
                if self.manifests.pairs().all(|pair| pair.live.is_none() || pair.namespace().is_none()) =>
            {
                Ok(())
            }
            Err(error) => Err(cannot_tell(what, &error)),
        }
    }

    /// Those that hold data come first.
    fn candidates(&self, run: &Run) -> Vec<PruneCandidate> {
        let releases = lock(&self.releases);
        let mut candidates = Vec::new();
        for (release, missing) in releases.iter() {
            match missing {
                Ok(missing) => candidates.extend(missing.ids.iter().map(|id| PruneCandidate {
                    id: missing.with_namespace(id),
                    release: release.clone(),
                    missing: missing.clone(),
                })),
                Err(error) => run.problem(cannot_tell(format!("what the {release} holds"), error)),
            }
        }
        candidates.sort_by_key(|candidate| deletion_rank(&candidate.id));
        candidates
    }
}

impl PruneCandidate {
    fn plan<'r>(&self, run: &'r Run, report: ReportPlan) -> ObjectResults<'r> {
        let work = |context: &ObjectContext| {
            let keep_reason = self.missing.keep_reason(&context.object, &self.release);
            Ok(Some(report(context, Plan::of_pruned(&self.release, keep_reason))))
        };
        match run.store.get_batched(&self.id) {
            Ok(live) => run.process_object(live, None, &work),
            Err(ReadError::Absent) => ObjectResults::default(),
            Err(error) => ObjectResults::failed(cannot_tell(format!("whether {} is deleted", self.id), &error)),
        }
    }
}

fn cannot_tell(what: String, error: &ReadError) -> Problem {
    let cause = match error {
        ReadError::Forbidden(problem) | ReadError::Failed(problem) => problem.clone(),
        ReadError::Absent => Problem::new("it was not found"),
        ReadError::Unavailable => Problem::new("it cannot be read from here"),
    };
    cause.about(format!("--prune cannot tell {what}"))
}

/// Deleting one of these deletes data.
const KINDS_WITH_DATA: [&str; 4] =
    ["Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];

/// The objects that one release has and the input lacks.
struct MissingObjects {
    /// Those that hold data come first.
    ids: Vec<Identity>,
    /// The one planned object whose report has the note about them.
    noted_object: Option<Identity>,
    inventory: Inventory,
}

impl MissingObjects {
    /// `planned` are those of `declared` that a selector has kept.
    fn new(mut inventory: Inventory, declared: &ManifestIds, planned: &ManifestIds) -> Self {
        let noted_object = inventory.ids.iter().find(|id| planned.has(id)).cloned();

        let mut ids = std::mem::take(&mut inventory.ids);
        ids.retain(|id| !declared.has(id));
        ids.sort_by_cached_key(|id| (deletion_rank(id), id.clone()));
        ids.dedup();

        Self { ids, noted_object, inventory }
    }

    /// A manifest that names no namespace is in the release's.
    fn with_namespace(&self, id: &Identity) -> Identity {
        Identity { namespace: id.namespace.clone().or(self.inventory.namespace.clone()), ..id.clone() }
    }

    fn keep_reason(&self, live: &Object, release: &ReleaseId) -> Option<KeepReason> {
        (self.inventory.keep_reason)(live, release).or((!self.inventory.prunes).then_some(KeepReason::PruningIsOff))
    }
}

/// Sorts the most harmful deletions first.
fn deletion_rank(id: &Identity) -> usize {
    KINDS_WITH_DATA.iter().position(|kind| *kind == id.kind).unwrap_or(KINDS_WITH_DATA.len())
}
