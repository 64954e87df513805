//! Finds the paths and objects in a pasted server-side apply conflict. The text may have passed through kubectl, Helm,
//! Flux, Terraform and a CI log, each of which adds its own prefixes, colours, line breaks or quoting.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::Path;

use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::store::files::{self, unreadable};

/// A field that the error lists.
#[derive(Clone, Debug)]
pub struct PastedPath {
    /// `None` where the error names none.
    pub object: Option<PastedObject>,
    /// As the server spelled it.
    pub path: String,
}

/// An object, as far as the error identifies it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PastedObject {
    /// `None` where the error gives only the kind.
    pub group: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl PastedObject {
    pub fn is(&self, id: &Identity) -> bool {
        (&self.kind, &self.name) == (&id.kind, &id.name)
            && self.group.as_deref().is_none_or(|group| group == id.group())
            && (self.namespace.is_none() || id.namespace.is_none() || self.namespace == id.namespace)
    }

    /// Its type, as `kubectl get` takes it.
    pub fn term(&self) -> String {
        match self.group.as_deref() {
            None | Some("") => self.kind.to_lowercase(),
            Some(group) => format!("{}.{group}", self.kind.to_lowercase()),
        }
    }
}

impl fmt::Display for PastedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.term(), self.name)?;
        self.namespace.iter().try_for_each(|namespace| write!(formatter, " in {namespace}"))
    }
}

/// More than any build log, so that a wrong file cannot fill the memory.
const MAX_ERROR_BYTES: u64 = 64 << 20;

pub fn paths_in_file(file: &Path) -> Result<Vec<PastedPath>, Problem> {
    let about_file = |problem: Problem| problem.about(files::name_of(file));
    let paths = paths(&read(file).map_err(about_file)?);
    if paths.is_empty() {
        let hint = "paste the error from \"Apply failed with\" on; kubectl prints it to standard error";
        return Err(about_file(Problem::new("holds no conflict").hint(hint)));
    }
    Ok(paths)
}

