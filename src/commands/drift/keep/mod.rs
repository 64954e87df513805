//! Works out the file that makes hand edits last, and plays the next deploy with it.
//!
//! `draft` makes one object's part of that file, in the form that `manifest`, `patch` or `values` writes, or as an
//! ignore rule. `play` runs the next deploy with it. `fix --keep` prints the file. Other commands ask [`KeepTrial`],
//! which sends no dry run, whether to suggest that.

mod draft;
mod kustomization;
mod manifest;
mod patch;
mod play;
mod values;

use std::collections::BTreeSet;

pub use self::draft::{Content, KeepForm, Keeper, Outcome, SortedEdits, printable};
pub use self::kustomization::LocalSource;
pub use self::values::ReleaseValues;
use super::changes::NextApply;
use super::hand_edits::HandEdits;
use crate::apply::dry_run::{NoDryRun, ObjectError};
use crate::model::problem::abridged;
use crate::redact::Secrets;
use crate::report::note::Note;
use crate::run::Run;

/// How many fields a reason names.
const MAX_FIELDS: usize = 3;

/// What `fix --keep` would do with some objects.
pub struct KeepTrial {
    values: ReleaseValues,
    local: Option<LocalSource>,
    /// A description of each file that the objects need.
    files: BTreeSet<String>,
    /// Under `--show-secrets` nothing is hidden, so this stays false.
    has_hidden_value: bool,
    secrets: Secrets,
}

/// What it would do with one of them.
#[derive(Default)]
pub struct KeptEdits {
    /// Some edit is in the file.
    pub has_any: bool,
    /// Which are not and why, or why the next deploy would still fail. It is redacted.
    pub obstacle: Option<String>,
}

impl KeepTrial {
    pub fn new(run: &Run) -> Self {
        let manifests = &run.selection.manifests;
        Self {
            values: ReleaseValues::default(),
            local: (!manifests.is_empty()).then(|| LocalSource::without_builds(manifests)),
            files: BTreeSet::new(),
            has_hidden_value: false,
            secrets: run.secrets,
        }
    }

    /// Without a manifest the file would be a guess, so none is suggested. Nor is one for an object that is out of use.
    pub fn is_worthwhile(edits: &HandEdits) -> bool {
        let has_manifest = edits.comparison.baseline.is_some_and(|baseline| baseline.declared.is_some());
        let is_superseded =
            edits.comparison.drift.notes.iter().any(|note| matches!(note, Note::Superseded { is_certain: true, .. }));
        !edits.edits.is_empty() && has_manifest && !is_superseded
    }

    pub fn add(&mut self, edits: &HandEdits) -> KeptEdits {
        let Some(baseline) = edits.comparison.baseline.filter(|_| Self::is_worthwhile(edits)) else {
            return KeptEdits::default();
        };
        let played = Keeper::new(edits, baseline, None, self.local.as_ref(), &self.values).and_then(|keeper| {
            let outcome = keeper.keep(SortedEdits::of(edits).to_keep, Err(NoDryRun::Offline))?;
            self.files.extend(outcome.content.is_some().then(|| keeper.file_description()));
            self.has_hidden_value |= outcome.has_hidden_value;
            Ok(KeptEdits { has_any: !outcome.kept.is_empty(), obstacle: obstacle(edits, &outcome) })
        });

        played.unwrap_or_else(|error| match error {
            ObjectError::Failed(problem) | ObjectError::Refused(problem) => {
                KeptEdits { has_any: false, obstacle: Some(edits.context.builder().problem(problem).message) }
            }
            ObjectError::Outdated => KeptEdits::default(),
        })
    }

    /// One run of `fix --keep` prints only one.
    pub fn needs_several_files(&self) -> bool {
        self.files.len() > 1
    }

    pub fn flags(&self) -> &'static str {
        if self.has_hidden_value || self.secrets == Secrets::Shown { "--keep --show-secrets" } else { "--keep" }
    }

    /// What must be said beside a command that would print a secret, to someone who has not asked for any.
    pub fn caution(&self) -> Option<&'static str> {
        self.has_hidden_value
            .then_some("that file holds a secret in plain text. Do not paste it, and keep it out of Git.")
    }
}

/// The first reason, with all the edits that have it.
fn obstacle(edits: &HandEdits, outcome: &Outcome) -> Option<String> {
    let builder = edits.context.builder();
    let Some((_, first)) = outcome.not_kept.first() else {
        let conflicts = Some(&outcome.played.conflicts).filter(|paths| !paths.is_empty())?;
        return Some(format!(
            "the next deploy would still conflict on {}. Keep that too, or put it back first",
            builder.abridged_paths(conflicts, MAX_FIELDS)
        ));
    };

    let alike = outcome.not_kept.iter().filter(|(_, reason)| reason == first);
    let names: Vec<_> = alike.map(|(change, _)| builder.value_name(change.path())).collect();
    let others = if names.len() < outcome.not_kept.len() { ". Nor can some other edits" } else { "" };
    let mut outcomes = outcome.not_kept.iter().map(|(change, _)| change.next_apply);
    let remedy = if outcomes.clone().any(|next_apply| next_apply == NextApply::Conflicts) {
        ". While the source has the old value, the next deploy conflicts unless you put that back"
    } else if outcomes.all(|next_apply| next_apply == NextApply::Leaves) {
        ". It stays in the cluster, but a new install would lack it"
    } else {
        ""
    };
    let sentence = format!("{} cannot be kept, since {first}{others}{remedy}", abridged(&names, MAX_FIELDS));
    Some(builder.redactor.hide_credentials(sentence))
}
