//! Chooses what an object is compared with, and whose writes are applications of that.
//!
//! Objects that only seem to have a baseline, because another object's marks were copied to them.
//!
//! With no manifest, tells the applier whose fields are the baseline from a second one that has written over it.

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use crate::config::Need;
use crate::deployers::kubectl::last_applied::{LastApplied, Trust};
use crate::deployers::{AnyDeployer, Detection, Keeper, KnownManager, NoRecord, Record, applies_client_side};
use crate::model::entry::{Class, Entry, Operation, Owner, Owners, owners_of};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::report::note::Note;

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum BaselineKind {
    File,
    LastApplied,
    Helm,
    Applier,
}

/// Where a baseline comes from.
#[derive(Clone)]
pub enum BaselineSource {
    File(String),
    Record(Keeper),
    /// Only the entries of those who apply the object. We cannot see their manifest.
    Appliers(Owners),
}

impl BaselineSource {
    pub fn of_file(manifest: &Object) -> Self {
        Self::File(manifest.origin.clone().unwrap_or_default())
    }

    pub fn kind(&self) -> BaselineKind {
        match self {
            Self::File(_) => BaselineKind::File,
            Self::Record(Keeper::LastApplied) => BaselineKind::LastApplied,
            Self::Record(Keeper::Helm { .. }) => BaselineKind::Helm,
            Self::Appliers(_) => BaselineKind::Applier,
        }
    }
}

pub struct Baseline {
    pub source: BaselineSource,
    pub declared: Option<Rc<Value>>,
    /// Who will apply it next. A file may have nobody.
    pub deployer: Option<AnyDeployer>,
    appliers: Owners,
    former_marks: Value,
}

impl Baseline {
    /// The best baseline, or only the `wanted` one, with notes on those that were passed over.
    pub fn choose(
        object: &Object,
        file: Option<&Object>,
        wanted: Option<BaselineKind>,
        detection: &Detection,
    ) -> (Option<Self>, Vec<Note>) {
        let baseline = match (wanted, file) {
            (None | Some(BaselineKind::File), Some(file)) => Some(Self::of_file(object, file, detection)),
            (None, None) => Self::of_deployer(object, detection).or_else(|| Self::of_appliers(object, detection)),
            (Some(BaselineKind::File), None) => None,
            (Some(BaselineKind::LastApplied), _) => Self::of_annotation(object, detection),
            (Some(BaselineKind::Helm), _) => Self::of_release(object, detection),
            (Some(BaselineKind::Applier), _) => Self::of_appliers(object, detection),
        };

        let baseline = baseline.map(|baseline| Self { former_marks: detection.former_marks(), ..baseline });

        let chosen = baseline.as_ref().map(|baseline| baseline.source.kind());
        let was_tried = |kind| chosen != Some(BaselineKind::File) && wanted.is_none_or(|wanted| wanted == kind);
        let mut notes = Vec::new();
        if was_tried(BaselineKind::LastApplied) {
            notes.extend(on_annotation(detection));
        }
        if was_tried(BaselineKind::Helm) && chosen != Some(BaselineKind::LastApplied) {
            let missing = detection.claimants.iter().filter_map(|claimant| claimant.record()?.err());
            notes.extend(missing.filter(|missing| !missing.is_gap()).cloned().map(Note::NoRecord));
        }
        (baseline, notes)
    }

    /// With no deployer, whoever created the object is taken to have used the file.
    fn of_file(object: &Object, file: &Object, detection: &Detection) -> Self {
        let deployer = detection.deployer.clone();
        let is_applier = |owner: &Owner| deployer.as_ref().map_or(owner.creates(), |deployer| deployer.wrote(owner));
        let appliers = owners_of(object.entries_where(is_applier));

        let declared = deployer.iter().fold(file.body.clone(), |manifest, deployer| deployer.request(manifest));
        Self {
            source: BaselineSource::of_file(file),
            declared: Some(declared.into()),
            deployer,
            appliers,
            former_marks: Value::Null,
        }
    }