fn read(file: &Path) -> Result<String, Problem> {
    let mut text = Vec::new();
    files::open(file)?.take(MAX_ERROR_BYTES + 1).read_to_end(&mut text).map_err(unreadable)?;
    if text.len() as u64 > MAX_ERROR_BYTES {
        return Err(Problem::new("is larger than the limit of 64 MiB"));
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// The paths as the server spelled them, in order and without repeats.
pub fn paths(pasted: &str) -> Vec<PastedPath> {
    let text = unquote(&unwrap_terraform(&strip_colours(pasted)));
    let (preamble, mut rest) = text.split_at(text.find("conflict").unwrap_or(text.len()));
    let mut object = object_named_in(preamble).flatten();
    let mut seen = HashSet::new();
    let mut paths = Vec::new();

    while let Some(space) = rest.find(" .") {
        let (before, from_path) = rest.split_at(space + 1);
        let (path, after) = from_path.split_at(path_length(from_path));
        let path = path.trim_end_matches(['.', ':']);

        object = object_named_in(before).unwrap_or(object);
        if introduces_a_path(before) && starts_with_a_name(path) && seen.insert((object.clone(), path)) {
            paths.push(PastedPath { object: object.clone(), path: path.into() });
        }
        rest = after;
    }
    paths
}

/// `None` unless a new error starts in `text`. `Some(None)` if that error names no object, as kubectl's do not.
fn object_named_in(text: &str) -> Option<Option<PastedObject>> {
    let (before, _) = text.rsplit_once("Apply failed with")?;
    let line = before.rsplit('\n').next()?;
    Some(named_by_version_and_kind(line).or_else(|| named_by_kind(line)))
}

/// Helm's `applying object NAMESPACE/NAME GROUP/VERSION, Kind=KIND:`.
fn named_by_version_and_kind(line: &str) -> Option<PastedObject> {
    let (before, kind) = line.rsplit_once(", Kind=")?;
    let mut words = before.rsplit(' ');
    let (api_version, (namespace, name)) = (words.next()?, words.next()?.split_once('/')?);

    Some(PastedObject {
        group: Some(api_version.split_once('/')?.0.into()),
        kind: kind.split(':').next()?.into(),
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        name: name.into(),
    })
}

/// Flux's `KIND/NAMESPACE/NAME dry-run failed` or `apply failed`.
fn named_by_kind(line: &str) -> Option<PastedObject> {
    let (before, _) = line.rsplit_once(" dry-run failed").or_else(|| line.rsplit_once(" apply failed"))?;
    let reference = before.rsplit([' ', '"', '\'', '=', '\t']).next()?;

    let (kind, location) = reference.split_once('/').filter(|_| reference.starts_with(char::is_uppercase))?;
    let (namespace, name) =
        location.split_once('/').map_or((None, location), |(namespace, name)| (Some(namespace), name));
    Some(PastedObject { group: None, kind: kind.into(), namespace: namespace.map(String::from), name: name.into() })
}

/// One conflict ends `...: .path`; several are listed as `- .path`.
fn introduces_a_path(text: &str) -> bool {
    text.trim_end_matches(' ').ends_with([':', '-'])
}

fn starts_with_a_name(path: &str) -> bool {
    path.chars().nth(1).is_some_and(char::is_alphabetic)
}

fn strip_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_string();

    // An escape sequence ends with its first letter.
    plain.extend(parts.filter_map(|part| part.split_once(char::is_alphabetic)).map(|(_, rest)| rest));
    plain
}

/// Terraform folds each paragraph of an error at any space, and draws a box around it unless colours are off.
fn unwrap_terraform(text: &str) -> String {
    const BOX: char = '│';
    if !text.contains(BOX) && !text.contains(".tf line ") {
        return text.into();
    }

    // What stands before the box is a log's own prefix.
    let lines = text.lines().map(|line| line.split_once(BOX).map_or(line, |(_, inside)| inside).trim());
    let mut joined = String::new();
    for line in lines {
        let starts_paragraph = line.is_empty() || line.starts_with("Error: ");
        joined.extend([if starts_paragraph { "\n" } else { " " }, line]);
    }
    joined
}

/// Undoes one level of quoting for as long as the quote before the manager's name is still escaped.
fn unquote(text: &str) -> String {
    let mut text = text.replace("&#34;", "\"").replace("&quot;", "\"");
    while text.contains(" with \\") || text.contains(":\\n- .") {
        text = unescape(&text);
    }
    text
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, escape)) = text.split_once('\\') {
        plain.push_str(before);

        if let Some(rest) = escape.strip_prefix("u0022") {
            plain.push('"');
            text = rest;
        } else {
            let mut rest = escape.chars();
            plain.extend(rest.next().map(|c| if matches!(c, 'n' | 'r' | 't') { '\n' } else { c }));
            text = rest.as_str();
        }
    }
    plain + text
}

/// Where in a path the scan of [`path_length`] is.
#[derive(Clone, Copy)]
enum PathState {
    Names,
    Brackets,
    Quotes,
    AfterBackslash,
}

