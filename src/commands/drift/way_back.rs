//! Whether `fix --revert` and `fix --keep` would work on an object, for the commands that end by suggesting them.
//!
//! The revert and the deployer's next run are played in the apply engine alone, so a command that only reads sends no
//! dry run. `fix` makes those.

use serde_json::Value;

use super::hand_edits::HandEdits;
use super::revert::{NoRevert, Revert};
use crate::apply::dry_run::NoDryRun;
use crate::deployers::keeping::SourceFormat;
use crate::model::path::{Element, Path};

#[derive(Clone)]
pub enum WayBack {
    /// It puts these fields back.
    Revert(Vec<Path>),
    /// The object was edited by hand, and `fix` needs its manifest.
    NeedsManifest,
    /// These fields cannot be put back. The reason is redacted.
    Refused {
        paths: Vec<Path>,
        reason: String,
    },
    NoHandEdits,
}

impl WayBack {
    pub fn of(edits: &HandEdits) -> Self {
        if edits.edits.is_empty() {
            return Self::NoHandEdits;
        }
        match Revert::play(edits, Err(NoDryRun::Offline)) {
            Ok(Some(revert)) if !revert.changes.is_empty() => {
                Self::Revert(revert.changes.into_iter().map(|change| change.path).collect())
            }
            Ok(_) => Self::NoHandEdits,
            Err(NoRevert::NoManifest) => Self::NeedsManifest,
            Err(obstacle) => Self::Refused {
                paths: edits.edits.iter().map(|edit| edit.path().clone()).collect(),
                reason: edits.context.builder().no_revert(&obstacle).message,
            },
        }
    }
}

/// Whether `fix --keep` has something to write. Only that command can tell whether a chart has keys for the edits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    Nothing,
    Edits,
    /// The file would hold a hidden value.
    EditsWithSecrets,
}

impl Keep {
    pub fn of(edits: &HandEdits) -> Self {
        let baseline = edits.comparison.baseline.filter(|_| !edits.edits.is_empty());
        let Some((baseline, declared)) = baseline.and_then(|one| Some((one, one.declared.as_deref()?))) else {
            return Self::Nothing;
        };
        let builder = edits.context.builder();
        let is_hidden = |path: &[Element], value: &Value| builder.redactor.value(path, value).value() != Some(value);

        // A manifest is written whole. Values and patches have only the edited field, or the list that it is in.
        let release = baseline.deployer.as_ref().and_then(|deployer| deployer.release());
        let is_whole = release.is_none_or(|release| matches!(release.source_format(), SourceFormat::Manifests));
        let has_hidden_edit = edits.edits.iter().any(|edit| {
            let list = edit.path().iter().rposition(Element::is_item).unwrap_or(edit.path().len());
            let written = &edit.path()[..list];
            edits.comparison.tree.value(written).is_some_and(|value| is_hidden(written, value))
        });

        if has_hidden_edit || (is_whole && is_hidden(&[], declared)) { Self::EditsWithSecrets } else { Self::Edits }
    }

    pub fn flags(self) -> &'static str {
        if self == Self::EditsWithSecrets { "--keep --show-secrets" } else { "--keep" }
    }
}
