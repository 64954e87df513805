//! The operands of `kubectl get`: `cm a b`, `cm/a deploy/b`, `cm,deploy`.

use super::usage::usage;
use crate::engine::Target;
use crate::model::problem::Problem;

pub fn parse(words: &[String]) -> Result<Vec<Target>, Problem> {
    match words {
        [] => Ok(Vec::new()),
        _ if words.iter().any(|word| word.contains('/')) => words.iter().map(|word| type_and_name(word)).collect(),
        [types, names @ ..] => types_and_names(types, names),
    }
}

fn type_and_name(word: &str) -> Result<Target, Problem> {
    if std::path::Path::new(word).is_file() {
        return Err(is_a_file(word));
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
