//! Paths as people type them: ours, the server's, `containers[app]`, or just the tail.
//!
//! The server's spelling cannot be parsed alone (`.data.a.b` may be one key or two), so the text is
//! never parsed: each real path tries to consume it.

use serde_json::Value;

use super::path::{Element, Path};
use super::{server_syntax, value};

#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    /// Text that starts with a well-known top-level field is never read as a tail.
    from_root: bool,
}

/// How a selector reaches a path. A better fit is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    None,
    Tail,
    Whole,
}

/// A path, with what a selector may need to know beyond its steps.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub path: &'a [Element],
    /// The value, if it is owned as one. A path that goes on into it selects it.
    pub atomic: Option<&'a Value>,
    /// The object, to count list positions in.
    pub root: &'a Value,
}

impl Selector {
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        let text = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text);
        // JSONPath escapes the dots in a name.
        let text = if text.contains('"') { text.to_string() } else { text.replace("\\.", ".") };
        let first = text.strip_prefix('.').and_then(|rest| rest.split(['.', '[']).next());
        Self { from_root: matches!(first, Some("" | "metadata" | "spec" | "status" | "data")), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fit(&self, candidate: Candidate) -> Fit {
        if self.text == "." || self.consumes(&self.text, 0, candidate) {
            return Fit::Whole;
        }
        let is_tail = !self.from_root
            && ((1..candidate.path.len()).any(|start| self.consumes(&self.text, start, candidate))
                || candidate.atomic.is_some_and(|value| self.starts_inside(value)));
        if is_tail { Fit::Tail } else { Fit::None }
    }

    fn consumes(&self, rest: &str, depth: usize, candidate: Candidate) -> bool {
        let Some(element) = candidate.path.get(depth) else {
            return candidate.atomic.is_some_and(value::is_collection);
        };
        let position = || {
            let list = Path(candidate.path[..depth].to_vec()).find(candidate.root)?;
            let item = element.find(list)?;
            list.as_array()?.iter().position(|other| std::ptr::eq(other, item))
        };
        let rests = match element {
            Element::Field(name) => self.after_name(rest, name),
            _ => [after_item(rest, element, &position), None],
        };
        rests.into_iter().flatten().any(|rest| rest.is_empty() || self.consumes(rest, depth + 1, candidate))
    }

    /// What is left of the text after `.name`, and after `["name"]`.
    fn after_name<'t>(&self, rest: &'t str, name: &str) -> [Option<&'t str>; 2] {
        let dotted = rest.strip_prefix('.').or((rest.len() == self.text.len()).then_some(rest));
        let plain = dotted
            .and_then(|rest| rest.strip_prefix(name))
            .filter(|rest| !name.is_empty() && (rest.is_empty() || rest.starts_with(['.', '['])));
        let bracketed = bracket(dotted.unwrap_or(rest))
            .filter(|(terms, _)| matches!(&terms[..], [(None, word)] if word.text == name))
            .map(|(_, rest)| rest);
        [plain, bracketed]
    }

    fn starts_inside(&self, value: &Value) -> bool {
        match value {
            Value::Object(fields) => fields.iter().any(|(name, child)| {
                let goes_on = |rest: &str| rest.is_empty() || value::is_collection(child);
                self.after_name(&self.text, name).into_iter().flatten().any(goes_on) || self.starts_inside(child)
            }),
            Value::Array(items) => items.iter().any(|item| self.starts_inside(item)),
            _ => false,
        }
    }
}

/// As a filter: whether any selector reaches the path.
pub fn any_selects(selectors: &[Selector], candidate: Candidate) -> bool {
    selectors.iter().any(|selector| selector.fit(candidate) != Fit::None)
}

fn after_item<'t>(rest: &'t str, item: &Element, position: &dyn Fn() -> Option<usize>) -> Option<&'t str> {
    if !rest.starts_with('[') {
        return None;
    }
    let verbatim = |spelling: String| rest.strip_prefix(&spelling);
    let loosely = || {
        let (terms, rest) = bracket(rest)?;
        let fits = |(name, word): &Term| match (item, name) {
            (_, None) if !word.quoted && word.text == "*" => true,
            (Element::Key(key), Some(name)) => key.iter().any(|(k, v)| k == name && word.is_exactly(&v.0)),
            (Element::Key(key), None) => {
                key.iter().any(|(_, v)| word.names(&v.0)) || word.text.parse().is_ok_and(|i| position() == Some(i))
            }
            (Element::Value(member), Some(name)) => name.is_empty() && word.is_exactly(&member.0),
            (Element::Value(member), None) => word.names(&member.0),
            _ => false,
        };
        terms.iter().all(fits).then_some(rest)
    };
    loosely()
        .or_else(|| verbatim(super::path::text_of(std::slice::from_ref(item))))
        .or_else(|| verbatim(server_syntax::element(item)))
}

