//! Decides what is hidden from the output, and is the only way from a value to output: see [`Redacted`].
//!
//! A [`Redactor`] serves one object. It hides the values of a Secret or a Helm release whole, together with their
//! copies in annotations and messages. In any other value, `credentials` hides only the passwords, tokens and keys.
//! `--show-secrets` turns both off.

pub mod credentials;
mod known_values;
mod redacted;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::credentials::SharedCredentials;
use self::credentials::{CredentialRedactor, HIDDEN, without_credentials};
use self::known_values::KnownValues;
use self::redacted::ChangeFields;
pub use self::redacted::Redacted;
use crate::deployers::helm::stores_release;
use crate::model::change::{Change, ChangeKind};
use crate::model::object::{Identity, LAST_APPLIED, Object, last_applied_of};
use crate::model::path::{Element, Path};
use crate::model::problem::Problem;
use crate::model::value::parse_json;

/// Whether secrets are hidden in this run.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    /// Hides the values of Secrets, and the credentials in any kind.
    Hidden,
    /// `--show-secrets`.
    Shown,
}

impl Secrets {
    /// Redacts a message that belongs to no one object.
    pub fn hide_credentials(self, message: &str) -> String {
        if self == Self::Hidden { without_credentials(message) } else { message.into() }
    }

    /// Whether `output` has a placeholder of ours.
    pub fn are_hidden_in(self, output: &str) -> bool {
        self == Self::Hidden && output.contains(HIDDEN.trim_end_matches('>'))
    }

    /// Redacts the message and the hint. The command is our own, and must stay runnable.
    pub fn redact_problem(self, problem: Problem) -> Problem {
        let hint = problem.hint.map(|hint| self.hide_credentials(&hint));
        Problem { message: self.hide_credentials(&problem.message), hint, ..problem }
    }
}

/// Redacts the values, paths and messages of one object.
pub struct Redactor<'a> {
    sensitivity: Sensitivity,
    /// Every state of the object that was read. What is secret in one is hidden in all.
    states: Vec<&'a Value>,
    /// The values that are hidden whole, collected only when some text has to be searched for them.
    known_values: OnceCell<KnownValues>,
    /// `None` under `--show-secrets`.
    credentials: Option<CredentialRedactor<'a>>,
}

impl<'a> Redactor<'a> {
    pub fn new(object: &'a Object, mut states: Vec<&'a Value>, secrets: Secrets) -> Self {
        let sensitivity =
            if secrets == Secrets::Shown { Sensitivity::ShowSecrets } else { Sensitivity::of(object, &states) };
        states.push(&object.body);
        let credentials = (secrets == Secrets::Hidden).then(|| CredentialRedactor::new(states.clone()));
        Self { sensitivity, states, known_values: OnceCell::new(), credentials }
    }

    /// Also hides these where the object repeats them. Call it before anything is redacted.
    pub fn add_shared(&mut self, shared: impl IntoIterator<Item = Arc<SharedCredentials>>) {
        if let Some(credentials) = &mut self.credentials {
            credentials.shared.extend(shared);
        }
    }

    /// Redacts the value at `path`. A Secret's is hidden whole, and a credential is replaced where it stands.
    pub fn value(&self, path: &[Element], value: &Value) -> Redacted<Value> {
        match &self.credentials {
            _ if self.hides(path, value) => Redacted::HIDDEN,
            Some(credentials) => Redacted(Some(credentials.value(path, value))),
            None => Redacted(Some(value.clone())),
        }
    }

    /// The same, but faster, for a value that is a part of the object itself.
    pub fn own_value(&self, path: &[Element], value: &Value) -> Redacted<Value> {
        match &self.credentials {
            Some(credentials) if !self.hides(path, value) => Redacted(Some(credentials.own_value(path, value))),
            _ => self.value(path, value),
        }
    }

    /// Redacts a whole manifest. Unlike [`Self::value`] it keeps the keys of a map that is hidden whole, each with a
    /// placeholder. So nothing was hidden if the result equals the manifest.
    pub fn manifest(&self, manifest: &Value) -> Redacted<Value> {
        Redacted(Some(self.with_placeholders(&mut Path::default(), manifest)))
    }

