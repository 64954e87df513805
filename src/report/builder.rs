//! Turns the facts about one object into a report. Each file of this layer adds the words for one kind of fact.
//!
//! Who deploys an object.
//!
//! Why a write is refused, in words.

use serde_json::Value;

use super::command_line::ClusterFlags;
use super::note::Note;
use crate::apply::defaults;
use crate::apply::rejection::Rejection;
use crate::apply::validation::{ForbiddenDirection, Rule, ValidationError};
use crate::deployers::{Deployer, Method};
use crate::model::Named;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path, redundant_item_paths};
use crate::model::problem::{Problem, abridged};
use crate::model::schema::Type;
use crate::model::short_path::ShortPaths;
use crate::model::value::is_collection;
use crate::output::PathStyle;
use crate::output::report::{DeployerReport, Report, Visibility};
use crate::redact::{Redacted, Redactor, Secrets};

pub struct ReportBuilder<'a> {
    pub id: &'a Identity,
    pub cluster_flags: &'a ClusterFlags,
    pub redactor: Redactor<'a>,
    /// The object is from a file, and so is all that was read about it.
    pub is_saved: bool,
    pub path_style: PathStyle,
    short_paths: ShortPaths<'a>,
    /// The server's. Without it, the built-in one is used.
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

    /// A failure that may quote the object.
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

    /// `None` unless both are lists or maps, and differ in more than their defaults.
    fn normalised(&self, path: &Path, before: &Value, after: &Value) -> Option<[Value; 2]> {
        if !is_collection(before) || !is_collection(after) {
            return None;
        }
        let root = self.schema.unwrap_or_else(|| Type::built_in(&self.id.api_version, &self.id.kind));
        let mut pair = [before.clone(), after.clone()];
        pair.iter_mut().for_each(|value| defaults::normalise(value, root.at(path)));
        (pair[0] != pair[1]).then_some(pair)
    }

    pub fn whole_path(&self, path: &Path) -> String {
        self.redactor.path(path).to_string()
    }

    /// A path as this reader is shown it.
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

    /// In brief, `env[A]` stands for its value.
    pub fn value_name(&self, path: &Path) -> String {
        match path.named_item_path().filter(|_| self.path_style == PathStyle::Brief && !path.is_key_field()) {
            Some(item) => self.path_text(&Path(item.to_vec())),
            None => self.path_text(path),
        }
    }

    /// Fields as people count them: a variable is one, and not its name and its value.
    pub fn field_names(&self, paths: &[Path]) -> Vec<String> {
        let repeats = redundant_item_paths(&paths.iter().collect::<Vec<_>>());
        let telling = paths.iter().zip(repeats).filter(|(_, is_repeat)| !is_repeat);
        telling.map(|(path, _)| self.value_name(path)).collect()
    }

    pub fn paths(&self, paths: &[Path]) -> Vec<Path> {
        paths.iter().map(|path| self.redactor.path(path)).collect()
    }

    /// The first few paths, for a sentence.
    pub fn abridged_paths(&self, paths: &[Path], most: usize) -> String {
        abridged(&paths.iter().map(|path| self.path_text(path)).collect::<Vec<_>>(), most)
    }
}

impl DeployerReport {
    pub fn of(deployer: &dyn Deployer) -> Self {
        let (tool, method, manager) = (deployer.tool(), deployer.method(), deployer.manager());
        let release = deployer.release_id().map(|release| format!(" ({release})")).unwrap_or_default();
        let manner = if deployer.alternative().is_some() { String::new() } else { format!(", {}", manner(method)) };

        let line = format!("Deployed by {}{release}{manner}.", tool.title_as(manager));
        Self { tool: tool.name, method: method.name(), manager: manager.into(), line }
    }
}

pub fn manner(method: Method) -> &'static str {
    if method == Method::Replace { "by replacing it" } else { method.name() }
}

impl ReportBuilder<'_> {
    pub fn rejection(&self, rejection: &Rejection) -> String {
        match rejection {
            Rejection::Server(rejection) => self.redactor.hide_quoted_values(&rejection.message),
            Rejection::Predicted(faults) => abridged(&faults.iter().map(|one| self.fault(one)).collect::<Vec<_>>(), 2),
            Rejection::HasManagedFields => "metadata.managedFields must be nil".into(),
            Rejection::AlreadyExists => {
                "it exists already, and its delete policy lacks before-hook-creation, so Helm cannot create it".into()
            }
            Rejection::LeftNull(path) => format!(
                "{} loses all its contents and is left null, which its schema does not allow",
                self.path_text(path)
            ),
        }
    }

    fn fault(&self, ValidationError { path, rule }: &ValidationError) -> String {
        let place = self.path_text(path);
        match rule {
            Rule::NotAField => format!("{place} is not a field of this kind"),
            Rule::DuplicateKey => format!("{place} is in its list twice"),
            Rule::MissingMergeKey { key } => format!("an item of {place} lacks {key}, by which a patch merges it"),
            Rule::AmbiguousOrder => format!("{place} has items with one merge key that stand apart"),
            Rule::StrayDirective => format!("the patch removes something from {place}, which is no longer there"),
            Rule::OneOf { fields } => format!("{place} may have only one of {}", fields.join(" and ")),
            Rule::Required { fields } => format!("{place} needs {}", fields.join(" or ")),
            Rule::RuledOut { field, by } => {
                format!("{} is not allowed with the value of {}", self.path_text(field), self.path_text(by))
            }
            Rule::DuplicateName { name, .. } => {
                format!("{place} has two items named {}", self.redactor.hide_quoted_values(name))
            }
            Rule::DuplicateValue { fields } => format!("{} have the same value", self.abridged_paths(fields, 2)),
            Rule::UnnamedPorts { ports } => {
                format!("{} needs a name beside other ports", self.abridged_paths(ports, 2))
            }
            Rule::MissingVolume { volume, .. } => format!("{place} needs {}", self.path_text(volume)),
            Rule::SelectorMismatch { labels } => {
                format!("the selector does not match {}", self.abridged_paths(labels, 2))
            }
            Rule::AboveLimit { field, limit } => {
                format!("{} is above {}", self.path_text(field), self.path_text(limit))
            }
            Rule::Immutable => format!("{place} is immutable"),
            Rule::OneWay(ForbiddenDirection::Decrease) => format!("{place} cannot shrink"),
            Rule::OneWay(ForbiddenDirection::Increase) => format!("{place} cannot grow"),
            Rule::OneWay(ForbiddenDirection::Addition) => format!("nothing can be added to {place} any more"),
            Rule::OneWay(ForbiddenDirection::Removal) => format!("{place} loses something that cannot be removed"),
        }
    }
}
