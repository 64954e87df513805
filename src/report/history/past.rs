//! What `why` says of a field's last change.

use super::EventReport;
use crate::analysis::history::{Annals, FieldPast};
use crate::model::path::Path;
use crate::report::{FieldChange, Report, ReportBody, Shown, Wording};

pub struct PastReport {
    /// `None` if the field was absent, or if it was removed and its value is not known.
    pub previous: Option<Shown>,
    pub was_removed: bool,
    /// The field before and after the event, if the event changed it as a whole.
    pub change: Option<FieldChange>,
    pub event: EventReport,
}

impl Wording<'_> {
    pub fn past(&self, path: &Path, past: &FieldPast, annals: &Annals) -> PastReport {
        let event = EventReport { changes: None, undo: None, ..self.event(past.event, annals) };
        let change = past.event.changes().iter().find(|change| change.path == *path);
        let change = change.map(|change| self.change(path, change.before.as_ref(), change.after.as_ref()));
        PastReport { previous: self.value(path, past.previous), was_removed: past.was_removed, change, event }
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
