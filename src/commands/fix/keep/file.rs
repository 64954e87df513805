//! Joins the objects' parts into the one file that `--keep` prints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::KeepForm;
use super::draft::{Content, hidden_value};
use super::values::ReleaseValues;
use crate::apply::client_side::ClientPatch;
use crate::deployers::release::ReleaseId;
use crate::model::Named;
use crate::model::object::{Identity, Object};
use crate::model::problem::{Problem, abridged};
use crate::output::notice::Notice;
use crate::output::report::Summary;
use crate::output::{block, json};
use crate::redact::{Redacted, Redactor, Secrets};
use crate::run::Verdict;

/// How many files a hint lists.
const MAX_LISTED: usize = 6;

/// What one object gives to the file and to standard error.
pub struct ObjectPart {
    pub id: Identity,
    pub form: KeepForm,
    pub release: Option<ReleaseId>,
    pub content: Option<Content>,
    pub notices: Vec<Notice>,
    /// Sentences on where the file goes. Objects share them.
    pub advice: Vec<String>,
    pub verdict: Verdict,
}

impl ObjectPart {
    /// Parts with the same description can share a file. A manifest and a rule name their place themselves.
    fn file_description(&self) -> String {
        let release = self.release.as_ref().filter(|_| matches!(self.form, KeepForm::Values | KeepForm::Kustomize));
        format!(
            "--keep={}{}",
            self.form.name(),
            release.map(|id| format!(" for the {}", id.title())).unwrap_or_default()
        )
    }
}

pub struct KeepFile {
    documents: Vec<Redacted<Value>>,
}

impl KeepFile {
    pub fn of(parts: &[ObjectPart], values: &ReleaseValues, secrets: Secrets) -> Result<Self, Problem> {
        let with_content = parts.iter().filter(|part| part.content.is_some());
        let files: Vec<_> =
            with_content.map(ObjectPart::file_description).collect::<BTreeSet<_>>().into_iter().collect();
        if files.len() > 1 {
            let problem = Problem::new(format!("these edits need several files: {}", abridged(&files, MAX_LISTED)));
            return Err(problem.hint("name the objects of one file, or one release with --for"));
        }

        let own = parts.iter().filter_map(|part| match &part.content {
            Some(Content::Document(document)) => Some(document.clone()),
            _ => None,
        });
        let documents = own.chain(values.files()).chain(resource_patches(parts));
        Ok(Self { documents: documents.map(|document| printable(document, secrets)).collect::<Result<_, _>>()? })
    }
}

/// A merge patch of each Application, Kustomization or HelmRelease. It has the rules that were there already, since
/// such a patch replaces a list whole.
fn resource_patches(parts: &[ObjectPart]) -> Vec<Value> {
    let mut specs = BTreeMap::new();
    for part in parts {
        if let Some(Content::Rule { resource, syntax, rule }) = &part.content {
            let spec = &resource.body["spec"];
            let (_, changed) = specs.entry(&resource.id).or_insert_with(|| (spec, spec.clone()));
            (syntax.add)(changed, rule.clone());
        }
    }

    let patch = |(id, (spec, changed)): (&Identity, (&Value, Value))| {
        let metadata = json!({"name": id.name, "namespace": id.namespace});
        let spec = ClientPatch::two_way_merge(spec, &changed).body;
        json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": metadata, "spec": spec})
    };
    specs.into_iter().map(patch).collect()
}

/// The document is searched on its own too: a list of values can hold a credential beside the edit.
fn printable(document: Value, secrets: Secrets) -> Result<Redacted<Value>, Problem> {
    let id = Identity { api_version: String::new(), kind: String::new(), namespace: None, name: String::new() };
    let holder = Object::stand_in(&id);

    let redacted = Redactor::new(&holder, vec![&document], secrets).manifest(&document);
    if redacted.value() == Some(&document) { Ok(redacted) } else { Err(hidden_value()) }
}

impl Summary for KeepFile {
    fn to_script(&self, _: &str) -> String {
        let texts: Vec<_> = self.documents.iter().map(|document| block::lines(document).join("\n") + "\n").collect();
        texts.join("---\n")
    }

    fn to_json(&self) -> Option<String> {
        let documents: Vec<_> = self.documents.iter().map(Redacted::value).collect();
        Some(json::line(&json!({"documents": documents})))
    }
}

/// Each sentence once, in the order of the objects.
pub fn advice(parts: &[ObjectPart]) -> Vec<Notice> {
    let mut seen = BTreeSet::new();
    let sentences = parts.iter().flat_map(|part| &part.advice).filter(|sentence| seen.insert(*sentence));
    sentences.cloned().map(Notice::Advice).collect()
}
