//! The operands of `kubectl get`: `cm a b`, `cm/a deploy/b`, `cm,deploy`.

use super::usage;
use crate::model::object::Identity;
use crate::model::problem::Problem;

#[derive(Clone)]
pub struct Target {
    /// A type or category, as typed.
    pub term: String,
    pub name: Option<String>,
}

pub fn parse(words: &[String]) -> Result<Vec<Target>, Problem> {
    if words.iter().any(|word| word.contains('/')) {
        let target = |word: &String| match word.split_once('/') {
            _ if std::path::Path::new(word).is_file() => Err(is_a_file(word)),
            Some((term, name)) if !term.is_empty() && !name.is_empty() && !name.contains('/') => {
                Ok(Target { term: term.into(), name: Some(name.into()) })
            }
            _ => Err(usage(format!("\"{word}\" is not TYPE/NAME, and the two forms cannot be mixed"), "cm/a deploy/b")),
        };
        return words.iter().map(target).collect();
    }
    let Some((types, names)) = words.split_first() else { return Ok(Vec::new()) };
    if [".yaml", ".yml", ".json"].iter().any(|ending| types.ends_with(ending)) {
        return Err(is_a_file(types));
    }
    let names: Vec<_> = if names.is_empty() { vec![None] } else { names.iter().cloned().map(Some).collect() };
    let mut targets: Vec<Target> = Vec::new();
    for term in types.split(',').filter(|term| !term.is_empty()) {
        if targets.iter().all(|target| target.term != term) {
            targets.extend(names.iter().map(|name| Target { term: term.into(), name: name.clone() }));
        }
    }
    if targets.is_empty() { Err(usage("the type is empty", "cm test-cm")) } else { Ok(targets) }
}

fn is_a_file(word: &str) -> Problem {
    Problem::new(format!("\"{word}\" looks like a file, not a type"))
        .hint(format!("`-i {word}` reads it as saved objects; `-f {word}` fetches the live objects that it names"))
}

/// The short names of built-in kinds, for saved objects, which come with no server to ask.
const SHORT_NAMES: [(&str, &str); 22] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("csr", "certificatesigningrequest"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("ep", "endpoints"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("no", "node"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("po", "pod"),
    ("pv", "persistentvolume"),
    ("pvc", "persistentvolumeclaim"),
    ("quota", "resourcequota"),
    ("rs", "replicaset"),
    ("sa", "serviceaccount"),
    ("sc", "storageclass"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

pub fn is_common_type(word: &str) -> bool {
    word == "secret" || SHORT_NAMES.iter().any(|(short, kind)| word == *short || word == *kind)
}

impl Target {
    pub fn matches_saved(&self, id: &Identity) -> bool {
        let (term, kind) = (self.term.to_lowercase(), id.kind.to_lowercase());
        let (name, qualifier) = term.split_once('.').unwrap_or((&term, ""));
        let is_type = name == kind || id.has_plural(name) || SHORT_NAMES.contains(&(name, &kind));
        let in_group = id.group().starts_with(qualifier)
            || qualifier.split_once('.').is_some_and(|(_, group)| group == id.group());
        is_type && in_group && self.name.as_ref().is_none_or(|name| *name == id.name)
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.term)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}
