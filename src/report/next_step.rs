//! The commands that advice suggests for an object, quoted so that they are safe to paste into a shell.

use std::sync::Arc;

use super::builder::ReportBuilder;
use crate::deployers::{Deployer, Method, has_two_meanings};
use crate::model::Named;
use crate::model::entry::Owner;
use crate::model::object::LAST_APPLIED;
use crate::model::path::Path;
use crate::model::shell::quote;

/// The manager name that we suggest for `fix --park`.
pub const PARKING: &str = "handover";

/// A command to suggest. [`ReportBuilder::command`] spells it out.
#[derive(Clone, PartialEq)]
pub enum NextStep {
    Show,
    ShowManifest,
    ShowManager(Arc<Owner>),
    Drift,
    ListRepairs,
    Revert,
    RevertFields(Vec<Path>),
    /// `fix` with these flags, which start with `--keep`, on one field or on all.
    Keep(&'static str, Option<Path>),
    /// Moves `paths`, or with none all that `from` holds, into the Apply entry of `to`.
    Transfer {
        from: Arc<Owner>,
        to: String,
        paths: Vec<Path>,
    },
    /// Keeps a field's value in place under another name, so that `manager` can drop it from its manifest.
    Park {
        manager: String,
        path: Path,
    },
    RewriteVersion {
        old: String,
        new: String,
    },
    RemoveLastApplied,
    EditLastApplied,
}

impl NextStep {
    pub fn transfer(from: &Arc<Owner>, to: &str, paths: &[Path]) -> Self {
        Self::Transfer { from: from.clone(), to: to.into(), paths: paths.to_vec() }
    }

    /// Transfers fields to the object's deployer. `None` unless that applies server-side, since no other method uses
    /// ownership.
    pub fn hand_over(from: &Arc<Owner>, deployer: Option<&dyn Deployer>, paths: &[Path]) -> Option<Self> {
        let recipient = deployer.filter(|deployer| deployer.method() == Method::ServerSide)?;
        Some(Self::transfer(from, recipient.manager(), paths))
    }

    /// The same, unless the deployer takes them by itself.
    pub fn hand_over_edit(from: &Arc<Owner>, deployer: Option<&dyn Deployer>, paths: &[Path]) -> Option<Self> {
        Self::hand_over(from, deployer.filter(|deployer| !deployer.takes_over(from)), paths)
    }

    /// Whether it edits ownership.
    pub fn is_repair(&self) -> bool {
        matches!(self, Self::Transfer { .. } | Self::Park { .. } | Self::RewriteVersion { .. })
    }
}

const PLUGIN: &str = "kubectl owners";
const FIX: &str = "kubectl owners fix";
const REVERT: &str = "kubectl owners fix --revert";
/// With more paths than this a command is too long to read, so it names none, and `fix` lists them.
const MAX_FIELDS: usize = 4;
/// Stands for a path with a credential in it. It stops a pasted command, which would otherwise repair other fields.
const HIDDEN_PATH: &str = r#""${FIELD:?--show-secrets prints this path}""#;

impl ReportBuilder<'_> {
    pub fn command(&self, step: &NextStep) -> String {
        match step {
            NextStep::Show => self.object_command(PLUGIN, &[]),
            NextStep::ShowManifest => self.object_command(PLUGIN, &["-o", "manifest"]),
            NextStep::ShowManager(owner) => self.object_command(PLUGIN, &["--manager", &owner.label()]),
            NextStep::Drift => self.object_command("kubectl owners drift", &[]),
            NextStep::ListRepairs => self.object_command(FIX, &[]),
            NextStep::Revert => self.object_command(REVERT, &[]),
            NextStep::RevertFields(paths) => {
                self.command_from_quoted(REVERT, &Vec::from_iter(paths.iter().map(|path| self.whole_field_flag(path))))
            }
            NextStep::Keep(flags, path) => {
                let field = Vec::from_iter(path.iter().map(|path| self.whole_field_flag(path)));
                self.command_from_quoted(&format!("{FIX} {flags}"), &field)
            }
            NextStep::Transfer { from, to, paths } => self.transfer(from, to, paths),
            NextStep::Park { manager, path } => {
                let words = [quoted(&["--release", manager]), self.field_flag(path), quoted(&["--park", PARKING])];
                self.command_from_quoted(FIX, &words)
            }
            NextStep::RewriteVersion { old, new } => {
                self.object_command(FIX, &["--rewrite-version", &format!("{old}={new}")])
            }
            NextStep::RemoveLastApplied => self.object_command("kubectl annotate", &[&format!("{LAST_APPLIED}-")]),
            NextStep::EditLastApplied => self.object_command("kubectl apply edit-last-applied", &[]),
        }
    }

    fn transfer(&self, from: &Owner, to: &str, paths: &[Path]) -> String {
        let name = if from.manager.is_empty() { from.label() } else { from.manager.clone() };
        let mut arguments = vec!["--transfer", &name, "--to", to];
        if from.manager == to || (has_two_meanings(&from.manager) && !from.applies()) {
            arguments.extend(["--operation", from.operation.name()]);
        }

        let listed = if paths.len() <= MAX_FIELDS { paths } else { &[] };
        let fields = listed.iter().map(|path| self.field_flag(path));
        self.command_from_quoted(FIX, &[quoted(&arguments)].into_iter().chain(fields).collect::<Vec<_>>())
    }

    fn field_flag(&self, path: &Path) -> String {
        self.field_flag_as(path, &self.path_text(path))
    }

    /// For a command on several objects, in which a short path could mean another field too.
    pub fn whole_field_flag(&self, path: &Path) -> String {
        self.field_flag_as(path, &self.whole_path(path))
    }

    fn field_flag_as(&self, path: &Path, text: &str) -> String {
        let word = if self.redactor.hides_part_of_path(path) { HIDDEN_PATH.into() } else { quote(text) };
        format!("--field {word}")
    }

    /// `program`, then the object's name and namespace, `arguments`, and the flags that reach its cluster.
    pub fn object_command(&self, program: &str, arguments: &[&str]) -> String {
        self.command_from_quoted(program, &arguments.iter().map(|word| quote(word)).collect::<Vec<_>>())
    }

    /// `arguments` are already quoted.
    fn command_from_quoted(&self, program: &str, arguments: &[String]) -> String {
        let mut words = vec![quote(&self.id.reference())];
        words.extend(self.id.namespace.iter().map(|namespace| quoted(&["-n", namespace])));
        words.extend_from_slice(arguments);

        if program.starts_with(PLUGIN) {
            words.extend(self.cluster_flags.own_flags());
        }

        self.cluster_flags.command(&format!("{program} {}", words.join(" ")))
    }
}

fn quoted(words: &[&str]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}
