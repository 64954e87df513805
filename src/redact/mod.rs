//! Decides which of an object's values and keys may be shown.

pub mod credentials;
mod redacted;
mod repeats;

use std::cell::OnceCell;

use serde_json::Value;

use self::credentials::{CredentialScreen, HIDDEN, without_credentials};
use self::redacted::ChangeFields;
pub use self::redacted::Redacted;
use self::repeats::Echoes;
use crate::deployers::stores_release;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, LAST_APPLIED, Object, last_applied_of};
use crate::model::path::{Element, Path};
use crate::model::problem::Problem;
use crate::model::value::parse_json;

/// How much is kept from the output.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    /// The values of Secrets, and the credentials in any kind.
    Hidden,
    /// `--show-secrets`.
    Shown,
}

impl Secrets {
    /// A message that belongs to no one object.
    pub fn screen(self, message: &str) -> String {
        if self == Self::Hidden { without_credentials(message) } else { message.into() }
    }

    /// Whether something was taken out of this output.
    pub fn are_hidden_in(self, output: &str) -> bool {
        self == Self::Hidden && output.contains(HIDDEN.trim_end_matches('>'))
    }

    /// Its command is our own, and has to run as it is.
    pub fn screen_problem(self, problem: Problem) -> Problem {
        let hint = problem.hint.map(|hint| self.screen(&hint));
        Problem { message: self.screen(&problem.message), hint, ..problem }
    }
}

/// Where an object keeps what must not be printed.
#[derive(Clone, Copy, PartialEq)]
enum Confidence {
    /// The user has asked for everything.
    Waived,
    Nowhere,
    /// Everything but the fields that say what the Secret is.
    Secret,
    /// Helm's release in a ConfigMap, which has the Secrets of its manifest.
    Release,
}

impl Confidence {
    fn of(object: &Object, others: &[&Value]) -> Self {
        // A manifest may misspell the version. Another group's kind of that name keeps its values in a spec.
        let is_core = !object.id.group().contains('.') || object.body.get("spec").is_none();
        if object.id.kind.eq_ignore_ascii_case("secret") && is_core {
            Self::Secret
        } else if others.iter().chain([&&object.body]).any(|body| stores_release(&object.id, body)) {
            Self::Release
        } else {
            Self::Nowhere
        }
    }

    fn keeps_something(self) -> bool {
        matches!(self, Self::Secret | Self::Release)
    }

    /// Whether a value at `path` is, or can hold, what is kept.
    fn covers(self, path: &[Element]) -> bool {
        let name = |depth: usize| path.get(depth).map(Element::name);
        match self {
            Self::Waived | Self::Nowhere => false,
            Self::Secret => !matches!(name(0), Some(Some("apiVersion" | "kind" | "metadata" | "type" | "immutable"))),
            Self::Release => {
                matches!((name(0), name(1)), (None, _) | (Some(Some("data")), None | Some(Some("release"))))
            }
        }
    }
}

pub struct Redactor<'a> {
    confidence: Confidence,
    copies: Vec<&'a Value>,
    echoes: OnceCell<Echoes>,
    /// `None` where credentials are shown.
    credentials: Option<CredentialScreen<'a>>,
}

impl<'a> Redactor<'a> {
    pub fn new(object: &'a Object, mut copies: Vec<&'a Value>, secrets: Secrets) -> Self {
        let confidence = if secrets == Secrets::Shown { Confidence::Waived } else { Confidence::of(object, &copies) };
        copies.push(&object.body);
        let credentials = (secrets == Secrets::Hidden).then(|| CredentialScreen::new(copies.clone()));
        Self { confidence, copies, echoes: OnceCell::new(), credentials }
    }

    /// `value`, which stands at `path`. A Secret's is hidden whole, and a credential is replaced where it stands.
    pub fn value(&self, path: &[Element], value: &Value) -> Redacted<Value> {
        match &self.credentials {
            _ if self.hides(path, value) => Redacted::HIDDEN,
            Some(credentials) => Redacted(Some(credentials.value(path, value))),
            None => Redacted(Some(value.clone())),
        }
    }

    /// A change from the first of `values` to the second. `name` must be made from a redacted path.
    pub fn change(
        &self,
        path: &Path,
        name: String,
        kind: ChangeKind,
        values: [Option<&Value>; 2],
        normalised: Option<[Value; 2]>,
    ) -> Redacted<Change> {
        let [before, after] = self.before_and_after(path, values);
        let normalised = normalised.and_then(|[before, after]| {
            let [before, after] = self.before_and_after(path, [Some(&before), Some(&after)]);
            Some([before?, after?])
        });
        Redacted(ChangeFields { path: self.path(path), name, kind, before, after, normalised })
    }

    /// The two are redacted together, so that a credential that differs between them is marked as changed.
    fn before_and_after(&self, path: &Path, [before, after]: [Option<&Value>; 2]) -> [Option<Redacted<Value>>; 2] {
        match (&self.credentials, before, after) {
            (Some(credentials), Some(before), Some(after)) if !self.hides(path, before) && !self.hides(path, after) => {
                credentials.change(path, before, after).map(|value| Some(Redacted(Some(value))))
            }
            _ => [before, after].map(|value| value.map(|value| self.value(path, value))),
        }
    }

