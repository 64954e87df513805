//! The commands that advice suggests, safe to paste into a shell.

use super::Wording;
use super::shell::quote;
use crate::analysis::next_step::{NextStep, PARKING};
use crate::model::entry::Owner;
use crate::model::named::Named;
use crate::model::object::LAST_APPLIED;
use crate::model::path::Path;
use crate::tools::has_two_meanings;

const OURS: &str = "kubectl owners";
const FIX: &str = "kubectl owners fix";
/// More paths than this make a command too long to read, and it is then left to `fix` to list them.
const MOST_FIELDS: usize = 4;

impl Wording<'_> {
    pub(super) fn command(&self, step: &NextStep) -> String {
        match step {
            NextStep::Show => self.about(OURS, &[]),
            NextStep::ShowManager(owner) => self.about(OURS, &["--manager", &owner.label()]),
            NextStep::Drift => self.about("kubectl owners drift", &[]),
            NextStep::ListRepairs => self.about(FIX, &[]),
            NextStep::Transfer { from, to, paths } => self.transfer(from, to, paths),
            NextStep::Park { manager, path } => {
                self.about(FIX, &["--release", manager, "--field", &self.path_text(path), "--park", PARKING])
            }
            NextStep::RewriteVersion { old, new } => self.about(FIX, &["--rewrite-version", &format!("{old}={new}")]),
            NextStep::RemoveLastApplied => self.about("kubectl annotate", &[&format!("{LAST_APPLIED}-")]),
            NextStep::EditLastApplied => self.about("kubectl apply edit-last-applied", &[]),
        }
    }

    fn transfer(&self, from: &Owner, to: &str, paths: &[Path]) -> String {
        let name = if from.manager.is_empty() { from.label() } else { from.manager.clone() };
        let mut arguments = vec!["--transfer", &name, "--to", to];
        if from.manager == to || (has_two_meanings(&from.manager) && !from.applies()) {
            arguments.extend(["--operation", from.operation.name()]);
        }

        let listed = if paths.len() <= MOST_FIELDS { paths } else { &[] };
        let listed: Vec<_> = listed.iter().map(|path| self.path_text(path)).collect();
        arguments.extend(listed.iter().flat_map(|path| ["--field", path]));
        self.about(FIX, &arguments)
    }

    pub(super) fn about(&self, program: &str, arguments: &[&str]) -> String {
        let reference = self.id.reference();
        let mut words = vec![reference.as_str()];
        words.extend(self.id.namespace.iter().flat_map(|namespace| ["-n", namespace]));
        words.extend(arguments);

        let config = self.aim.config.as_ref().filter(|_| program.starts_with(OURS));
        let config = config.map(|file| format!("--config={file}"));
        words.extend(config.as_deref());

        let words: Vec<_> = words.into_iter().map(quote).collect();
        self.aim.line(&format!("{program} {}", words.join(" ")))
    }
}