    fn of_record(object: &Object, record: &Record, deployer: &AnyDeployer) -> Self {
        Self {
            source: BaselineSource::Record(record.keeper.clone()),
            declared: Some(deployer.request(Value::clone(&record.manifest)).into()),
            deployer: Some(deployer.clone()),
            former_marks: Value::Null,
            appliers: owners_of(object.entries_where(|owner| deployer.wrote(owner))),
        }
    }

    fn of_deployer(object: &Object, detection: &Detection) -> Option<Self> {
        let deployer = detection.deployer.as_ref()?;
        Some(Self::of_record(object, deployer.record()?.ok()?, deployer))
    }

    fn of_annotation(object: &Object, detection: &Detection) -> Option<Self> {
        let last_applied = detection.last_applied.as_ref().filter(|last_applied| last_applied.describes_object())?;
        let record = Record { keeper: Keeper::LastApplied, manifest: last_applied.manifest.clone() };
        Some(Self::of_record(object, &record, &detection.applier_of(last_applied, object)))
    }

    fn of_release(object: &Object, detection: &Detection) -> Option<Self> {
        detection.claimants.iter().find_map(|claimant| {
            let record = claimant.record()?.ok().filter(|record| matches!(record.keeper, Keeper::Helm { .. }))?;
            Some(Self::of_record(object, record, claimant))
        })
    }

    fn of_appliers(object: &Object, detection: &Detection) -> Option<Self> {
        let mut deploying = owners_of(declaring(object, detection));
        if deploying.is_empty() {
            // A hand apply can take every field, and with them the deployer's entry.
            let deployer = detection.deployer.as_ref().filter(|_| !object.entries_where(Owner::deploys).is_empty())?;
            deploying.push(Owner::new(deployer.manager(), Operation::Update, &object.id.api_version).into());
        }
        let is_applier =
            |owner: &Owner| owner.subresource.is_none() && deploying.iter().any(|applier| applier.is_same_tool(owner));

        Some(Self {
            appliers: owners_of(object.entries_where(is_applier)),
            source: BaselineSource::Appliers(deploying),
            declared: None,
            former_marks: Value::Null,
            deployer: detection.deployer.clone(),
        })
    }

    pub fn kind(&self) -> BaselineKind {
        self.source.kind()
    }

    /// The manifest that the deployer keeps, where it could not be had and so only entries are compared.
    pub fn lost_manifest(&self) -> Option<Need> {
        let BaselineSource::Appliers(appliers) = &self.source else { return None };
        match self.deployer.as_ref().and_then(|deployer| deployer.record()) {
            // The release was read, and declares nothing for this object.
            Some(Err(NoRecord::NotInRelease { .. })) => None,
            Some(Err(_)) => Some(Need::HelmRelease),
            _ => appliers.iter().all(|applier| applies_client_side(applier)).then_some(Need::Baseline),
        }
    }

    pub fn is_applier(&self, owner: &Owner) -> bool {
        self.appliers.iter().any(|applier| applier.is_same_entry(owner))
    }

    /// Whether an earlier deployer put this label or annotation on the object.
    pub fn is_former_mark(&self, path: &Path) -> bool {
        path.find(&self.former_marks).is_some_and(Value::is_string)
    }

    /// The manifest of a later deploy that did not finish.
    pub fn attempt(&self) -> Option<&Value> {
        self.deployer.as_ref()?.attempt()
    }

    pub fn api_version(&self) -> Option<&str> {
        self.declared.as_ref()?["apiVersion"].as_str()
    }
}

fn on_annotation(detection: &Detection) -> Option<Note> {
    match &detection.last_applied.as_ref()?.trust {
        Trust::Sound(since) if since.is_empty() => None,
        trust => Some(Note::LastApplied(trust.clone())),
    }
}

