//! The drift of an object that is declared, by a file or by a release, and does not exist.

use super::analysis::Drift;
use super::baseline::BaselineSource;
use super::changes::{Cause, DriftChange, NextApply};
use crate::config::RequiredData;
use crate::deployers::release::{Absence, Release, ReleaseRevision};
use crate::deployers::{IdleReason, StoredIn};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::report::note::Note;
use crate::store::ReadError;

impl Drift {
    /// The whole object is removed, and the next apply creates it.
    pub(super) fn of_missing_object(source: BaselineSource, cause: Cause) -> Self {
        let removal = DriftChange::new(Change::new(Path::default(), ChangeKind::Removed), Vec::new(), Some(cause));

        let changes = vec![DriftChange { next_apply: NextApply::Reverts, ..removal }];
        Self { baseline: Some(source), changes, notes: vec![Note::Missing], ..Self::default() }
    }

    /// The same for a file of a chart's `crds/`, which an upgrade does not send.
    pub(super) fn of_uncreated_crd(source: BaselineSource) -> Self {
        let mut drift = Self::of_missing_object(source, Cause::AuthorNotRecorded);
        drift.changes.iter_mut().for_each(|change| change.next_apply = NextApply::Leaves);
        drift.notes.push(Note::Idle { idle_reason: IdleReason::InCrdsFolder, release: None });
        drift
    }

    /// For an object that `release` lists, and that the store did not return. `None` if there is nothing to say of it.
    pub(super) fn of_listed_object(release: &dyn Release, id: &Identity, error: &ReadError) -> Option<Self> {
        let not_compared = |note, need: Option<RequiredData>| Self {
            notes: vec![note],
            unmet_needs: need.into_iter().collect(),
            ..Self::default()
        };

        Some(match release.absence_of(id) {
            Absence::Expected => return None,
            Absence::MayHaveFinished => not_compared(Note::JobMayHaveFinished, None),
            _ if *error == ReadError::Unavailable => not_compared(Note::NotSaved, Some(RequiredData::Objects)),
            Absence::Unknown => not_compared(Note::MayNeverHaveExisted, Some(RequiredData::Baseline)),
            Absence::Deleted => Self::of_missing_object(source_of(release), Cause::AuthorNotRecorded),
            Absence::DroppedByFailedDeploy => Self::of_missing_object(source_of(release), Cause::FailedRevision),
        })
    }
}

fn source_of(release: &dyn Release) -> BaselineSource {
    let revision = release.state().ok().and_then(|state| state.revision);
    match (release.helm_name(), revision) {
        (Some(name), Some(ReleaseRevision::Number(revision))) => {
            BaselineSource::Stored(StoredIn::Helm { release: name.name.clone(), revision })
        }
        _ => BaselineSource::Inventory(release.id().clone()),
    }
}

/// The object as the release last declared it, or only its name if the release keeps no manifests.
pub(super) fn last_declared(release: &dyn Release, id: &Identity) -> Object {
    let manifest = release.manifest_of(id).and_then(|manifest| Object::new(manifest, None).ok());
    let mut object = manifest.unwrap_or_else(|| Object::stand_in(id));
    object.set_namespace(id.namespace.as_deref());
    object
}
