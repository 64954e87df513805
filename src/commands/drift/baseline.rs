//! Chooses the baseline of an object: what it is compared with, and whose writes count as applying that.
//!
//! A file that the user gave comes first, then the manifest that the deployer keeps (last-applied or a Helm release).
//! With neither, the baseline is only the set of fields that the object's applier owns.

use std::cell::OnceCell;
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use strum::IntoStaticStr;

use crate::config::RequiredData;
use crate::deployers::kubectl::applies_client_side;
use crate::deployers::kubectl::last_applied::LastAppliedStatus;
use crate::deployers::release::ReleaseId;
use crate::deployers::{AnyDeployer, Caveat, Detection, KnownManager, NoStoredManifest, StoredIn, StoredManifest};
use crate::model::entry::{Class, Entry, Operation, Owner, Owners, owners_of};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::report::note::Note;

/// What an object is compared with.
pub struct Baseline {
    pub source: BaselineSource,
    /// The manifest, as its deployer sends it. `None` for [`BaselineSource::Appliers`].
    pub declared: Option<Rc<Value>>,
    /// Who will apply it next. A file may have nobody.
    pub deployer: Option<AnyDeployer>,
    /// How its deployer changes a file before it sends it, in ways that we cannot follow.
    pub file_caveats: Vec<Caveat>,
    /// The owners whose writes were applies of this baseline, and so are no drift.
    appliers: Owners,
    /// The labels and annotations that earlier deployers left, in the shape of a manifest.
    former_deployer_metadata: Value,
    unfinished_request: OnceCell<Option<Value>>,
}

/// Where a baseline comes from.
#[derive(Clone)]
pub enum BaselineSource {
    File(String),
    /// The manifest that the deployer stored in the cluster.
    Stored(StoredIn),
    /// Only the entries of those who apply the object. We cannot see their manifest.
    Appliers(Owners),
    /// Only a release's list of its objects, which shows that one is missing.
    Inventory(ReleaseId),
}

/// The value of the JSON key `baseline`.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum BaselineKind {
    File,
    LastApplied,
    Helm,
    Applier,
    Inventory,
}

impl BaselineKind {
    /// The values of `--baseline`.
    pub const OF_LIVE_OBJECTS: &[Self] = &[Self::File, Self::LastApplied, Self::Helm, Self::Applier];
}

impl Baseline {
    /// The best baseline, or only the `wanted` one. The notes say why a better one could not be used.
    pub fn choose(
        object: &Object,
        file: Option<&Object>,
        wanted: Option<BaselineKind>,
        detection: &Detection,
    ) -> (Option<Self>, Vec<Note>) {
        let mut baseline = match (wanted, file) {
            (None | Some(BaselineKind::File), Some(file)) => Some(Self::of_file(object, file, detection)),
            (None, None) => Self::of_deployer(object, detection).or_else(|| Self::of_appliers(object, detection)),
            (Some(BaselineKind::File), None) | (Some(BaselineKind::Inventory), _) => None,
            (Some(BaselineKind::LastApplied), _) => Self::of_last_applied(object, detection),
            (Some(BaselineKind::Helm), _) => Self::of_helm_release(object, detection),
            (Some(BaselineKind::Applier), _) => Self::of_appliers(object, detection),
        };
        if let Some(baseline) = &mut baseline {
            baseline.former_deployer_metadata = detection.leftover_metadata();
        }

        let notes = notes_on_choice(baseline.as_ref().map(Self::kind), wanted, detection);
        (baseline, notes)
    }

    /// With no deployer, whoever created the object is taken to have used the file.
    fn of_file(object: &Object, file: &Object, detection: &Detection) -> Self {
        let deployer = detection.deployer.clone();
        let (declared, appliers) = match &deployer {
            Some(deployer) => {
                (deployer.request(file.body.clone()), object.entries_where(|owner| deployer.wrote(owner)))
            }
            None => (file.body.clone(), object.entries_where(Owner::creates)),
        };
        let caveats = deployer.iter().flat_map(|deployer| deployer.caveats(&file.body, Some(object)));
        Self {
            file_caveats: caveats.filter(Caveat::is_about_files).collect(),
            source: BaselineSource::of_file(file),
            declared: Some(declared.into()),
            deployer,
            appliers: owners_of(appliers),
            former_deployer_metadata: Value::Null,
            unfinished_request: OnceCell::new(),
        }
    }

    fn of_deployer(object: &Object, detection: &Detection) -> Option<Self> {
        let deployer = detection.deployer.as_ref()?;
        Some(Self::of_stored_manifest(object, deployer.stored_manifest()?.ok()?, deployer))
    }

