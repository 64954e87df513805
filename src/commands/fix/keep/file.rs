//! Joins the objects' parts into the one file that `--keep` prints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::apply::client_side::ClientPatch;
use crate::commands::drift::keep::{Content, ReleaseValues, printable};
use crate::model::object::Identity;
use crate::model::problem::{Problem, abridged};
use crate::output::notice::Notice;
use crate::output::report::Summary;
use crate::output::{block, json};
use crate::redact::{Redacted, Secrets};
use crate::run::Verdict;

/// How many files a hint lists.
const MAX_LISTED: usize = 6;

/// What one object gives to the file and to standard error.
pub struct ObjectPart {
    pub id: Identity,
    /// Parts with the same description can share a file.
    pub file_description: String,
    pub content: Option<Content>,
    pub notices: Vec<Notice>,
    /// Sentences on where the file goes. Objects share them.
    pub advice: Vec<String>,
    pub verdict: Verdict,
}

pub struct KeepFile {
    documents: Vec<Redacted<Value>>,
}

impl KeepFile {
    pub fn of(parts: &[ObjectPart], values: &ReleaseValues, secrets: Secrets) -> Result<Self, Problem> {
        let with_content = parts.iter().filter(|part| part.content.is_some());
        let files: Vec<_> =
            with_content.map(|part| &part.file_description).collect::<BTreeSet<_>>().into_iter().collect();
        if files.len() > 1 {
            let problem = Problem::new(format!("these edits need several files: {}", abridged(&files, MAX_LISTED)));
            return Err(problem.hint("name the objects of one file, or one release with --for"));
        }

        let own = parts.iter().filter_map(|part| match &part.content {
            Some(Content::Document(document)) => Some(document.clone()),
            _ => None,
        });
        let documents = own.chain(values.files()).chain(resource_patches(parts));
        let documents: Option<_> = documents.map(|document| printable(document, secrets)).collect();
        Ok(Self { documents: documents.ok_or_else(hidden_value)? })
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

pub fn hidden_value() -> Problem {
    Problem::new("the file would hold a hidden value").hint("--show-secrets writes it; keep such a file out of Git")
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
