//! Chooses what an object is compared with, and whose writes are applications of that.

use std::rc::Rc;

use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use super::appliers;
use crate::analysis::note::Note;
use crate::model::config::Need;
use crate::model::entry::{Operation, Owner, Owners, owners_of};
use crate::model::object::Object;
use crate::model::path::Path;
use crate::tools::deployer::{AnyDeployer, Keeper, Record};
use crate::tools::last_applied::Trust;
use crate::tools::remarks::NoRecord;
use crate::tools::{Catalogued, Resolution, applies_client_side};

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
pub enum Provenance {
    File(String),
    Record(Keeper),
    /// Only the entries of those who apply the object. We cannot see their manifest.
    Appliers(Owners),
}

impl Provenance {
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
    pub provenance: Provenance,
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
        resolution: &Resolution,
    ) -> (Option<Self>, Vec<Note>) {
        let baseline = match (wanted, file) {
            (None | Some(BaselineKind::File), Some(file)) => Some(Self::of_file(object, file, resolution)),
            (None, None) => Self::of_deployer(object, resolution).or_else(|| Self::of_appliers(object, resolution)),
            (Some(BaselineKind::File), None) => None,
            (Some(BaselineKind::LastApplied), _) => Self::of_annotation(object, resolution),
            (Some(BaselineKind::Helm), _) => Self::of_release(object, resolution),
            (Some(BaselineKind::Applier), _) => Self::of_appliers(object, resolution),
        };

        let baseline = baseline.map(|baseline| Self { former_marks: resolution.former_marks(), ..baseline });

        let chosen = baseline.as_ref().map(|baseline| baseline.provenance.kind());
        let was_tried = |kind| chosen != Some(BaselineKind::File) && wanted.is_none_or(|wanted| wanted == kind);
        let mut notes = Vec::new();
        if was_tried(BaselineKind::LastApplied) {
            notes.extend(on_annotation(resolution));
        }
        if was_tried(BaselineKind::Helm) && chosen != Some(BaselineKind::LastApplied) {
            let missing = resolution.claimants.iter().filter_map(|claimant| claimant.record()?.err());
            notes.extend(missing.filter(|missing| !missing.is_gap()).cloned().map(Note::NoRecord));
        }
        (baseline, notes)
    }

    /// With no deployer, whoever created the object is taken to have used the file.
    fn of_file(object: &Object, file: &Object, resolution: &Resolution) -> Self {
        let deployer = resolution.deployer.clone();
        let is_applier = |owner: &Owner| deployer.as_ref().map_or(owner.creates(), |deployer| deployer.wrote(owner));
        let appliers = owners_of(object.entries_where(is_applier));

        let declared = deployer.iter().fold(file.body.clone(), |manifest, deployer| deployer.request(manifest));
        Self {
            provenance: Provenance::of_file(file),
            declared: Some(declared.into()),
            deployer,
            appliers,
            former_marks: Value::Null,
        }
    }

    fn of_record(object: &Object, record: &Record, deployer: &AnyDeployer) -> Self {
        Self {
            provenance: Provenance::Record(record.keeper.clone()),
            declared: Some(deployer.request(Value::clone(&record.manifest)).into()),
            deployer: Some(deployer.clone()),
            former_marks: Value::Null,
            appliers: owners_of(object.entries_where(|owner| deployer.wrote(owner))),
        }
    }

    fn of_deployer(object: &Object, resolution: &Resolution) -> Option<Self> {
        let deployer = resolution.deployer.as_ref()?;
        Some(Self::of_record(object, deployer.record()?.ok()?, deployer))
    }

    fn of_annotation(object: &Object, resolution: &Resolution) -> Option<Self> {
        let last_applied = resolution.last_applied.as_ref().filter(|last_applied| last_applied.describes_object())?;
        let record = Record { keeper: Keeper::LastApplied, manifest: last_applied.manifest.clone() };
        Some(Self::of_record(object, &record, &resolution.applier_of(last_applied, object)))
    }

    fn of_release(object: &Object, resolution: &Resolution) -> Option<Self> {
        resolution.claimants.iter().find_map(|claimant| {
            let record = claimant.record()?.ok().filter(|record| matches!(record.keeper, Keeper::Helm { .. }))?;
            Some(Self::of_record(object, record, claimant))
        })
    }

    fn of_appliers(object: &Object, resolution: &Resolution) -> Option<Self> {
        let mut deploying = owners_of(appliers::declaring(object, resolution));
        if deploying.is_empty() {
            // A hand apply can take every field, and with them the deployer's entry.
            let deployer = resolution.deployer.as_ref().filter(|_| !object.entries_where(Owner::deploys).is_empty())?;
            deploying.push(Owner::new(deployer.manager(), Operation::Update, &object.id.api_version).into());
        }
        let is_applier =
            |owner: &Owner| owner.subresource.is_none() && deploying.iter().any(|applier| applier.is_same_tool(owner));

        Some(Self {
            appliers: owners_of(object.entries_where(is_applier)),
            provenance: Provenance::Appliers(deploying),
            declared: None,
            former_marks: Value::Null,
            deployer: resolution.deployer.clone(),
        })
    }

    pub fn kind(&self) -> BaselineKind {
        self.provenance.kind()
    }

    /// The manifest that the deployer keeps, where it could not be had and so only entries are compared.
    pub fn lost_manifest(&self) -> Option<Need> {
        let Provenance::Appliers(appliers) = &self.provenance else { return None };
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

fn on_annotation(resolution: &Resolution) -> Option<Note> {
    match &resolution.last_applied.as_ref()?.trust {
        Trust::Sound(since) if since.is_empty() => None,
        trust => Some(Note::LastApplied(trust.clone())),
    }
}
