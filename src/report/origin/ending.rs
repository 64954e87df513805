//! Why a trail goes no further.

use super::names::titled;
use crate::analysis::drift::Cause;
use crate::analysis::origin::{Declaration, Origin, StrayValue, Supply, TrailEnd};
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::model::reading::Miss;
use crate::report::drift::{fate, title};
use crate::report::{HIDDEN, Shown, Wording};

pub fn code(origin: &Origin) -> &'static str {
    match &origin.end {
        TrailEnd::Declared if has_left_release(origin) => "missing",
        TrailEnd::Declared => unread(&origin.supply).map_or("declared", |(_, miss)| code_of_miss(miss)),
        TrailEnd::HandEdit(_) => "hand-edit",
        TrailEnd::OtherWriter(_) => "other-writer",
        TrailEnd::Unexplained(_) | TrailEnd::Untracked => "unknown",
        TrailEnd::CreatedByHand(_) => "created-by-hand",
        TrailEnd::Unwritten(_) => "unwritten",
        TrailEnd::Autoscaled(_) => "autoscaled",
        TrailEnd::Stamp | TrailEnd::Generated(_) => "generated",
        TrailEnd::Status => "status",
        TrailEnd::Outdated(_) => "outdated",
        TrailEnd::OtherController(_) => "other-controller",
        TrailEnd::Cycle(_) => "cycle",
        TrailEnd::Unread(_, miss) => code_of_miss(miss),
        TrailEnd::OwnerReplaced(_) | TrailEnd::MissingKey(_) => "missing",
    }
}

/// Whether the ending only tells of the object's own owners and baseline, which an answer lists anyway.
pub fn is_at_start(origin: &Origin, asked: &Identity) -> bool {
    let stray = match &origin.end {
        TrailEnd::HandEdit(stray) | TrailEnd::OtherWriter(stray) | TrailEnd::Unexplained(stray) => stray,
        _ => return false,
    };
    let cause = stray.change.as_ref().and_then(|change| change.cause);
    let has_a_story = matches!(cause, Some(Cause::FailedRevision | Cause::LeftBehind));
    origin.holder == *asked && !has_a_story && !matches!(stray.declaration, Declaration::Template(..))
}

fn has_left_release(origin: &Origin) -> bool {
    origin.supply.release.as_ref().is_some_and(|release| release.lacks_object)
}

fn code_of_miss(miss: &Miss) -> &'static str {
    match miss {
        Miss::Absent => "missing",
        Miss::OutOfReach => "out-of-reach",
        Miss::Forbidden(_) => "forbidden",
        Miss::Failed(_) => "failed",
    }
}

/// The outermost part of a supply that could not be read.
fn unread(supply: &Supply) -> Option<(String, &Miss)> {
    let mut chains = [&supply.carrier_of_values, &supply.carrier].into_iter();
    let of_chain = chains.find_map(|chain| Some((titled(&chain.steps.last()?.object), chain.miss.as_ref()?)));

    let release = supply.release.as_ref();
    of_chain.or_else(|| Some((format!("Helm release {}", release?.name), release?.revision.as_ref().err()?)))
}

impl Wording<'_> {
    pub(super) fn ending(&self, origin: &Origin) -> Option<String> {
        let holder = origin.holder.reference();
        Some(match &origin.end {
            TrailEnd::Unwritten(_) | TrailEnd::Autoscaled(_) | TrailEnd::Status | TrailEnd::Stamp => return None,
            TrailEnd::Declared if has_left_release(origin) => format!("The deployed revision does not have {holder}."),
            TrailEnd::Declared => match unread(&origin.supply)? {
                (name, Miss::Absent | Miss::OutOfReach) if !self.is_saved => {
                    format!("{name} is not in this cluster. It may be in another, or have been deleted.")
                }
                (name, miss) => self.on_miss(&name, miss),
            },

            TrailEnd::HandEdit(stray) => {
                let writers = labels(&stray.writers);
                format!("It was set by hand on {holder}, as {writers}.{}", self.on_source(stray))
            }
            TrailEnd::OtherWriter(stray) => {
                format!("It was set on {holder} by {}.{}", labels(&stray.writers), self.on_source(stray))
            }
            TrailEnd::Unexplained(stray) => {
                let story = match stray.change.as_ref().and_then(|change| change.cause) {
                    Some(Cause::FailedRevision) => "A deploy that did not finish wrote it",
                    Some(Cause::LeftBehind) => "An earlier manifest left it behind",
                    _ => "Ownership does not tell how it came to be so",
                };
                format!("{story} on {holder}.{}", self.on_source(stray))
            }
            TrailEnd::CreatedByHand(owners) => format!("{holder} was created by hand, as {}.", labels(owners)),
            TrailEnd::Untracked => format!("Nothing records who wrote it on {holder}."),

            TrailEnd::Generated(id) => format!("The controller of {} set it, and no template has it.", id.reference()),
            TrailEnd::Outdated(id) => {
                format!("{} has changed since {holder} was made from it, and no longer has this value.", id.reference())
            }
            TrailEnd::OtherController(id) => {
                format!("{} controls {holder}, and only its controller knows where the value is from.", id.reference())
            }
            TrailEnd::Cycle(id) => format!("The owners form a cycle: {holder} leads back to {}.", id.reference()),
            TrailEnd::Unread(id, miss) => self.on_miss(&id.reference(), miss),
            TrailEnd::OwnerReplaced(id) => format!("Its owner is gone: {} is a new one of that name.", id.reference()),
            TrailEnd::MissingKey(id) => format!("{} has no such key.", id.reference()),
        })
    }

    fn on_miss(&self, name: &str, miss: &Miss) -> String {
        match miss {
            Miss::Absent => format!("{name} does not exist."),
            Miss::OutOfReach if self.is_saved => format!("{name} is not in the input."),
            Miss::OutOfReach => format!("The cluster does not serve the kind of {name}."),
            Miss::Forbidden(_) if self.is_saved => format!("{name} could not be looked for."),
            Miss::Forbidden(_) => format!("You may not read {name}."),
            Miss::Failed(_) => format!("{name} could not be read."),
        }
    }

    /// What the source declares and what its next apply does, after a space.
    fn on_source(&self, stray: &StrayValue) -> String {
        let declared = stray.declared.as_ref().map(|(path, value)| match self.redactor.value(path, value) {
            Shown::Value(shown) if shown == HIDDEN && shown != *value => HIDDEN.into(),
            Shown::Value(shown) => shown.to_string(),
            Shown::Hidden => HIDDEN.into(),
        });

        let statement = match (&stray.declaration, declared) {
            (Declaration::None, _) => return String::new(),
            (Declaration::Template(id, has_field), declared) => return on_template(id, *has_field, declared),
            (Declaration::Manifest(_, None), _) => "The cluster does not keep its manifest".into(),
            (Declaration::Manifest(source, Some(false)), _) => format!("It is not declared in {}", title(source)),
            (Declaration::Manifest(source, _), Some(value)) => {
                format!("It is declared as {value} in {}", title(source))
            }
            (Declaration::Manifest(source, _), None) => format!("It is declared in {}", title(source)),
        };
        let next_apply = stray.change.as_ref().map(|change| format!("; {}", fate(change))).unwrap_or_default();
        format!(" {statement}{next_apply}.")
    }
}

fn on_template(id: &Identity, has_field: bool, declared: Option<String>) -> String {
    let has = if has_field { format!("has {}", declared.as_deref().unwrap_or("it")) } else { "lacks it".into() };
    format!(" The template in {} {has}, and a replacement is made from that.", id.reference())
}
