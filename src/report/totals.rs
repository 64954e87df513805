//! The summary that `drift` and `plan` share: one line of counts, under the notes of objects that were not printed.

use crate::output::json;
use crate::output::note::{NoteCode, NoteReport};
use crate::output::report::Summary;
use crate::output::writer::TextWriter;

pub struct Totals {
    pub line: String,
    /// The notes on objects that were only counted.
    pub notes: Vec<NoteReport>,
}

impl Summary for Totals {
    fn write_view(&self, out: &mut dyn TextWriter) {
        out.notes(&self.notes);
        out.heading(&self.line);
    }

    /// A kind that could not be listed has no object to carry its note, so the summary has it.
    fn to_json(&self) -> Option<String> {
        let notes = self.notes.iter().filter(|note| note.code == NoteCode::UnseenAccepted);
        let unseen: Vec<_> = notes.map(|note| &note.message).collect();
        (!unseen.is_empty()).then(|| json::line(&serde_json::json!({"unseen": unseen})))
    }
}
