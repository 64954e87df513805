//! [`ReportBuilder`], which turns the facts about one object into a report. This file has its methods for values and
//! paths. The files beside it, and each command's `report.rs`, add methods for the facts that they put into words.

use std::sync::Arc;

use serde_json::Value;

use super::command_line::ClusterFlags;
use super::note::Note;
use crate::apply::defaults;
use crate::deployers::Deployer;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path, redundant_item_paths};
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;
use crate::model::short_path::ShortPaths;
use crate::model::value::is_collection;
use crate::output::PathStyle;
use crate::output::report::{DeployerReport, Report, Visibility};
use crate::redact::{Redacted, Redactor, Secrets, SharedCredentials};

/// Builds the reports on one object.
pub struct ReportBuilder<'a> {
    pub id: &'a Identity,
    pub cluster_flags: &'a ClusterFlags,
    pub redactor: Redactor<'a>,
    /// The object is from a file, and so is everything else that was read about it.
    pub is_saved: bool,
    pub path_style: PathStyle,
    short_paths: ShortPaths<'a>,
    /// The server's schema of the object. Without it, the built-in one is used.
    schema: Option<Type<'static>>,
    deployer: Option<DeployerReport>,
}

impl<'a> ReportBuilder<'a> {
    /// `others` are all the other states of the object that were read, such as its manifests. What any of them
    /// keeps secret is hidden in all.
    pub fn new(object: &'a Object, others: Vec<&'a Value>, secrets: Secrets, cluster_flags: &'a ClusterFlags) -> Self {
        let states = others.iter().copied().filter(|other| other["kind"] == object.id.kind.as_str());
        Self {
            short_paths: ShortPaths::among(states.chain([&object.body]).collect()),
            path_style: PathStyle::Whole,
            id: &object.id,
            cluster_flags,
            is_saved: object.origin.is_some(),
            redactor: Redactor::new(object, others, secrets),
            schema: None,
            deployer: None,
        }
    }

    pub fn with_shared(mut self, shared: impl IntoIterator<Item = Arc<SharedCredentials>>) -> Self {
        self.redactor.add_shared(shared);
        self
    }

    pub fn with_path_style(self, path_style: PathStyle) -> Self {
        Self { path_style, ..self }
    }

    pub fn with_schema(self, schema: Option<Type<'static>>) -> Self {
        Self { schema, ..self }
    }

    pub fn with_deployer(self, deployer: Option<&dyn Deployer>) -> Self {
        Self { deployer: deployer.map(DeployerReport::of), ..self }
    }

    pub fn report<B>(&self, notes: &[Note], body: B) -> Report<B> {
        let deployer = self.deployer.clone();
        Report { id: self.id.clone(), deployer, notes: self.notes(notes), visibility: Visibility::Always, body }
    }

    /// Redacts an error that may quote the object.
    pub fn problem(&self, problem: Problem) -> Problem {
        Problem { message: self.redactor.hide_quoted_values(&problem.message), ..problem }
    }

    pub fn value(&self, path: &Path, value: Option<&Value>) -> Option<Redacted<Value>> {
        value.map(|value| self.redactor.value(path, value))
    }

    pub fn change(&self, change: &Change) -> Redacted<Change> {
        self.change_at(&change.path, change.kind, change.before.as_ref(), change.after.as_ref())
    }

    /// The same as [`Self::change`], for a caller that has only the parts.
    pub fn change_at(
        &self,
        path: &Path,
        kind: ChangeKind,
        before: Option<&Value>,
        after: Option<&Value>,
    ) -> Redacted<Change> {
        let name = if before.is_some() && after.is_some() { self.value_name(path) } else { self.path_text(path) };
        let normalised = before.zip(after).and_then(|(before, after)| self.normalised(path, before, after));
        self.redactor.change(path, name, kind, [before, after], normalised)
    }

    /// Both values with their defaults filled in. `None` unless they are lists or maps, and still differ.
    fn normalised(&self, path: &Path, before: &Value, after: &Value) -> Option<[Value; 2]> {
        if !is_collection(before) || !is_collection(after) {
            return None;
        }
        let root = self.schema.unwrap_or_else(|| Type::built_in(&self.id.api_version, &self.id.kind));
        let pair = [before, after].map(|value| defaults::normalised(value, root.at(path)));
        (pair[0] != pair[1]).then_some(pair)
    }

    /// The redacted path in full, whatever the path style.
    pub fn whole_path(&self, path: &Path) -> String {
        self.redactor.path(path).to_string()
    }

    /// The redacted path in this run's path style.
    pub fn path_text(&self, path: &Path) -> String {
        match self.path_style {
            PathStyle::Whole => self.whole_path(path),
            PathStyle::Brief if path.is_empty() => "(the object)".into(),
            PathStyle::Brief => self.short_paths.of(&self.redactor.path(path)),
        }
    }

    /// The short form of what follows the first `depth` steps.
    pub fn path_below(&self, path: &[Element], depth: usize) -> String {
        self.short_paths.from(&self.redactor.path(&Path(path.to_vec())), depth)
    }

    /// The name to print beside a value. In the brief style `env[A].value` is just `env[A]`.
    pub fn value_name(&self, path: &Path) -> String {
        match path.named_item_path().filter(|_| self.path_style == PathStyle::Brief && !path.is_key_field()) {
            Some(item) => self.path_text(&Path(item.to_vec())),
            None => self.path_text(path),
        }
    }

    /// The names of fields as people count them: an environment variable is one field, not a name and a value.
    pub fn field_names(&self, paths: &[Path]) -> Vec<String> {
        let redundant = redundant_item_paths(&paths.iter().collect::<Vec<_>>());
        let distinct = paths.iter().zip(redundant).filter(|(_, is_redundant)| !is_redundant);
        distinct.map(|(path, _)| self.value_name(path)).collect()
    }

    pub fn paths(&self, paths: &[Path]) -> Vec<Path> {
        paths.iter().map(|path| self.redactor.path(path)).collect()
    }

    /// The first `most` paths and a count of the others, for a sentence.
    pub fn abridged_paths(&self, paths: &[Path], most: usize) -> String {
        abridged(&paths.iter().map(|path| self.path_text(path)).collect::<Vec<_>>(), most)
    }
}
