//! The checks that hold an object against the releases of the cluster: `hand-made`, `orphan` and `claimed-twice`.
//!
//! The releases of every namespace are read once, when the first object needs them, since a release can list an object
//! anywhere. What could not be read goes into the summary.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use super::analysis::{Finding, FindingCode, FindingFilter, FindingKind, Orphaned};
use crate::config::RequiredData;
use crate::deployers::release::{Absence, Dropped, Inventory, KeepRule, Release, ReleaseId};
use crate::deployers::release_kind::AnyRelease;
use crate::deployers::undeployed::{hand_made_by, has_lost_creator, last_release_tool, may_be_orphan, sole_editors};
use crate::deployers::{AnyDeployer, KnownManager, Tool};
use crate::model::entry::{Entry, Operation, Owner, fields_of, owners_of};
use crate::model::object::{Identity, Object, is_declarable};
use crate::model::problem::{Problem, abridged};
use crate::output::notice::Notice;
use crate::report::next_step::NextStep;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::listings::{ObjectKey, key_of, possible_keys};
use crate::run::related_objects::RelatedObjects;
use crate::run::releases::UnlistedKind;
use crate::store::cache::lock;
use crate::store::{ReadError, ReadResult};

/// How many releases a line of the summary names.
const MAX_NAMED: usize = 5;

/// The checks of one run. Its threads share them.
pub(super) struct ReleaseChecks<'r> {
    run: &'r Run,
    index: OnceLock<ReleaseIndex>,
    /// The releases that objects name, and of which the cluster or the input has no record.
    not_found: Mutex<BTreeSet<ReleaseId>>,
}

/// What the checks found in one object, and what its verdict depends on.
#[derive(Default)]
pub(super) struct ReleaseFindings {
    pub findings: Vec<Finding>,
    pub needs: Vec<RequiredData>,
    /// What saved objects should have had.
    pub lacking: Vec<RequiredData>,
}

impl<'r> ReleaseChecks<'r> {
    pub fn new(run: &'r Run) -> Self {
        Self { run, index: OnceLock::new(), not_found: Mutex::default() }
    }

    fn index(&self) -> &ReleaseIndex {
        self.index.get_or_init(|| ReleaseIndex::read(self.run))
    }

    pub fn check(&self, context: &ObjectContext, filter: &FindingFilter) -> ReleaseFindings {
        let object = &*context.object;
        let mut found = ReleaseFindings::default();

        if filter.wants(FindingCode::HandMade) || filter.wants(FindingCode::HandEdit) {
            let finding = self.hand_made(context).or_else(|| self.taken_over_by_hand(context));
            found.findings.extend(finding.filter(|finding| filter.wants(finding.kind.code())));
        }
        if filter.wants(FindingCode::ClaimedTwice) {
            found.findings.extend(self.claimed_twice(object));
        }

        // An object whose own release is not in the index may be an orphan, and may be claimed by it and by another.
        let wants_own_release = filter.wants(FindingCode::Orphan) || filter.wants(FindingCode::ClaimedTwice);
        if wants_own_release && may_be_orphan(object) && !self.index().lists(&object.id) {
            let tool = last_release_tool(object, context.detection());
            let orphan = tool.and_then(|tool| self.orphan(object, tool, &mut found));
            found.findings.extend(orphan.filter(|_| filter.wants(FindingCode::Orphan)));
        }

        found.findings.retain(|finding| filter.matches_finding(finding));
        found
    }

    fn hand_made(&self, context: &ObjectContext) -> Option<Finding> {
        let object = &*context.object;
        let creator = hand_made_by(object, || context.initial_detection())?;
        if let Some(releases) = self.index().claims.get(&key_of(&object.id)) {
            // Tools other than Helm also list what they skip, or have yet to create.
            let has_created = |release: &AnyRelease| {
                !release.id().has_resource() || release.absence_of(&object.id) == Absence::Deleted
            };
            let release = releases.iter().map(|id| self.run.release(id)).find(has_created)?;
            let entries = object.entries_where(|owner| owner.is_same_entry(creator));
            return Some(edit_of_whole_object(object, &entries, Some(release.tool())));
        }
        hand_made_by(object, || context.detection())?;

        let kind = FindingKind::HandMade { saw_all_releases: self.index().is_whole() };
        Some(Finding::new(kind, vec![creator.clone()], Vec::new(), NextStep::ShowManifest))
    }

