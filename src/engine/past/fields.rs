//! What `why` takes from an object's history.

use super::{Archive, Dossier, Ledger};
use crate::analysis::history::{Annals, History, is_in_template};
use crate::analysis::why::{FieldAnswer, FieldFact};
use crate::engine::case::Case;
use crate::model::path::Path;
use crate::report::history::PastReport;

/// One object's history, as far as it was worth reading.
pub struct Hindsight<'h> {
    dossier: &'h Dossier<'h>,
    annals: &'h Annals<'h>,
    history: History<'h>,
}

impl Hindsight<'_> {
    /// `asked` are the fields that were found, or `None` if one was not, and so may have been removed.
    pub fn of<T>(
        case: &Case,
        asked: Option<&[Path]>,
        archive: &Archive,
        ledger: &Ledger,
        read: impl FnOnce(&Hindsight) -> T,
    ) -> T {
        let mut dossier = Dossier::of_live(case, archive, ledger);
        if asked.is_none_or(|paths| paths.iter().any(is_in_template)) {
            dossier = dossier.with_rollouts(archive);
        }
        dossier.study(|annals| read(&Hindsight { dossier: &dossier, annals, history: annals.history() }))
    }

    pub fn removed_paths(&self) -> Vec<&Path> {
        self.history.removed_paths(&self.annals.object.body)
    }

    /// Corrects the answer where the history knows better, and returns the field's last change.
    pub fn revise(&self, answer: &mut FieldAnswer) -> Option<PastReport> {
        let Annals { object, ty, .. } = self.annals;
        let past = self.history.past_of(&answer.path, &object.body, *ty);
        if past.is_some() || (answer.declared.is_none() && answer.change.is_none()) {
            answer.facts.retain(|fact| !matches!(fact, FieldFact::DeclaredButAbsent));
        }

        let past = past?;
        match &mut answer.suspects {
            Some(_) if past.was_removed => answer.suspects = None,
            Some(suspects) => past.narrow(suspects),
            None => {}
        }
        Some(self.dossier.wording().past(&answer.path, &past, self.annals))
    }
}