/// A path ends at white space or punctuation, except inside its brackets.
fn path_length(text: &str) -> usize {
    let mut state = PathState::Names;
    for (at, c) in text.char_indices() {
        state = match (state, c) {
            (_, '\n') => return at,
            (PathState::Names, c) if c.is_whitespace() || "\"',;)]}`".contains(c) => return at,
            (PathState::Names, '[') | (PathState::Quotes, '"') => PathState::Brackets,
            (PathState::Brackets, ']') => PathState::Names,
            (PathState::Brackets, '"') | (PathState::AfterBackslash, _) => PathState::Quotes,
            (PathState::Quotes, '\\') => PathState::AfterBackslash,
            (unchanged, _) => unchanged,
        };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    const SEVERAL: &str = "error: Apply failed with 3 conflicts: conflicts with \"kubectl-set\" using apps/v1:\n\
        - .spec.containers[name=\"a ]b\"].image\n- .metadata.labels.app.kubernetes.io/name\n\
        conflicts with \"kubectl\" with subresource \"scale\" using apps/v1:\n- .spec.replicas\n\
        Please review the fields above--they currently have other managers.";
    const EXPECTED: [&str; 3] =
        [".spec.containers[name=\"a ]b\"].image", ".metadata.labels.app.kubernetes.io/name", ".spec.replicas"];

    fn paths(pasted: &str) -> Vec<String> {
        super::paths(pasted).into_iter().map(|pasted| pasted.path).collect()
    }

    #[test]
    fn each_path_goes_with_the_object_that_its_error_names() {
        let conflict = r#"Apply failed with 1 conflict: conflict with "ci" using v1: .data.a"#;
        let pasted = format!(
            "Error: conflict occurred while applying object shop/a /v1, Kind=ConfigMap: {conflict} && \
             conflict occurred while applying object /system:b example.com/v1, Kind=Widget: {conflict}\n\
             error: {conflict}\n\
             failed: ConfigMap/shop/c dry-run failed (Conflict): {conflict}\n\
             msg=\"Namespace/d apply failed, error: {conflict}\""
        );

        let objects: Vec<_> =
            super::paths(&pasted).into_iter().map(|one| one.object.map(|it| it.to_string())).collect();
        let expected = [Some("configmap/a in shop"), Some("widget.example.com/system:b"), None];
        let expected = expected.into_iter().chain([Some("configmap/c in shop"), Some("namespace/d")]);
        assert_eq!(objects, expected.map(|name| name.map(String::from)).collect::<Vec<_>>());
    }

    /// As Terraform prints `detail` on a screen of `width` columns.
    fn diagnostic(detail: &str, width: usize, margin: &str) -> String {
        let head = ["Error: There was a field manager conflict", "", "  on main.tf line 3, in resource:", "", ""];
        let mut lines = head.map(String::from).to_vec();
        for word in detail.split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < width) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.into()),
            }
        }
        lines.iter().map(|line| format!("{margin}{}\n", line.trim_start())).collect()
    }

    #[test]
    fn terraforms_error_gives_the_same_paths_wherever_it_is_folded() {
        let single = r#"Apply failed with 1 conflict: conflict with "ci" using v1: .spec.containers[name="a"].image"#;
        let by_helm = format!("conflict occurred while applying object shop/a /v1, Kind=Pod: {single}");
        let with_objects = |text: &str| -> Vec<_> {
            super::paths(text).into_iter().map(|one| (one.object.map(|it| it.to_string()), one.path)).collect()
        };

        for plain in [single, SEVERAL, &by_helm] {
            let detail = format!("The API returned the following conflict: {}", serde_json::json!(plain));
            assert!(!with_objects(plain).is_empty());
            for (width, margin) in (20..160).flat_map(|width| ["", "│ ", "12:00:01 │ "].map(|margin| (width, margin)))
            {
                let printed = diagnostic(&detail, width, margin);
                assert_eq!(with_objects(&printed), with_objects(plain), "{printed}");
            }
        }
    }

    #[test]
    fn finds_paths_through_prefixes_colours_and_quoting() {
        let quoted = |text: &str| serde_json::json!({"error": text}).to_string();
        let prefixed: String =
            SEVERAL.lines().map(|line| format!("12:00:01 [deploy] \x1b[31m{line}\x1b[0m\r\n")).collect();
        for text in [SEVERAL.into(), prefixed, quoted(SEVERAL), quoted(&quoted(SEVERAL)), SEVERAL.replace('\n', " ")] {
            assert_eq!(paths(&text), EXPECTED, "{text}");
        }
        let single =
            r#"level=WARN error="Apply failed with 1 conflict: conflict with \"ci\" using v1: .data.key" && x: ./run"#;
        assert_eq!(paths(single), [".data.key"]);
        assert!(paths("error: .spec.replicas is invalid").is_empty());
    }
}
