//! Turns the facts about one object into a report. Each file of this layer adds the words for one kind of fact.

use serde_json::Value;

use super::redaction::{FieldChange, Redactor, Secrets, Shown};
use super::{Aim, DeployerReport, Identity, Prominence, Report, ReportBody};
use crate::analysis::note::Note;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::problem::{Problem, abridged};
use crate::tools::deployer::Deployer;

pub struct Wording<'a> {
    pub(super) id: &'a Identity,
    pub(super) aim: &'a Aim,
    pub(super) redactor: Redactor<'a>,
    /// The object is from a file, and so is all that was read about it.
    pub(super) is_saved: bool,
    deployer: Option<DeployerReport>,
}

impl<'a> Wording<'a> {
    /// `others` are all the other states of the object that were read, such as its manifests. What any of them
    /// keeps secret is hidden in all.
    pub fn new(object: &'a Object, others: Vec<&'a Value>, secrets: Secrets, aim: &'a Aim) -> Self {
        Self {
            id: &object.id,
            aim,
            is_saved: object.origin.is_some(),
            redactor: Redactor::new(object, others, secrets),
            deployer: None,
        }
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
        self.redactor.change(path, before, after)
    }

    pub fn path_text(&self, path: &Path) -> String {
        self.redactor.path(path).to_string()
    }

    pub(super) fn paths(&self, paths: &[Path]) -> Vec<Path> {
        paths.iter().map(|path| self.redactor.path(path)).collect()
    }

    /// The first few paths, for a sentence.
    pub(super) fn some_paths(&self, paths: &[Path], most: usize) -> String {
        abridged(&self.paths(paths), most)
    }
}
