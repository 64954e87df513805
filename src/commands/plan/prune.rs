//! Finds the objects that a release has and the input lacks. With `--for` or `--prune`, each gets a plan that says
//! whether the deploy deletes it. Without, they are only mentioned in a note and counted, since the input may be a part
//! of the release.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::analysis::Plan;
use super::report::PlanReport;
use crate::deployers::Deployer;
use crate::deployers::helm::{is_in_release_manifest, release_named_by};
use crate::deployers::release::{Inventory, KeepReason, Release, ReleaseId};
use crate::model::object::{GroupKindName, Identity, Object};
use crate::model::problem::Problem;
use crate::output::report::Report;
use crate::report::data_loss::deletion_rank;
use crate::report::note::Note;
use crate::run::context::ObjectContext;
use crate::run::manifests::{ManifestAndLive, Manifests};
use crate::run::{ObjectResults, Run};
use crate::store::cache::lock;
use crate::store::pipeline::{self, Concurrency};
use crate::store::{ReadError, ReadResult};

/// Turns a plan into its report, and counts it.
type ReportPlan<'a> = &'a (dyn Fn(&ObjectContext, Plan) -> Option<Report<PlanReport>> + Sync);

/// Collects the releases of the planned objects, and compares each with the input once.
pub struct Pruner<'a> {
    manifests: &'a Manifests<'a>,
    pairs_by_name: HashMap<GroupKindName, Vec<&'a ManifestAndLive>>,
    /// The input is the whole of each release.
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
        let mut pairs_by_name = HashMap::<_, Vec<_>>::new();
        for pair in manifests.pairs() {
            pairs_by_name.entry(pair.manifest.id.group_kind_name()).or_default().push(pair);
        }
        Self { manifests, pairs_by_name, prunes, releases: Mutex::default() }
    }

    /// Compares a release with the input, unless that has been done.
    pub fn add_release(&self, release: &dyn Release) -> ReadResult<Arc<MissingObjects>> {
        let compare = || {
            let keeps = |id: &Identity| self.keeps(id, release);
            Ok(Arc::new(MissingObjects::new(release.inventory()?, keeps, |id| self.manifests.planned.has(id))))
        };
        lock(&self.releases).entry(release.id().clone()).or_insert_with(compare).clone()
    }

    /// Whether the input still has an object of the release. Only a manifest that was paired has its real namespace.
    fn keeps(&self, id: &Identity, release: &dyn Release) -> bool {
        let is_declared = self.manifests.declared.has(id);
        let Some(pairs) = self.pairs_by_name.get(&id.group_kind_name()) else { return is_declared };

        // Helm deletes an object that becomes a hook, or that moves to `crds/`.
        let is_in_release =
            |pair: &ManifestAndLive| release.helm_name().is_none() || is_in_release_manifest(&pair.as_input());
        let is_unselected = is_declared && !self.manifests.planned.has(id);
        is_unselected || pairs.iter().any(|pair| pair.manifest.id.declares(id) && is_in_release(pair))
    }

    /// Remembers the release of a planned object. One object of each release gets a note on what the input lacks.
    pub fn record_release(&self, id: &Identity, deployer: &dyn Deployer) -> Option<Note> {
        let release = deployer.release_id()?;
        let missing = self.add_release(&**deployer.release()?).ok()?;

        let is_noted_object = missing.noted_object.as_ref().is_some_and(|noted_object| noted_object.declares(id));
        let needs_note = is_noted_object && !self.prunes && !missing.ids.is_empty();
        needs_note.then(|| Note::InputLacks { release: release.clone(), ids: missing.ids.clone() })
    }

    /// Whether the plan deletes this object from the deployer's release.
    pub fn deletes(&self, live: &Object, deployer: &dyn Deployer) -> bool {
        let Some(release) = deployer.release().filter(|_| self.prunes) else { return false };
        self.add_release(&**release).is_ok_and(|missing| {
            missing.ids.iter().any(|id| id.declares(&live.id)) && missing.keep_reason(live).is_none()
        })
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
            return Err(Problem::new(
                "deletions cannot be planned: that needs the whole input, and part of it could not be read",
            ));
        }

        if lock(&self.releases).is_empty() && run.selection.release.is_none() && !run.reporter.has_problems() {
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
        let release = run.release(&ReleaseId::of_helm(name));
        match release.inventory() {
            Ok(_) => self.add_release(&*release).map(drop).map_err(|error| cannot_tell(what, &error)),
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
                    id: id.clone(),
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
            let keep_reason = self.missing.keep_reason(&context.object);
            Ok(report(context, Plan::of_pruned(&context.object, &self.release, keep_reason)))
        };
        let live = match run.store.get_batched(&self.id) {
            // The server may have its kind in another API version, or not at all.
            Err(ReadError::Unavailable) => run.store.get_listed(&mut self.id.clone()),
            live => live,
        };
        match live {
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
        ReadError::Unavailable => Problem::new("the server or the saved objects lack its kind"),
    };
    cause.about(format!("cannot tell {what}"))
}

/// The objects that one release has and the input lacks.
pub struct MissingObjects {
    /// Those that hold data come first.
    ids: Vec<Identity>,
    /// The one planned object whose report has the note about them.
    noted_object: Option<Identity>,
    inventory: Inventory,
}

impl MissingObjects {
    fn new(
        mut inventory: Inventory,
        is_kept: impl Fn(&Identity) -> bool,
        is_planned: impl Fn(&Identity) -> bool,
    ) -> Self {
        // A manifest that names no namespace is in the release's.
        let placed = |id: Identity| Identity { namespace: id.namespace.or(inventory.namespace.clone()), ..id };
        let mut ids: Vec<_> = std::mem::take(&mut inventory.ids).into_iter().map(placed).collect();
        let noted_object = ids.iter().find(|id| is_planned(id)).cloned();

        ids.retain(|id| !is_kept(id));
        ids.sort_by_cached_key(|id| (deletion_rank(id), id.clone()));
        ids.dedup();

        Self { ids, noted_object, inventory }
    }

    fn keep_reason(&self, live: &Object) -> Option<KeepReason> {
        (self.inventory.keep_reason)(live)
    }
}