    fn of_last_applied(object: &Object, detection: &Detection) -> Option<Self> {
        let last_applied = detection.last_applied.as_ref().filter(|last_applied| last_applied.describes_object())?;
        let stored = StoredManifest::of_last_applied(&last_applied.manifest);
        Some(Self::of_stored_manifest(object, &stored, &detection.applier_of(last_applied, object)))
    }

    fn of_helm_release(object: &Object, detection: &Detection) -> Option<Self> {
        detection.claimants.iter().find_map(|claimant| {
            let stored =
                claimant.stored_manifest()?.ok().filter(|stored| matches!(stored.stored_in, StoredIn::Helm { .. }))?;
            Some(Self::of_stored_manifest(object, stored, claimant))
        })
    }

    fn of_stored_manifest(object: &Object, stored: &StoredManifest, deployer: &AnyDeployer) -> Self {
        Self {
            source: BaselineSource::Stored(stored.stored_in.clone()),
            declared: Some(deployer.shared_request(&stored.manifest)),
            deployer: Some(deployer.clone()),
            file_caveats: Vec::new(),
            appliers: owners_of(object.entries_where(|owner| deployer.wrote(owner))),
            former_deployer_metadata: Value::Null,
            unfinished_request: OnceCell::new(),
        }
    }

    fn of_appliers(object: &Object, detection: &Detection) -> Option<Self> {
        let mut deploying = owners_of(deploying_entries(object, detection));
        if deploying.is_empty() {
            // An apply by hand can take every field, which removes the deployer's own entry.
            let deployer = detection.deployer.as_ref().filter(|_| !object.entries_where(Owner::deploys).is_empty())?;
            deploying.push(Owner::new(deployer.manager(), Operation::Update, &object.id.api_version).into());
        }
        let is_applier =
            |owner: &Owner| owner.subresource.is_none() && deploying.iter().any(|applier| applier.is_same_tool(owner));

        Some(Self {
            appliers: owners_of(object.entries_where(is_applier)),
            source: BaselineSource::Appliers(deploying),
            declared: None,
            deployer: detection.deployer.clone(),
            file_caveats: Vec::new(),
            former_deployer_metadata: Value::Null,
            unfinished_request: OnceCell::new(),
        })
    }

    pub fn kind(&self) -> BaselineKind {
        self.source.kind()
    }

    pub(super) fn api_version(&self) -> Option<&str> {
        self.declared.as_ref()?["apiVersion"].as_str()
    }

    pub(super) fn is_applier(&self, owner: &Owner) -> bool {
        self.appliers.iter().any(|applier| applier.is_same_entry(owner))
    }

    /// Whether the next deploy may declare the live values in place of these.
    pub(super) fn may_take_live_values(&self) -> bool {
        let stored = self.deployer.as_ref().and_then(|deployer| deployer.stored_manifest()?.ok());
        self.kind() == BaselineKind::Helm && stored.is_some_and(|stored| stored.may_take_live_values)
    }

    /// Whether an earlier deployer put this label or annotation on the object.
    pub(super) fn is_from_former_deployer(&self, path: &Path) -> bool {
        path.find(&self.former_deployer_metadata).is_some_and(Value::is_string)
    }

    /// The manifest of a later deploy that did not finish.
    pub(super) fn unfinished_manifest(&self) -> Option<&Value> {
        self.deployer.as_ref()?.attempt()
    }

    /// That manifest as its deployer sent it. Every difference asks for it, so it is built once.
    pub(super) fn unfinished_request(&self) -> Option<&Value> {
        let build = || Some(self.deployer.as_ref()?.request(self.unfinished_manifest()?.clone()));
        self.unfinished_request.get_or_init(build).as_ref()
    }

    /// What is missing, if only entries are compared although the deployer should have stored a manifest.
    pub(super) fn unavailable_manifest(&self) -> Option<RequiredData> {
        let BaselineSource::Appliers(appliers) = &self.source else { return None };
        match self.deployer.as_ref().and_then(|deployer| deployer.stored_manifest()) {
            // The release was read, and declares nothing for this object.
            Some(Err(NoStoredManifest::NotInRelease { .. })) => None,
            Some(Err(_)) => Some(RequiredData::HelmRelease),
            _ => appliers.iter().all(|applier| applies_client_side(applier)).then_some(RequiredData::Baseline),
        }
    }
}

impl BaselineSource {
    pub(super) fn of_file(manifest: &Object) -> Self {
        Self::File(manifest.origin.clone().unwrap_or_default())
    }

