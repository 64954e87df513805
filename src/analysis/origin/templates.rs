//! Compares a field with the template that a controller made its object from.

use super::facts::{Link, ObjectStep, OriginStep, TrailEnd, Unwritten};
use super::lineage::{self, Lineage, Parent};
use super::visit::{Clue, Turn, Visit, unwritten_end};
use crate::model::object::Identity;
use crate::model::path::Path;

impl<'a> Visit<'a> {
    /// `None` where no controller gave the object this field.
    pub(super) fn through_controller(&self, clue: &mut Clue<'a>) -> Option<Turn> {
        let (id, end) = match self.lineage() {
            Lineage::Root => return None,
            Lineage::Parent(parent) if self.has_passed(&parent.object.id) => {
                return Some(Turn::End(TrailEnd::Cycle(parent.object.id.clone())));
            }
            Lineage::Parent(parent) => return self.through_template(clue, parent),
            Lineage::Foreign(id) if self.has_passed(id) => return Some(Turn::End(TrailEnd::Cycle(id.clone()))),
            _ if !self.is_of_maker(clue) => return None,
            Lineage::Foreign(id) => (id, TrailEnd::OtherController(id.clone())),
            Lineage::Unread(id, miss) => (id, TrailEnd::Unread(id.clone(), miss.clone())),
            Lineage::Replaced(id) => (id, TrailEnd::OwnerReplaced(id.clone())),
        };

        let step = ObjectStep { link: Link::Controller, id: id.clone(), path: None, rollout: None, owners: Vec::new() };
        clue.steps.push(OriginStep::Object(step));
        Some(Turn::End(end))
    }

    fn has_passed(&self, id: &Identity) -> bool {
        self.station.passed.iter().chain([&self.object.id]).any(|passed| id.declares(passed))
    }

    /// Whether the field can be from whoever made the object for its owner, and is not known to be another's.
    fn is_of_maker(&self, clue: &Clue) -> bool {
        let signs = [Path::of(&["metadata", "ownerReferences"]), Path::of(&["spec", "accessModes"])];
        let entries = self.object.entries.iter();
        let mut makers = entries.filter(|entry| signs.iter().any(|sign| !entry.fields.at(sign).is_empty())).peekable();

        clue.owners.is_empty() || makers.peek().is_none() || makers.any(|maker| clue.owners.contains(&maker.owner))
    }

    fn through_template(&self, clue: &mut Clue<'a>, parent: &'a Parent) -> Option<Turn> {
        let generated = Turn::End(TrailEnd::Generated(parent.workload()));
        let Some(counterpart) = parent.counterpart(&self.object.id, clue.path) else {
            return self.is_of_maker(clue).then_some(generated);
        };

        let in_template = self.lookup.find(&parent.object.body, &counterpart.path);
        if in_template.is_some_and(|written| self.is_made_from(written, clue)) {
            return Some(Turn::To(Link::Controller, parent.object.clone(), counterpart.path));
        }
        if !self.is_of_maker(clue) {
            return None;
        }
        if in_template.is_none()
            && let Some(cause) = self.cause(clue)
        {
            // A controller that sends the field may have chosen it, and a template that has changed may have had it.
            let is_default = matches!(cause, Unwritten::Default);
            if is_default || clue.owners.is_empty() || self.is_limited(clue) {
                return Some(Turn::End(unwritten_end(clue, cause, counterpart.can_be_outdated)));
            }
        }

        let is_pod_admitted =
            self.object.id.is_core("Pod") && in_template.is_some() && !is_set_for_daemons(clue, parent);
        if counterpart.can_be_outdated && !lineage::is_generated_key(clue.path) {
            Some(Turn::End(TrailEnd::Outdated(parent.object.id.clone())))
        } else if clue.owners.is_empty() {
            Some(Turn::End(TrailEnd::Untracked))
        } else if is_pod_admitted {
            Some(Turn::End(self.by_admission(clue)))
        } else {
            Some(generated)
        }
    }
}

/// A DaemonSet's controller adds tolerations to each Pod, and ties it to its node.
fn is_set_for_daemons(clue: &Clue, parent: &Parent) -> bool {
    parent.workload().kind == "DaemonSet" && matches!(clue.path.name_at(1), Some("tolerations" | "affinity"))
}