    /// Replacing an object, or editing all its fields, leaves no deployer's entry beside which an edit would stand out.
    fn taken_over_by_hand(&self, context: &ObjectContext) -> Option<Finding> {
        let object = &*context.object;
        let editors = Some(sole_editors(object)).filter(|editors| !editors.is_empty())?;

        let deployer = context.initial_detection().deployer.as_ref();
        let tool = deployer.filter(|deployer| deployer.release().is_some()).map(|deployer| deployer.tool());
        let is_edited = has_lost_creator(object) || (tool.is_some() && self.index().lists(&object.id));
        is_edited.then(|| edit_of_whole_object(object, &editors, tool))
    }

    fn claimed_twice(&self, object: &Object) -> Option<Finding> {
        let deployers = owners_of(object.entries_where(Owner::deploys));
        // Any deploy leaves an entry, and most objects of a cluster are made by controllers.
        if deployers.is_empty() {
            return None;
        }
        let releases = self.index().claims.get(&key_of(&object.id)).filter(|releases| releases.len() > 1)?;
        Some(Finding::new(FindingKind::ClaimedTwice(releases.clone()), deployers, Vec::new(), NextStep::Drift))
    }

    fn orphan(&self, object: &Object, tool: &AnyDeployer, found: &mut ReleaseFindings) -> Option<Finding> {
        let release = &**tool.release()?;
        found.needs.extend([RequiredData::HelmRelease, RequiredData::DeployerSettings]);

        let why = match self.contents_of(release) {
            Ok(contents) if contents.has_dropped(&object.id) => {
                Orphaned::NoLongerListed((contents.keep_reason)(object))
            }
            Ok(_) => return None,
            // Only a HelmRelease knows where its records are, so their absence proves nothing without it.
            Err(ReadError::Absent) if !matches!(release.state(), Err(ReadError::Unavailable)) => {
                Orphaned::ReleaseIsGone
            }
            Err(ReadError::Absent | ReadError::Unavailable) => {
                lock(&self.not_found).insert(release.id().clone());
                found.lacking.extend(self.run.is_offline().then(|| records_of(release)));
                return None;
            }
            // The context has recorded a failed read, and the index a record that cannot be decoded.
            Err(ReadError::Forbidden(_) | ReadError::Failed(_)) => return None,
        };

        let kind = FindingKind::Orphan { release: release.id().clone(), why };
        let managers = owners_of(object.entries_where(|owner| tool.wrote(owner)));
        Some(Finding::new(kind, managers, Vec::new(), NextStep::Show))
    }

    fn contents_of(&self, release: &dyn Release) -> ReadResult<Arc<ReleaseContents>> {
        let key = (release.id().clone(), release.helm_name().cloned());
        self.run.store.cache().get(key, || release.inventory().map(|inventory| Arc::new(inventory.into())))
    }

    /// The errors for the releases that could not be read, and that may list the run's objects.
    pub fn problems(&self) -> Vec<Problem> {
        self.index.get().map(|index| index.problems.clone()).unwrap_or_default()
    }

    /// One warning for all the releases that may not be read.
    pub fn warning(&self) -> Option<Notice> {
        let text = "you may not read every release, so an object that two of them list can be missed.";
        self.index.get().filter(|index| index.has_forbidden).map(|_| Notice::Warning(text.into()))
    }

    /// Lines for the summary's list of what was not seen.
    pub fn unseen(&self) -> Vec<String> {
        let mut lines = self.index.get().map(|index| index.unseen.clone()).unwrap_or_default();

        let not_found: Vec<_> = lock(&self.not_found).iter().map(ReleaseId::title).collect();
        if !not_found.is_empty() {
            let place = if self.run.is_offline() { "the input" } else { "this cluster" };
            lines.push(format!("orphans of releases that are not in {place}: {}", abridged(&not_found, MAX_NAMED)));
        }
        lines
    }
}

/// People have replaced what was deployed, so all that they hold is a hand edit.
fn edit_of_whole_object(object: &Object, editors: &[&Entry], tool: Option<&Tool>) -> Finding {
    let mut paths = fields_of(editors.iter().copied()).leaves();
    paths.retain(is_declarable);

    let deployer = tool.map(|tool| Owner::new(tool.default_manager, Operation::Update, &object.id.api_version));
    let kind = FindingKind::HandEdit { deployers: deployer.into_iter().map(Arc::new).collect() };
    Finding::new(kind, owners_of(editors.iter().copied()), paths, NextStep::Drift)
}

fn records_of(release: &dyn Release) -> RequiredData {
    let lacks_resource = release.id().has_resource() && release.resource().is_none();
    if lacks_resource { RequiredData::DeployerSettings } else { RequiredData::HelmRelease }
}