    pub fn kind(&self) -> BaselineKind {
        match self {
            Self::File(_) => BaselineKind::File,
            Self::Stored(StoredIn::LastApplied) => BaselineKind::LastApplied,
            Self::Stored(StoredIn::Helm { .. }) => BaselineKind::Helm,
            Self::Appliers(_) => BaselineKind::Applier,
            Self::Inventory(_) => BaselineKind::Inventory,
        }
    }
}

/// What is wrong with the last-applied annotation and the Helm release, where those were considered.
fn notes_on_choice(chosen: Option<BaselineKind>, wanted: Option<BaselineKind>, detection: &Detection) -> Vec<Note> {
    let was_considered = |kind| chosen != Some(BaselineKind::File) && wanted.is_none_or(|wanted| wanted == kind);

    let mut notes = Vec::new();
    if was_considered(BaselineKind::LastApplied) {
        notes.extend(note_on_last_applied(detection));
    }
    if was_considered(BaselineKind::Helm) && chosen != Some(BaselineKind::LastApplied) {
        let missing = detection.claimants.iter().filter_map(|claimant| claimant.stored_manifest()?.err());
        notes.extend(missing.filter(|missing| !missing.is_failed_read()).cloned().map(Note::NoStoredManifest));
    }
    notes
}

fn note_on_last_applied(detection: &Detection) -> Option<Note> {
    match &detection.last_applied.as_ref()?.trust {
        LastAppliedStatus::Current(later_appliers) if later_appliers.is_empty() => None,
        trust => Some(Note::LastApplied(trust.clone())),
    }
}

/// The entries of the object's main applier and of those that deployed it before. Any other applier made edits.
fn deploying_entries<'o>(object: &'o Object, detection: &Detection) -> Vec<&'o Entry> {
    let mut entries = object.entries_where(|owner| owner.deploys() && !detection.is_hand_apply(owner, object));
    let Some(main) = main_applier(&entries, detection) else { return entries };

    let is_main = |owner: &Owner| {
        let is_same_deployer = detection.deployer.iter().any(|one| one.wrote(owner) && one.wrote(&main.owner));
        owner.is_same_tool(&main.owner) || is_same_deployer
    };
    entries.retain(|entry| {
        is_main(&entry.owner) || is_former_deployer(&entry.owner, detection) || deployed_before(entry, main)
    });
    entries
}

/// An apply of a whole manifest under another name looks the same whether it is a hotfix or a new pipeline. So unless a
/// deployment tool claims the object, the first applier stays the main one until its fields are handed over.
fn main_applier<'o>(entries: &[&'o Entry], detection: &Detection) -> Option<&'o Entry> {
    let deployer = detection.deployer.as_ref()?;
    let deployers_entries = entries.iter().copied().filter(|entry| deployer.wrote(&entry.owner));
    let latest = deployers_entries.max_by_key(|entry| write_time(entry))?;
    if deployer.tool().has_releases || !latest.owner.applies() {
        return Some(latest);
    }

    let candidates = entries.iter().copied().filter(|entry| {
        entry.owner.applies() && !is_former_deployer(&entry.owner, detection) && has_half_as_many_fields(entry, latest)
    });
    // Of two that wrote in the same second, the one that has lost a field came first.
    candidates.min_by_key(|entry| (write_time(entry), entry.fields.leaf_count())).or(Some(latest))
}

fn is_former_deployer(owner: &Owner, detection: &Detection) -> bool {
    detection.claimants.iter().any(|claimant| claimant.no_longer_deploys() && claimant.wrote(owner))
}

/// Whether `entry` deployed the object before `main` did. An applier that holds only a field or two made a fix.
fn deployed_before(entry: &Entry, main: &Entry) -> bool {
    let is_whole_manifest = has_half_as_many_fields(entry, main);
    if write_time(entry) == write_time(main) {
        let has_all_fields_of_main = !main.fields.is_empty() && main.fields.difference(&entry.fields).is_empty();
        let has_overwritten_main = entry.owner.applies() && has_all_fields_of_main;
        return is_whole_manifest && !has_overwritten_main;
    }
    write_time(entry) < write_time(main) && (is_whole_manifest || entry.owner.class() == Class::Deployer)
}

/// At least half as many, which is taken as the sign of a whole manifest.
fn has_half_as_many_fields(entry: &Entry, other: &Entry) -> bool {
    entry.fields.leaf_count() * 2 >= other.fields.leaf_count()
}

/// An apply that changed no value has no time. It can only have come after whoever set those values.
fn write_time(entry: &Entry) -> Timestamp {
    entry.owner.time.unwrap_or(Timestamp::MAX)
}
