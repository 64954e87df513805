//! Turns the facts about one object into a report. Each file of this layer adds the words for one kind of fact.

use serde_json::Value;

use super::redaction::{FieldChange, Redactor, Secrets, Shown};
use super::{Aim, DeployerReport, Identity, Prominence, Report, ReportBody};
use crate::analysis::note::Note;
use crate::apply::stored;
use crate::model::object::Object;
use crate::model::path::{Element, Path, repeat_an_item};
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;
use crate::model::short_path::ShortPaths;
use crate::model::value::is_collection;
use crate::tools::deployer::Deployer;

/// Whether the reader is short of room.
#[derive(Clone, Copy, PartialEq)]
pub enum Brevity {
    /// Every field and its whole path, for programs and for `grep`.
    Whole,
    Brief,
}

pub struct Wording<'a> {
    pub(super) id: &'a Identity,
    pub(super) aim: &'a Aim,
    pub(super) redactor: Redactor<'a>,
    /// The object is from a file, and so is all that was read about it.
    pub(super) is_saved: bool,
    pub(super) brevity: Brevity,
    short_paths: ShortPaths<'a>,
    /// The server's. Without it, the built-in one is used.
    schema: Option<Type<'static>>,
    deployer: Option<DeployerReport>,
}

impl<'a> Wording<'a> {
    /// `others` are all the other states of the object that were read, such as its manifests. What any of them
    /// keeps secret is hidden in all.
    pub fn new(object: &'a Object, others: Vec<&'a Value>, secrets: Secrets, aim: &'a Aim) -> Self {
        let states = others.iter().copied().filter(|other| other["kind"] == object.id.kind.as_str());
        Self {
            short_paths: ShortPaths::among(states.chain([&object.body]).collect()),
            brevity: Brevity::Whole,
            id: &object.id,
            aim,
            is_saved: object.origin.is_some(),
            redactor: Redactor::new(object, others, secrets),
            schema: None,
            deployer: None,
        }
    }

    pub fn with_brevity(self, brevity: Brevity) -> Self {
        Self { brevity, ..self }
    }

    pub fn with_schema(self, schema: Option<Type<'static>>) -> Self {
        Self { schema, ..self }
    }

    pub fn deployed_by(self, deployer: Option<&dyn Deployer>) -> Self {
        Self { deployer: deployer.map(DeployerReport::of), ..self }
    }

    pub(super) fn report(&self, notes: &[Note], body: ReportBody) -> Report {
        let deployer = self.deployer.clone();
        Report { id: self.id.clone(), deployer, notes: self.notes(notes), prominence: Prominence::Always, body }
    }

    /// A failure that may quote the object.
    pub fn problem(&self, problem: Problem) -> Problem {
        Problem { message: self.redactor.scrub(&problem.message), ..problem }
    }

    pub(super) fn value(&self, path: &Path, value: Option<&Value>) -> Option<Shown> {
        value.map(|value| self.redactor.value(path, value))
    }

    pub(super) fn change(&self, path: &Path, before: Option<&Value>, after: Option<&Value>) -> FieldChange {
        let name = if before.is_some() && after.is_some() { self.name_of_value(path) } else { self.path_text(path) };
        let normalised = before.zip(after).and_then(|(before, after)| self.normalised(path, before, after));
        let [before, after] = self.redactor.change(path, before, after);
        FieldChange { path: self.redactor.path(path), name, before, after, normalised }
    }

    /// `None` unless both are lists or maps, and differ in more than their defaults.
    fn normalised(&self, path: &Path, before: &Value, after: &Value) -> Option<[Shown; 2]> {
        if !is_collection(before) || !is_collection(after) {
            return None;
        }
        let root = self.schema.unwrap_or_else(|| Type::built_in(&self.id.api_version, &self.id.kind));
        let mut pair = [before.clone(), after.clone()];
        pair.iter_mut().for_each(|value| stored::normalise(value, root.at(path)));
        if pair[0] == pair[1] {
            return None;
        }

        let [before, after] = self.redactor.change(path, Some(&pair[0]), Some(&pair[1]));
        Some([before?, after?])
    }

    pub fn whole_path(&self, path: &Path) -> String {
        self.redactor.path(path).to_string()
    }

    /// A path as this reader is shown it.
    pub(super) fn path_text(&self, path: &Path) -> String {
        match self.brevity {
            Brevity::Whole => self.whole_path(path),
            Brevity::Brief if path.is_empty() => "(the object)".into(),
            Brevity::Brief => self.short_paths.of(&self.redactor.path(path)),
        }
    }

    /// The short form of what follows the first `depth` steps.
    pub(super) fn path_below(&self, path: &[Element], depth: usize) -> String {
        self.short_paths.from(&self.redactor.path(&Path(path.to_vec())), depth)
    }

    /// In brief, `env[A]` stands for its value.
    pub(super) fn name_of_value(&self, path: &Path) -> String {
        match path.item_meant().filter(|_| self.brevity == Brevity::Brief && !path.is_key_field()) {
            Some(item) => self.path_text(&Path(item.to_vec())),
            None => self.path_text(path),
        }
    }

    /// Fields as people count them: a variable is one, and not its name and its value.
    pub(super) fn field_names(&self, paths: &[Path]) -> Vec<String> {
        let repeats = repeat_an_item(&paths.iter().collect::<Vec<_>>());
        let telling = paths.iter().zip(repeats).filter(|(_, is_repeat)| !is_repeat);
        telling.map(|(path, _)| self.name_of_value(path)).collect()
    }

    pub(super) fn paths(&self, paths: &[Path]) -> Vec<Path> {
        paths.iter().map(|path| self.redactor.path(path)).collect()
    }

    /// The first few paths, for a sentence.
    pub(super) fn some_paths(&self, paths: &[Path], most: usize) -> String {
        abridged(&paths.iter().map(|path| self.path_text(path)).collect::<Vec<_>>(), most)
    }
}
