//! A field's trail: its steps, why it ends, and where a change lasts.

mod ending;
mod names;
mod remedy;
mod steps;

pub use self::steps::{StepReport, ValuesKeyReport};
use super::Wording;
use crate::analysis::origin::Origin;

pub struct OriginReport {
    pub steps: Vec<StepReport>,
    /// Why the trail ends, for programs.
    pub end: &'static str,
    /// The same for people, where the steps do not say it.
    pub ending: Option<String>,
    /// The rest of the answer has said what the ending says.
    pub is_ending_known: bool,
    pub remedy: String,
}

impl Wording<'_> {
    /// `is_credential` is about the field that was asked for. Further along the trail it can have any name.
    pub(super) fn origin(&self, origin: &Origin, is_credential: bool) -> OriginReport {
        OriginReport {
            steps: self.steps(origin, is_credential),
            end: ending::code(origin),
            ending: self.ending(origin),
            is_ending_known: ending::is_at_start(origin, self.id),
            remedy: remedy::sentence(origin, self.id, is_credential),
        }
    }
}
