//! What `why` says of a field's last change.

use super::EventReport;
use crate::analysis::history::{Annals, FieldPast};
use crate::model::path::Path;
use crate::report::{Report, ReportBody, Shown, Wording};

pub struct PastReport {
    /// `None` if the field was absent, or if it was removed and its value is not known.
    pub previous: Option<Shown>,
    pub was_removed: bool,
    pub event: EventReport,
}

impl Wording<'_> {
    pub fn past(&self, path: &Path, past: &FieldPast, annals: &Annals) -> PastReport {
        let event = EventReport { changes: None, undo: None, ..self.event(past.event, annals) };
        PastReport { previous: self.value(path, past.previous), was_removed: past.was_removed, event }
    }
}

impl Report {
    /// `pasts` has one item for each answer.
    pub fn with_pasts(mut self, pasts: Vec<Option<PastReport>>) -> Self {
        if let ReportBody::Why(answers) = &mut self.body {
            answers.iter_mut().zip(pasts).for_each(|(answer, past)| answer.past = past);
        }
        self
    }
}
