//! Compares a field with what its object's deployer declares.

use serde_json::Value;

use super::facts::{Declaration, Link, StrayValue, TrailEnd, Unwritten};
use super::lineage::Lineage;
use super::visit::{Clue, Visit, unwritten_end};
use crate::analysis::autoscaler::is_scale_field;
use crate::analysis::drift::{Cause, Deviation};
use crate::apply::stored::means_unset_at;
use crate::model::entry::Class;
use crate::model::object::LAST_APPLIED_PATH;
use crate::model::path::Path;
use crate::tools::Catalogued;
use crate::tools::sources::is_origin_annotation;

impl<'a> Visit<'a> {
    pub(super) fn by_deployer(&self, clue: &mut Clue) -> TrailEnd {
        let deployer = self.deployer_among(&clue.owners).cloned();
        if deployer.is_some() && self.is_stamp(clue.path) {
            return TrailEnd::Stamp;
        }

        let declared = self.declared(clue.path);
        if declared.is_some_and(|declared| self.is_made_from(declared, clue)) {
            return TrailEnd::Declared;
        }
        if clue.value.is_none() {
            return if deployer.is_some() { TrailEnd::Declared } else { TrailEnd::Unexplained(self.stray_value(clue)) };
        }

        // An Update entry also owns the defaults that its write brought about, and an Apply entry only what was sent.
        let is_stated = declared.is_some_and(|declared| !means_unset_at(self.station.tree.ty, clue.path, declared));
        let may_be_unwritten = !is_stated && !clue.owners.iter().any(|owner| owner.applies());
        if let Some(cause) = may_be_unwritten.then(|| self.cause(clue)).flatten()
            && (clue.owners.is_empty() || matches!(cause, Unwritten::Default))
        {
            let is_certain = clue.is_unowned || (deployer.is_some() && self.manifest.is_some());
            // Scaling from 0 leaves no owner either.
            return unwritten_end(clue, cause, !is_certain || is_scale_field(clue.path, &clue.owners));
        }

        match deployer {
            Some(_) if self.manifest.is_none() || clue.is_container => TrailEnd::Declared,
            Some(_) if self.was_changed_on_its_way(clue.path) => self.by_admission(clue),
            Some(_) => TrailEnd::Unexplained(self.stray_value(clue)),
            None => self.by_others(clue),
        }
    }

    fn is_stamp(&self, path: &Path) -> bool {
        let is_stamped = path.len() > 2 && path.find(&self.stamps).is_some();
        is_stamped || path.is(&LAST_APPLIED_PATH) || is_origin_annotation(path)
    }

    fn was_changed_on_its_way(&self, path: &Path) -> bool {
        self.station.drift.change_around(path).is_some_and(|change| change.cause == Some(Cause::ProbablyAdmission))
    }

    fn by_others(&self, clue: &mut Clue) -> TrailEnd {
        // No apply can have released a field of a Pod that a controller made.
        let is_made_pod = self.object.id.is_core("Pod") && self.object.controller_id().is_some();

        if clue.is_unowned && (is_made_pod || !self.station.webhooks.is_empty()) {
            self.by_admission(clue)
        } else if clue.is_unowned {
            TrailEnd::Unexplained(self.stray_value(clue))
        } else if clue.owners.iter().all(|owner| owner.class() == Class::Placeholder) {
            TrailEnd::Untracked
        } else if clue.owners.iter().all(|owner| owner.creates()) {
            TrailEnd::CreatedByHand(clue.owners.clone())
        } else {
            TrailEnd::OtherWriter(self.stray_value(clue))
        }
    }

    pub(super) fn stray_value(&self, clue: &Clue) -> Box<StrayValue> {
        let (declaration, declared) = self.declaration(clue);
        // The report hides what the asked object keeps secret, and knows nothing of an object that it refers to.
        let is_shown = self.station.link != Some(Link::Reference) && !clue.is_container;

        Box::new(StrayValue {
            writers: clue.owners.clone(),
            declaration,
            declared: declared.filter(|_| is_shown).map(|value| (clue.path.clone(), value.clone())),
            change: self.station.drift.change_around(clue.path).map(without_values),
        })
    }

    fn declaration(&self, clue: &Clue) -> (Declaration, Option<&'a Value>) {
        if let Some(baseline) = self.station.baseline {
            let declared = match (self.manifest, &baseline.declared) {
                (Some(_), _) => Some(self.declared(clue.path)),
                (None, file) => file.as_deref().map(|file| self.lookup.find(file, clue.path)),
            };
            let has_field = declared.map(|declared| declared.is_some());
            return (Declaration::Manifest(baseline.provenance.clone(), has_field), declared.flatten());
        }

        let parent = if clue.owners.is_empty() { None } else { Some(self.lineage()) };
        let Some(Lineage::Parent(parent)) = parent else { return (Declaration::None, None) };
        let Some(counterpart) = parent.counterpart(&self.object.id, clue.path) else {
            return (Declaration::None, None);
        };
        let in_template = self.lookup.find(&parent.object.body, &counterpart.path);
        (Declaration::Template(parent.object.id.clone(), in_template.is_some()), in_template)
    }
}

fn without_values(change: &Deviation) -> Deviation {
    let (path, owners, accepted) = (change.path.clone(), change.owners.clone(), change.accepted.clone());
    Deviation { path, declared: None, live: None, owners, accepted, ..*change }
}
