//! The arguments that select objects: the operands of `kubectl get`, the namespace and selectors, `-f`, `-k` and `-i`.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::usage;
use crate::model::problem::Problem;
use crate::output::terminal::{has_piped_input, is_input_a_pipe};
use crate::store::selection::{ManifestSource, Selection, Target};

pub const STANDARD_INPUT: &str = "-";

#[derive(Args, Clone, Default)]
pub struct Scope {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, default_value = "false", hide_default_value = true, hide_possible_values = true)]
    pub all_namespaces: bool,
    /// A label selector, such as app=web
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// A field selector, such as metadata.name!=web
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,
}

#[derive(Args, Clone, Default)]
pub struct SavedFiles {
    /// Read saved objects from a file, a folder or -, and contact no cluster; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// Also read the subfolders of folders
    #[arg(short = 'R', long)]
    pub recursive: bool,
}

#[derive(Args, Clone, Default)]
pub struct ManifestFlags {
    /// Manifests in a file, a folder or -; repeatable
    #[arg(short, long, value_name = "FILE", value_delimiter = ',')]
    pub filename: Vec<PathBuf>,
    /// Manifests as `kubectl kustomize DIR` builds them; not with -f or -R
    #[arg(short, long, value_name = "DIR", allow_hyphen_values = true)]
    pub kustomize: Option<PathBuf>,
}

impl ManifestFlags {
    pub fn is_empty(&self) -> bool {
        self.filename.is_empty() && self.kustomize.is_none()
    }

    fn source(&self, is_recursive: bool) -> Result<ManifestSource, Problem> {
        match &self.kustomize {
            None => Ok(ManifestSource::Files(self.filename.clone())),
            Some(_) if !self.filename.is_empty() => Err(usage("only one of -f and -k can be given", "drift -k prod")),
            Some(_) if is_recursive => Err(usage("-k cannot be used with -R", "drift -k prod")),
            Some(folder) => Ok(ManifestSource::Kustomization(folder.clone())),
        }
    }
}

// The arguments of a command that takes any TARGET, live or saved.
#[derive(Args, Default)]
pub struct TargetArguments {
    /// What `kubectl get` takes: TYPE [NAME...], TYPE/NAME... or TYPE,TYPE
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub manifests: ManifestFlags,
    #[command(flatten)]
    pub saved: SavedFiles,
}

impl TargetArguments {
    pub fn selection(&self) -> Result<Selection, Problem> {
        let selection = Selection {
            targets: parse(&self.targets)?,
            all_kinds: false,
            release: None,
            namespace: self.scope.namespace.clone().filter(|name| !name.is_empty()),
            all_namespaces: self.scope.all_namespaces,
            labels: self.scope.selector.clone(),
            fields: self.scope.field_selector.clone(),
            saved: self.saved.input.clone(),
            manifests: self.manifests.source(self.saved.recursive)?,
            recursive: self.saved.recursive,
        };
        if !selection.manifests.is_empty() && !selection.targets.is_empty() {
            let flag = if self.manifests.kustomize.is_some() { "-k" } else { "-f" };
            let problem = Problem::new(format!("{flag} names the objects, so it takes no TYPE or NAME"));
            return Err(problem.hint("leave those out; -l picks some of the manifests by their labels"));
        }
        usage_error(&selection).map_or(Ok(selection), |usage_error| Err(usage(usage_error, "deploy -A -l app=web")))
    }

    /// Selects every kind in a namespace, the cluster or some files. If none of those is named, it reads what is piped
    /// in.
    pub fn selection_of_all_kinds(&self) -> Result<Selection, Problem> {
        let mut saved = self.saved.clone();
        let has_scope = self.scope.namespace.is_some() || self.scope.all_namespaces || !saved.input.is_empty();
        if !has_scope && has_piped_input() {
            saved.input.push(STANDARD_INPUT.into());
        }

        let selection = Self { scope: self.scope.clone(), saved, ..Self::default() }.selection()?;
        Ok(Selection { all_kinds: true, ..selection })
    }

