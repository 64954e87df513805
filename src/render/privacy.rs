//! Decides which of an object's values may be shown.

use serde_json::Value;

use crate::model::object::{LAST_APPLIED, Object};
use crate::model::path::Element;
use crate::model::problem::Note;
use crate::model::server_syntax::go_quoted;
use crate::model::value::{from_base64, to_base64};

pub const HIDDEN: &str = "<hidden>";

#[derive(Default, PartialEq)]
enum Kind {
    /// `--show-secrets`.
    #[default]
    Open,
    Ordinary,
    Secret,
    /// A ConfigMap in which Helm stores a release, with the Secrets of its manifest.
    HelmRelease,
}

#[derive(Default)]
pub struct Privacy {
    kind: Kind,
    /// Every spelling in which a hidden value may be echoed, longest first.
    spellings: Vec<String>,
}

impl Privacy {
    /// `copies` are the live object, its manifest, or any other states of one object.
    pub fn of<'a>(copies: impl IntoIterator<Item = &'a Object>, show_secrets: bool) -> Self {
        if show_secrets {
            return Self::default();
        }
        let mut privacy = Self { kind: Kind::Ordinary, spellings: Vec::new() };
        for object in copies {
            // A manifest may misspell the version. Another group's kind of that name keeps its values in a spec.
            if object.id.kind.eq_ignore_ascii_case("secret")
                && (!object.id.group().contains('.') || object.body.get("spec").is_none())
            {
                privacy.kind = Kind::Secret;
                for body in [&object.body, &object.last_applied().flatten().unwrap_or_default()] {
                    let contents = body.as_object().into_iter().flatten().filter(|(name, _)| !is_public(name));
                    contents.for_each(|(_, value)| privacy.learn(value));
                }
            } else if object.id.is_core("ConfigMap") && object.body["metadata"]["labels"]["owner"] == "helm" {
                privacy.kind = Kind::HelmRelease;
            }
        }
        privacy.spellings.retain(|spelling| !spelling.is_empty());
        privacy.spellings.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        privacy.spellings.dedup();
        privacy
    }

    fn learn(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => fields.values().for_each(|value| self.learn(value)),
            Value::Array(items) => items.iter().for_each(|value| self.learn(value)),
            Value::String(text) => {
                let decoded = from_base64(text).and_then(|bytes| String::from_utf8(bytes).ok());
                self.spellings.push(to_base64(text));
                for text in decoded.iter().chain([text]) {
                    let inner = |quoted: String| quoted[1..quoted.len() - 1].to_string();
                    self.spellings.extend([
                        text.trim().into(),
                        inner(go_quoted(text)),
                        inner(Value::from(&**text).to_string()),
                    ]);
                }
            }
            Value::Number(_) | Value::Bool(_) => self.spellings.push(value.to_string()),
            Value::Null => {}
        }
    }

    /// `value`, which stands at `path`, unless all or part of it must be hidden.
    pub fn show<'v>(&self, path: &[Element], value: &'v Value) -> Option<&'v Value> {
        (!self.hides(&path.iter().take(3).map(Element::name).collect::<smallvec::SmallVec<[_; 3]>>(), value))
            .then_some(value)
    }

    fn hides(&self, names: &[Option<&str>], value: &Value) -> bool {
        match (names, value) {
            _ if self.kind == Kind::Open => false,
            ([] | [Some("metadata")] | [Some("metadata"), Some("annotations")], Value::Object(fields)) => {
                fields.iter().any(|(name, value)| self.hides(&[names, &[Some(name)]].concat(), value))
            }
            ([Some("metadata"), Some("annotations"), Some(key)], _) => {
                self.hides_annotation(key, value.as_str().unwrap_or("{"))
            }
            ([Some("data")] | [Some("data"), Some("release")], _) if self.kind == Kind::HelmRelease => true,
            ([first, ..], _) => self.kind == Kind::Secret && !first.is_some_and(is_public),
            ([], _) => self.kind == Kind::Secret,
        }
    }

    /// Many tools keep a copy of what they applied in an annotation, some of them compressed.
    fn hides_annotation(&self, key: &str, text: &str) -> bool {
        if self.kind != Kind::Secret {
            return key == LAST_APPLIED && text.contains(r#""kind":"Secret""#) && has_secret_values(text);
        }
        ["applied", "original", "token-secret.value"].iter().any(|word| key.contains(word))
            || text.trim_start().starts_with('{')
            || self.spellings.iter().any(|spelling| spelling.len() >= 6 && text.contains(spelling))
    }

    /// A plan's notes, some of which quote the server. Our own words are left alone: a gap in a known
    /// sentence would give a value away.
    pub fn notes(&self, notes: &[Note]) -> Vec<Note> {
        let quotes_server = |note: &Note| matches!(note.code, "server-warning" | "second-apply-fails");
        notes
            .iter()
            .map(
                |note| if quotes_server(note) { Note::new(note.code, self.scrub(&note.message)) } else { note.clone() },
            )
            .collect()
    }

    /// A message from a server or a webhook, without the values that it quotes.
    pub fn scrub(&self, message: &str) -> String {
        if self.kind != Kind::Secret {
            return message.into();
        }
        // A dump of the object can be spelled in any way, so it goes whole.
        let mut message = match ["{", "map[", "[]byte", "[]uint8"].iter().filter_map(|mark| message.find(mark)).min() {
            Some(start) => format!("{}\0", &message[..start]),
            None => message.into(),
        };
        for spelling in &self.spellings {
            message =
                if spelling.len() >= 4 { message.replace(spelling, "\0") } else { replace_word(&message, spelling) };
        }
        message.replace('\0', HIDDEN)
    }
}

fn has_secret_values(json: &str) -> bool {
    fn within(value: &Value) -> bool {
        match value {
            Value::Object(fields) => {
                let has_values = fields.contains_key("data") || fields.contains_key("stringData");
                (has_values && value["kind"] == "Secret") || fields.values().any(within)
            }
            Value::Array(items) => items.iter().any(within),
            _ => false,
        }
    }
    serde_json::from_str(json).map_or(true, |value| within(&value))
}

fn is_public(top_level_field: &str) -> bool {
    matches!(top_level_field, "apiVersion" | "kind" | "metadata" | "type" | "immutable")
}

/// A very short value is replaced only where it stands alone, or no message would survive.
fn replace_word(message: &str, word: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in message.match_indices(word) {
        let end = start + word.len();
        if !message[..start].ends_with(char::is_alphanumeric) && !message[end..].starts_with(char::is_alphanumeric) {
            result.extend([&message[copied..start], "\0"]);
            copied = end;
        }
    }
    result + &message[copied..]
}