/// Whether a controller made it from something else, as with a ReplicaSet or Endpoints, and nobody deploys it.
pub fn is_derived(object: &Object) -> bool {
    let entries = &object.entries;
    let has_only_controllers = !entries.is_empty() && entries.iter().all(|one| one.owner.class() == Class::Controller);
    (object.controller_id().is_some() || has_only_controllers) && object.entries_where(Owner::deploys).is_empty()
}

/// The same, or the ServiceAccount that every namespace is given, which has no entries to show it.
pub fn is_made_by_cluster(object: &Object) -> bool {
    let is_default_account = object.id.is_core("ServiceAccount") && object.id.name == "default";
    is_derived(object) || (is_default_account && object.entries.is_empty())
}

/// A copy in another namespace has the same kind and name as its original.
pub fn is_copied(last_applied: &LastApplied, object: &Object) -> bool {
    let declared = last_applied.manifest["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let is_from_elsewhere = declared.zip(object.id.namespace.as_deref()).is_some_and(|(declared, own)| declared != own);
    let is_applied_here = last_applied.writers.iter().any(|writer| writer.deploys());

    matches!(last_applied.trust, Trust::Foreign) || (is_from_elsewhere && !is_applied_here)
}

/// The entries of the object's applier and of those that deployed it before. Any other applier's fields are edits.
fn declaring<'o>(object: &'o Object, detection: &Detection) -> Vec<&'o Entry> {
    let mut entries = object.entries_where(|owner| owner.deploys() && !detection.is_hand_apply(owner, object));
    let Some(main) = main_applier(&entries, detection) else { return entries };

    let is_main = |owner: &Owner| {
        owner.is_same_tool(&main.owner)
            || detection.deployer.iter().any(|one| one.wrote(owner) && one.wrote(&main.owner))
    };
    entries.retain(|entry| is_main(&entry.owner) || has_left(&entry.owner, detection) || preceded(entry, main));
    entries
}

/// An apply of a whole manifest under another name looks the same whether it is a hotfix or a new pipeline. Unless a
/// deployment tool claims the object, the first applier counts until its fields are handed over.
fn main_applier<'o>(entries: &[&'o Entry], detection: &Detection) -> Option<&'o Entry> {
    let deployer = detection.deployer.as_ref()?;
    let own = entries.iter().copied().filter(|entry| deployer.wrote(&entry.owner));
    let latest = own.max_by_key(|entry| written(entry))?;
    if deployer.tool().has_units || !latest.owner.applies() {
        return Some(latest);
    }

    let is_candidate = |entry: &&Entry| entry.owner.applies() && !has_left(&entry.owner, detection);
    let candidates = entries.iter().copied().filter(is_candidate).filter(|entry| holds_much(entry, latest));

    // Within one second, the one that has lost a field came first.
    candidates.min_by_key(|entry| (written(entry), entry.fields.leaf_count())).or(Some(latest))
}

fn has_left(owner: &Owner, detection: &Detection) -> bool {
    detection.claimants.iter().any(|claimant| claimant.has_let_go() && claimant.wrote(owner))
}

/// Whether `entry` is what an earlier deployer left. One that holds only a field or two has made a fix.
fn preceded(entry: &Entry, main: &Entry) -> bool {
    let is_whole_manifest = holds_much(entry, main);
    if written(entry) == written(main) {
        let has_overwritten = entry.owner.applies() && !main.fields.is_empty() && covers(entry, main);
        return is_whole_manifest && !has_overwritten;
    }
    written(entry) < written(main) && (is_whole_manifest || entry.owner.class() == Class::Deployer)
}

fn covers(entry: &Entry, other: &Entry) -> bool {
    other.fields.difference(&entry.fields).is_empty()
}

fn holds_much(entry: &Entry, other: &Entry) -> bool {
    entry.fields.leaf_count() * 2 >= other.fields.leaf_count()
}

/// An apply that changed no value has no time. It can only have come after whoever set those values.
fn written(entry: &Entry) -> Timestamp {
    entry.owner.time.unwrap_or(Timestamp::MAX)
}
