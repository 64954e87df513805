//! What `why` takes from an object's history.

use serde_json::Value;

use super::{Archive, Dossier, Ledger};
use crate::analysis::history::{Annals, FieldTimeline, is_in_template};
use crate::analysis::ownership::Ownership;
use crate::analysis::why::{FieldAnswer, FieldFact};
use crate::audit::ObjectLog;
use crate::engine::case::Case;
use crate::model::audit::MutatingWebhook;
use crate::model::path::Path;
use crate::report::history::FieldHistoryReport;

/// One object's history, as far as it was worth reading.
pub struct Hindsight<'h, 'a> {
    dossier: &'h Dossier<'h>,
    annals: &'h Annals<'a>,
    fields: FieldTimeline<'h, 'a>,
}

impl Hindsight<'_, '_> {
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
        dossier.study(|annals| {
            let history = annals.history();
            read(&Hindsight { dossier: &dossier, annals, fields: FieldTimeline::new(annals, &history) })
        })
    }

    pub fn removed_paths(&self) -> Vec<&Path> {
        self.fields.removed_paths()
    }

    /// The object's earlier states, whose credentials its present values may repeat.
    pub fn states(&self) -> Vec<&Value> {
        self.dossier.states().collect()
    }

    pub fn webhooks(&self) -> Vec<MutatingWebhook> {
        self.annals.log.as_ref().map(ObjectLog::webhooks).unwrap_or_default()
    }

    /// Corrects the answer where the history knows better, and returns the field's last change and its author.
    pub fn revise(&self, answer: &mut FieldAnswer, tree: &Ownership) -> FieldHistoryReport {
        let (path, owners) = (&answer.path, tree.owners_at(&answer.path));
        let past = self.fields.past_of(path, &owners);
        if past.is_some() || (answer.declared.is_none() && answer.change.is_none()) {
            answer.facts.retain(|fact| !matches!(fact, FieldFact::DeclaredButAbsent));
        }

        let author = self.fields.author_of(path, &owners, tree.value(path));
        self.dossier.wording().field_history(path, past.as_ref(), &author, self.annals)
    }
}