struct Word {
    text: String,
    quoted: bool,
}

impl Word {
    /// After `=`, types count: `id=1` and `id="1"` are two items.
    fn is_exactly(&self, literal: &Value) -> bool {
        match serde_json::from_str::<Value>(&self.text) {
            Ok(typed) if !self.quoted => value::order(&typed, literal).is_eq(),
            _ => literal.as_str() == Some(&self.text),
        }
    }

    fn names(&self, literal: &Value) -> bool {
        literal.as_str() == Some(&self.text) || self.is_exactly(literal)
    }
}

/// `name=value`, or a value alone.
type Term = (Option<String>, Word);

/// Reads `[term,term]`, and returns the text after it.
fn bracket(text: &str) -> Option<(Vec<Term>, &str)> {
    let mut rest = text.strip_prefix('[')?;
    let mut terms = Vec::new();
    loop {
        let (first, after) = word(rest)?;
        let (term, after) = match after.strip_prefix('=') {
            Some(after) => word(after).map(|(second, after)| ((Some(first.text), second), after))?,
            None => ((None, first), after),
        };
        terms.push(term);
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some((terms, after.strip_prefix(']')?)),
        }
    }
}

fn word(text: &str) -> Option<(Word, &str)> {
    let text = text.trim_start();
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter();
        let word = Word { text: strings.next()?.ok()?, quoted: true };
        return Some((word, text.get(strings.byte_offset()..)?));
    }
    if let Some(inner) = text.strip_prefix('\'') {
        return inner.split_once('\'').map(|(word, rest)| (Word { text: word.into(), quoted: true }, rest));
    }
    let (word, rest) = text.split_at(text.find([',', '=', ']'])?);
    Some((Word { text: word.into(), quoted: false }, rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::arbitrary;

    fn fit(text: &str, path: &Path) -> Fit {
        let root = json!({"spec": {"containers": [{"name": "sidecar"}, {"name": "app"}]}});
        Selector::new(text).fit(Candidate { path, atomic: None, root: &root })
    }

    #[test]
    fn every_spelling_reaches_the_field() {
        let mut image = Path::of(&["spec", "containers"]);
        image.extend([Element::key([("name".into(), json!("app"))]), Element::field("image")]);
        let label = Path::of(&["metadata", "labels", "app.kubernetes.io/name"]);
        let table = [
            (r#".spec.containers[name="app"].image"#, &image, Fit::Whole),
            ("spec.containers[name=app]", &image, Fit::Whole),
            ("{.spec.containers[1].image}", &image, Fit::Whole),
            (".spec.containers[*].image", &image, Fit::Whole),
            ("containers[app]", &image, Fit::Tail),
            ("image", &image, Fit::Tail),
            (".image", &image, Fit::Tail),
            (".spec.containers[0].image", &image, Fit::None),
            ("containers[ap]", &image, Fit::None),
            ("mage", &image, Fit::None),
            ("image.tag", &image, Fit::None),
            (".spec.image", &image, Fit::None),
            (".metadata.labels.app.kubernetes.io/name", &label, Fit::Whole),
            (r".metadata.labels.app\.kubernetes\.io/name", &label, Fit::Whole),
            (r#"labels["app.kubernetes.io/name"]"#, &label, Fit::Tail),
            ("app.kubernetes.io/name", &label, Fit::Tail),
            (".metadata.labels.app", &label, Fit::None),
        ];
        for (text, path, expected) in table {
            assert_eq!(fit(text, path), expected, "{text}");
        }
    }

    #[test]
    fn a_path_inside_an_atomic_value_selects_that_value() {
        let (path, value) = (Path::of(&["spec", "selector"]), json!({"matchLabels": {"app": "web"}}));
        let fit = |text| Selector::new(text).fit(Candidate { path: &path, atomic: Some(&value), root: &Value::Null });
        assert_eq!(fit(".spec.selector.matchLabels.app"), Fit::Whole);
        assert_eq!(fit("matchLabels.app"), Fit::Tail);
        assert_eq!(fit("matchFields"), Fit::None);
    }

    #[test]
    fn a_written_path_selects_itself_and_no_sibling() {
        arbitrary::check(2000, |rng| {
            let (path, other) = (arbitrary::path(rng), arbitrary::path(rng));
            assert_eq!(fit(&path.to_string(), &path), Fit::Whole, "{path}");
            if other != path {
                assert_ne!(other.to_string(), path.to_string());
            }
            let mut sibling = path.clone();
            *sibling.last_mut().unwrap() = Element::field("sibling");
            assert_eq!(fit(&path.to_string(), &sibling), Fit::None, "{path}");
        });
    }
}