    fn with_placeholders(&self, path: &mut Path, value: &Value) -> Value {
        let fields = match (self.value(path, value).0, value) {
            (Some(visible), _) => return visible,
            (None, Value::Object(fields)) => fields,
            (None, _) => return HIDDEN.into(),
        };

        let mut redacted = Map::new();
        for (name, child) in fields {
            path.push(Element::field(name));
            let key = self.last_element(path).name().unwrap_or(HIDDEN).into();
            redacted.insert(key, self.with_placeholders(path, child));
            path.pop();
        }
        redacted.into()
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
            CredentialRedactor::is_credential_path(path)
                || value.is_some_and(|value| credentials.value(path, value) != *value)
        })
    }

    /// Whether a part of the path is hidden, so that the printed path no longer selects the field.
    pub fn hides_part_of_path(&self, path: &Path) -> bool {
        self.credentials.is_some() && self.path(path) != *path
    }

    /// Whether the values of this object, or of another that it leads to, are hidden.
    pub fn hides_values_of(&self, id: &Identity) -> bool {
        self.sensitivity.has_secrets() || (self.sensitivity != Sensitivity::ShowSecrets && id.is_core("Secret"))
    }

    pub fn path(&self, path: &Path) -> Path {
        Path((1..=path.len()).map(|length| self.last_element(&path[..length])).collect())
    }

    /// Redacts the last element of `path`. An invalid key of a Secret is hidden, because a typing slip such as
    /// `a:password` in YAML turns a value into a key.
    pub fn last_element(&self, path: &[Element]) -> Element {
        match path.last() {
            Some(step) if !self.sensitivity.covers(path) || is_valid_key(step) => {
                self.credentials.as_ref().map_or_else(|| step.clone(), |credentials| credentials.element(path, step))
            }
            _ => Element::field(HIDDEN),
        }
    }

    /// Redacts a message from a server or a webhook, which can quote any of the object's hidden values.
    pub fn hide_quoted_values(&self, message: &str) -> String {
        if self.sensitivity.has_secrets() {
            self.hide_quoted_credentials(&self.known_values().replace_in_message(message, HIDDEN))
        } else {
            self.hide_quoted_credentials(message)
        }
    }

    /// Redacts text that can quote the object's credentials, but not the values of a Secret.
    pub fn hide_quoted_credentials(&self, message: &str) -> String {
        self.credentials.as_ref().map_or_else(|| message.into(), |credentials| credentials.message(message))
    }

    /// Redacts a sentence of our own around text from outside. The object's values are not searched for, because a gap
    /// in our own words would reveal one.
    pub fn hide_credentials(&self, sentence: String) -> String {
        if self.credentials.is_some() { without_credentials(&sentence) } else { sentence }
    }

    /// Whether the value is hidden whole.
    fn hides(&self, path: &[Element], value: &Value) -> bool {
        if self.sensitivity == Sensitivity::ShowSecrets {
            return false;
        }
        if path.first().is_some_and(|first| first.name() != Some("metadata")) {
            return self.sensitivity.covers(path);
        }
        let names: smallvec::SmallVec<[_; 3]> = path.iter().take(3).map(Element::name).collect();

        self.sensitivity.covers(path)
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
        if !self.sensitivity.has_secrets() {
            return key == LAST_APPLIED && embeds_secret(text);
        }

        let suggests_copy = ["applied", "original", "token-secret.value"].iter().any(|word| key.contains(word));
        suggests_copy || text.trim_start().starts_with('{') || self.known_values().occur_in(text)
    }

    fn known_values(&self) -> &KnownValues {
        self.known_values.get_or_init(|| {
            let annotated: Vec<_> = self.states.iter().filter_map(|state| last_applied_of(state)).collect();

            let mut values = Vec::new();
            for state in self.states.iter().copied().chain(annotated.iter().map(Rc::as_ref)) {
                self.collect_secrets(state, &mut Path::default(), &mut values);
            }
            KnownValues::of(values)
        })
    }

    fn collect_secrets(&self, value: &Value, path: &mut Path, values: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                for (name, value) in fields {
                    path.push(Element::field(name));
                    if self.sensitivity.covers(path) {
                        values.extend(path.last().filter(|step| !is_valid_key(step)).map(|_| name.clone()));
                        self.collect_secrets(value, path, values);
                    }
                    path.pop();
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect_secrets(item, path, values)),
            Value::String(text) => values.push(text.clone()),
            Value::Number(_) | Value::Bool(_) => values.push(value.to_string()),
            Value::Null => {}
        }
    }
}

/// Which fields of an object are hidden whole.
#[derive(Clone, Copy, PartialEq)]
enum Sensitivity {
    /// None, because the user gave `--show-secrets`.
    ShowSecrets,
    /// None, because the object is neither of the kinds below.
    Ordinary,
    /// Everything but the fields that say what the Secret is.
    Secret,
    /// The release in one of Helm's ConfigMaps, whose manifest can have Secrets.
    HelmRelease,
}

impl Sensitivity {
    fn of(object: &Object, others: &[&Value]) -> Self {
        // A manifest may misspell the version. Another group's kind of that name keeps its values in a spec.
        let is_core = !object.id.group().contains('.') || object.body.get("spec").is_none();
        if object.id.kind.eq_ignore_ascii_case("secret") && is_core {
            Self::Secret
        } else if others.iter().chain([&&object.body]).any(|body| stores_release(&object.id, body)) {
            Self::HelmRelease
        } else {
            Self::Ordinary
        }
    }

    fn has_secrets(self) -> bool {
        matches!(self, Self::Secret | Self::HelmRelease)
    }

    /// Whether the value at `path` is hidden whole, or can contain a field that is.
    fn covers(self, path: &[Element]) -> bool {
        let name = |depth: usize| path.get(depth).map(Element::name);
        match self {
            Self::ShowSecrets | Self::Ordinary => false,
            Self::Secret => !matches!(name(0), Some(Some("apiVersion" | "kind" | "metadata" | "type" | "immutable"))),
            Self::HelmRelease => {
                matches!((name(0), name(1)), (None, _) | (Some(Some("data")), None | Some(Some("release"))))
            }
        }
    }
}

/// Whether this could be a key of a Secret or a ConfigMap.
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