    /// Every kind, in the cluster or in saved objects. But saved objects without `-n` or `-A` are each selected as if
    /// they were named. An empty pipe may mean that the command before it failed, so it does not select the cluster.
    pub fn selection_without_target(&self) -> Result<Selection, Problem> {
        let has_namespace_flag = self.scope.namespace.is_some() || self.scope.all_namespaces;
        let has_input = !self.saved.input.is_empty() || has_piped_input();

        match (has_namespace_flag, has_input) {
            (false, false) if is_input_a_pipe() => {
                Err(usage("nothing was piped in: name a type or a namespace, or give -f, -k or -i", "drift -n shop"))
            }
            (_, false) => self.selection_of_all_kinds(),
            (_, true) => Ok(Selection { all_kinds: has_namespace_flag, ..self.selection_or_piped()? }),
        }
    }

    /// With nothing named, it selects what is piped in.
    pub fn selection_or_piped(&self) -> Result<Selection, Problem> {
        let mut selection = self.selection()?;
        if selection.targets.is_empty() && selection.manifests.is_empty() && !selection.is_offline() {
            if !has_piped_input() {
                return Err(usage(
                    "nothing to look at: name a type, give -f, -k or -i, or pipe objects in",
                    "cm test-cm",
                ));
            }
            selection.saved.push(STANDARD_INPUT.into());
        }
        Ok(selection)
    }
}

fn usage_error(selection: &Selection) -> Option<&'static str> {
    let Selection { all_namespaces, labels, fields, saved, manifests, .. } = selection;
    let has_names = selection.names_objects();
    let reads_files = !manifests.is_empty() || !saved.is_empty();
    let files = manifests.files().iter().chain(saved);

    let errors = [
        (has_names && *all_namespaces && saved.is_empty(), "an object cannot be fetched by name across all namespaces"),
        (has_names && (labels.is_some() || fields.is_some()), "a name cannot be combined with a selector"),
        (reads_files && fields.is_some(), "--field-selector is the server's, and cannot select from files"),
        (files.filter(|path| *path == STANDARD_INPUT).count() > 1, "standard input can only be read once"),
    ];
    errors.into_iter().find_map(|(applies, usage_error)| applies.then_some(usage_error))
}

/// Parses the operands of `kubectl get`: `cm a b`, `cm/a deploy/b` or `cm,deploy`.
pub fn parse(words: &[String]) -> Result<Vec<Target>, Problem> {
    match words {
        [] => Ok(Vec::new()),
        _ if words.iter().any(|word| word.contains('/')) => words.iter().map(|word| type_and_name(word)).collect(),
        [types, names @ ..] => types_and_names(types, names),
    }
}

fn type_and_name(word: &str) -> Result<Target, Problem> {
    if std::path::Path::new(word).is_file() {
        return Err(file_as_type_error(word));
    }
    match word.split_once('/') {
        Some((term, name)) if !term.is_empty() && !name.is_empty() && !name.contains('/') => {
            Ok(Target { term: term.into(), name: Some(name.into()) })
        }
        _ => Err(usage(format!("\"{word}\" is not TYPE/NAME, and the two forms cannot be mixed"), "cm/a deploy/b")),
    }
}

fn types_and_names(types: &str, names: &[String]) -> Result<Vec<Target>, Problem> {
    if [".yaml", ".yml", ".json"].iter().any(|ending| types.ends_with(ending)) {
        return Err(file_as_type_error(types));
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

fn file_as_type_error(word: &str) -> Problem {
    Problem::new(format!("\"{word}\" looks like a file, not a type"))
        .hint(format!("`-i {word}` reads it as saved objects; `-f {word}` fetches the live objects that it names"))
}

#[test]
fn operands_are_read_as_kubectl_get_reads_them() {
    let parsed = |line: &str| {
        let targets = parse(&line.split(' ').map(String::from).collect::<Vec<_>>()).ok()?;
        Some(targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" "))
    };

    assert_eq!(parsed("cm,deploy,cm a b").unwrap(), "cm/a cm/b deploy/a deploy/b");
    assert_eq!(parsed("cm/a deploy/b").unwrap(), "cm/a deploy/b");
    for invalid in ["cm/a b", "cm/", ",", "web.yaml"] {
        assert_eq!(parsed(invalid), None, "{invalid}");
    }
}