/// An inventory, ready for looking objects up.
struct ReleaseContents {
    /// What it declares.
    declared: HashSet<ObjectKey>,
    /// What only a deploy that did not finish declares.
    attempted: HashSet<ObjectKey>,
    /// `None` if every object that it does not list has left it.
    dropped: Option<HashSet<ObjectKey>>,
    keep_reason: KeepRule,
}

impl From<Inventory> for ReleaseContents {
    fn from(inventory: Inventory) -> Self {
        let Inventory { ids, attempted, dropped, namespace, keep_reason } = inventory;
        let keys = |ids: Vec<Identity>| -> HashSet<_> {
            let placed = ids.into_iter().map(|id| Identity { namespace: id.namespace.or(namespace.clone()), ..id });
            placed.flat_map(|id| possible_keys(&id)).collect()
        };

        let dropped = match dropped {
            Dropped::AllUnlisted => None,
            Dropped::Only(ids) => Some(keys(ids)),
        };
        let mut declared = keys(ids);
        declared.retain(|key| dropped.as_ref().is_none_or(|dropped| !dropped.contains(key)));
        Self { declared, attempted: keys(attempted), dropped, keep_reason }
    }
}

impl ReleaseContents {
    fn has_dropped(&self, id: &Identity) -> bool {
        let key = key_of(id);
        match &self.dropped {
            Some(dropped) => dropped.contains(&key),
            None => !self.declared.contains(&key) && !self.attempted.contains(&key),
        }
    }
}

/// What all the releases that deploy to this cluster list.
#[derive(Default)]
struct ReleaseIndex {
    /// The releases that declare each object. An object of an unfinished deploy has a key, and may have no release.
    claims: HashMap<ObjectKey, Vec<ReleaseId>>,
    problems: Vec<Problem>,
    unseen: Vec<String>,
    has_forbidden: bool,
}

impl ReleaseIndex {
    fn read(run: &Run) -> Self {
        let releases = run.releases_deploying_to(None);
        let mut index = Self::default();
        releases.unlisted.iter().for_each(|unlisted| index.note_unlisted(unlisted, run));

        for id in &releases.ids {
            let release = run.release(id);
            match release.inventory() {
                Ok(inventory) => index.add(id, inventory.into()),
                // It has deployed nothing yet.
                Err(ReadError::Absent | ReadError::Unavailable) => {}
                Err(ReadError::Forbidden(cause)) => index.note_forbidden(unread(id, &cause)),
                Err(ReadError::Failed(cause)) => {
                    let destination = release.destination().namespace;
                    let is_in_scope = run.namespace_in_scope().is_none_or(|name| destination.as_deref() == Some(name));
                    index.note_failure(unread(id, &cause), is_in_scope);
                }
            }
        }
        index
    }

    fn add(&mut self, id: &ReleaseId, contents: ReleaseContents) {
        contents.declared.into_iter().for_each(|key| self.claims.entry(key).or_default().push(id.clone()));
        contents.attempted.into_iter().for_each(|key| _ = self.claims.entry(key).or_default());
    }

    /// A role for one namespace cannot list the others, so that is said and is no error. An object whose own release
    /// is forbidden gives one.
    fn note_unlisted(&mut self, UnlistedKind { kind, error, has_own_namespace }: &UnlistedKind, run: &Run) {
        let kinds = format!("{}s", kind.title());
        match (error, run.namespace_in_scope().filter(|_| *has_own_namespace)) {
            (ReadError::Failed(cause), _) => self.note_failure(format!("what {kinds} list: {}", cause.message), true),
            (_, Some(name)) => self.note_forbidden(format!("what {kinds} outside {name} list: that is forbidden")),
            (_, None) => self.note_forbidden(format!("what {kinds} list: that is forbidden")),
        }
    }

    fn note_forbidden(&mut self, description: String) {
        self.has_forbidden = true;
        self.unseen.push(description);
    }

    fn note_failure(&mut self, description: String, is_error: bool) {
        self.problems.extend(is_error.then(|| Problem::new(format!("could not see {description}"))));
        self.unseen.push(description);
    }

    fn lists(&self, id: &Identity) -> bool {
        self.claims.contains_key(&key_of(id))
    }

    fn is_whole(&self) -> bool {
        self.unseen.is_empty()
    }
}

fn unread(id: &ReleaseId, cause: &Problem) -> String {
    format!("what the {} lists: {}", id.title(), cause.message)
}