    /// Whether a field is named as a credential or holds one, and that is hidden.
    pub fn hides_credential(&self, path: &Path, value: Option<&Value>) -> bool {
        self.credentials.as_ref().is_some_and(|credentials| {
            CredentialScreen::is_named_so(path) || value.is_some_and(|value| credentials.value(path, value) != *value)
        })
    }

    /// Whether the path as it is shown lacks a credential, and so names no field.
    pub fn hides_credential_in(&self, path: &Path) -> bool {
        self.credentials.is_some() && self.path(path) != *path
    }

    /// Whether the values of this object, or of another that it leads to, are hidden.
    pub fn keeps_values_of(&self, id: &Identity) -> bool {
        self.confidence.keeps_something() || (self.confidence != Confidence::Waived && id.is_core("Secret"))
    }

    pub fn path(&self, path: &Path) -> Path {
        Path((1..=path.len()).map(|length| self.last_step(&path[..length])).collect())
    }

    /// A typing slip, such as `a:password` in YAML, turns a value into a key.
    pub fn last_step(&self, path: &[Element]) -> Element {
        match path.last() {
            Some(step) if !self.confidence.covers(path) || is_valid_key(step) => {
                self.credentials.as_ref().map_or_else(|| step.clone(), |credentials| credentials.step(path, step))
            }
            _ => Element::field(HIDDEN),
        }
    }

    /// A message from a server or a webhook, without the values that it quotes.
    pub fn scrub(&self, message: &str) -> String {
        if self.confidence.keeps_something() {
            self.scrub_credentials(&self.echoes().scrub(message, HIDDEN))
        } else {
            self.scrub_credentials(message)
        }
    }

    pub fn scrub_credentials(&self, message: &str) -> String {
        self.credentials.as_ref().map_or_else(|| message.into(), |credentials| credentials.scrub(message))
    }

    /// A sentence of our own around text from outside. Only what looks like a credential goes, and not its echoes.
    pub fn screen(&self, sentence: String) -> String {
        if self.credentials.is_some() { without_credentials(&sentence) } else { sentence }
    }

    fn hides(&self, path: &[Element], value: &Value) -> bool {
        if self.confidence == Confidence::Waived {
            return false;
        }
        let names: smallvec::SmallVec<[_; 3]> = path.iter().take(3).map(Element::name).collect();

        self.confidence.covers(path)
            || match names[..] {
                [] => self.hides_annotations(&value["metadata"]["annotations"]),
                [Some("metadata")] => self.hides_annotations(&value["annotations"]),
                [Some("metadata"), Some("annotations")] => self.hides_annotations(value),
                [Some("metadata"), Some("annotations"), Some(key)] => self.hides_annotation(key, value),
                _ => false,
            }
    }

    fn hides_annotations(&self, annotations: &Value) -> bool {
        annotations.as_object().into_iter().flatten().any(|(key, value)| self.hides_annotation(key, value))
    }

    /// Many tools keep a copy of what they applied in an annotation, some of them compressed.
    fn hides_annotation(&self, key: &str, value: &Value) -> bool {
        let text = value.as_str().unwrap_or("{");
        if !self.confidence.keeps_something() {
            return key == LAST_APPLIED && embeds_secret(text);
        }

        let suggests_copy = ["applied", "original", "token-secret.value"].iter().any(|word| key.contains(word));
        suggests_copy || text.trim_start().starts_with('{') || self.echoes().occur_in(text)
    }

    fn echoes(&self) -> &Echoes {
        self.echoes.get_or_init(|| {
            let annotated: Vec<_> = self.copies.iter().filter_map(|copy| last_applied_of(copy)).collect();

            let mut kept = Vec::new();
            for copy in self.copies.iter().copied().chain(&annotated) {
                self.collect_kept(copy, &mut Path::default(), &mut kept);
            }
            Echoes::of(kept)
        })
    }

    fn collect_kept(&self, value: &Value, path: &mut Path, kept: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                for (name, value) in fields {
                    path.push(Element::field(name));
                    if self.confidence.covers(path) {
                        kept.extend(path.last().filter(|step| !is_valid_key(step)).map(|_| name.clone()));
                        self.collect_kept(value, path, kept);
                    }
                    path.pop();
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect_kept(item, path, kept)),
            Value::String(text) => kept.push(text.clone()),
            Value::Number(_) | Value::Bool(_) => kept.push(value.to_string()),
            Value::Null => {}
        }
    }
}

fn is_valid_key(step: &Element) -> bool {
    match step {
        Element::Field(name) => name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)),
        Element::Index(_) => true,
        Element::Key(_) | Element::Value(_) | Element::Unknown(_) => false,
    }
}

/// Whether JSON holds a Secret with values, as the annotation of a resource that wraps manifests can.
fn embeds_secret(json: &str) -> bool {
    json.contains(r#""kind":"Secret""#) && parse_json(json.as_bytes()).map_or(true, |value| has_secret_values(&value))
}

fn has_secret_values(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            let has_values = fields.contains_key("data") || fields.contains_key("stringData");
            (has_values && value["kind"] == "Secret") || fields.values().any(has_secret_values)
        }
        Value::Array(items) => items.iter().any(has_secret_values),
        _ => false,
    }
}
