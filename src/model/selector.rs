//! Matches the field paths that users type against the real paths of an object. A user may type our syntax, the
//! server's, JSONPath, a short form such as `containers[app]`, or only the end of a path.
//!
//! The server's syntax is ambiguous: `.data.a.b` may be one key or two. So we never parse the text on its own. We try
//! each real path against it, element by element.

use serde_json::Value;

use super::path::{Element, text_of};
use super::{server_syntax, value};

/// A field path as the user typed it.
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    /// The text starts with a well-known top-level field, so it cannot be just the end of a path.
    from_root: bool,
}

/// How a selector matches a path: not at all, from somewhere in the middle, or from the root. Better is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    None,
    Suffix,
    Full,
}

/// A real path to match against, with the values that matching may need.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub path: &'a [Element],
    /// The value at the path, if it is atomic. A selector that continues into the value selects the whole value.
    pub atomic: Option<&'a Value>,
    /// The whole object. It is needed to match an item by its index.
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

    /// The top-level field at which the selector starts, if it is anchored at the root.
    pub fn top_level(&self) -> Option<&str> {
        self.text.split(['.', '[']).nth(1).filter(|name| self.from_root && !name.is_empty())
    }

    /// Whether the selector matches the candidate's path, or the end of that path, and then continues into its value.
    pub fn goes_into(&self, candidate: Candidate) -> bool {
        let starts = if self.from_root { 1 } else { candidate.path.len() };
        (0..starts.min(candidate.path.len())).any(|start| self.matches_from(&self.text, start, candidate))
    }

    pub fn match_path(&self, candidate: Candidate) -> Match {
        if self.text == "." || self.matches_from(&self.text, 0, candidate) {
            return Match::Full;
        }
        if !self.from_root && self.is_tail_of(candidate) { Match::Suffix } else { Match::None }
    }

    fn is_tail_of(&self, candidate: Candidate) -> bool {
        (1..candidate.path.len()).any(|start| self.matches_from(&self.text, start, candidate))
            || candidate.atomic.is_some_and(|value| self.starts_inside(value))
    }

    /// Whether the candidate's elements from `depth` on match all of `rest`.
    fn matches_from(&self, rest: &str, depth: usize, candidate: Candidate) -> bool {
        let remainders = match candidate.path.get(depth) {
            None => return candidate.atomic.is_some_and(value::is_collection),
            Some(Element::Field(name)) => self.after_name(rest, name),
            Some(item) => [after_item(rest, item, &|| candidate.position_at(depth)), None],
        };
        remainders.into_iter().flatten().any(|rest| rest.is_empty() || self.matches_from(rest, depth + 1, candidate))
    }

    /// The text that remains after matching `.name`, and after matching `["name"]`.
    fn after_name<'t>(&self, rest: &'t str, name: &str) -> [Option<&'t str>; 2] {
        // The first name needs no dot.
        let is_start = rest.len() == self.text.len();
        let after_dot = rest.strip_prefix('.').or(is_start.then_some(rest));

        let plain = after_dot.and_then(|rest| after_plain_name(rest, name));
        let bracketed = BracketedTerms::read(after_dot.unwrap_or(rest)).filter(|terms| terms.are_only(name));
        [plain, bracketed.map(|terms| terms.rest)]
    }

    fn starts_inside(&self, value: &Value) -> bool {
        match value {
            Value::Object(fields) => {
                fields.iter().any(|(name, child)| self.starts_at_field(name, child) || self.starts_inside(child))
            }
            Value::Array(items) => items.iter().any(|item| self.starts_inside(item)),
            _ => false,
        }
    }

    fn starts_at_field(&self, name: &str, child: &Value) -> bool {
        let mut remainders = self.after_name(&self.text, name).into_iter().flatten();
        remainders.any(|rest| rest.is_empty() || value::is_collection(child))
    }
}

impl Candidate<'_> {
    /// The index in its list of the item at `depth` of the path.
    fn position_at(self, depth: usize) -> Option<usize> {
        let list = self.path[..depth].iter().try_fold(self.root, |parent, element| element.find(parent))?;
        let item = self.path[depth].find(list)?;
        list.as_array()?.iter().position(|other| std::ptr::eq(other, item))
    }
}

/// Whether any of the selectors matches the path.
pub fn any_selects(selectors: &[Selector], candidate: Candidate) -> bool {
    selectors.iter().any(|selector| selector.match_path(candidate) != Match::None)
}

fn after_plain_name<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let rest = text.strip_prefix(name)?;
    let name_ends_here = rest.is_empty() || rest.starts_with(['.', '[']);
    (name_ends_here && !name.is_empty()).then_some(rest)
}

/// The text that remains after matching a list item: in a short form, in our syntax or in the server's.
fn after_item<'t>(rest: &'t str, item: &Element, position: &dyn Fn() -> Option<usize>) -> Option<&'t str> {
    if !rest.starts_with('[') {
        return None;
    }
    if let Some(terms) = BracketedTerms::read(rest).filter(|terms| terms.match_item(item, position)) {
        return Some(terms.rest);
    }

    let in_our_syntax = rest.strip_prefix(&text_of(std::slice::from_ref(item)));
    in_our_syntax.or_else(|| rest.strip_prefix(&server_syntax::element(item)))
}

/// The comma-separated terms in one pair of brackets, such as `[app]`, `[port=80,protocol=TCP]`, `[0]` or `[*]`.
struct BracketedTerms<'t> {
    terms: Vec<BracketTerm>,
    /// The text after the closing bracket.
    rest: &'t str,
}

/// `name=value`, or a value alone.
struct BracketTerm {
    name: Option<String>,
    word: BracketWord,
}

struct BracketWord {
    text: String,
    is_quoted: bool,
}

impl<'t> BracketedTerms<'t> {
    fn read(text: &'t str) -> Option<Self> {
        let mut rest = text.strip_prefix('[')?;
        let mut terms = Vec::new();
        loop {
            let (term, after) = BracketTerm::read(rest)?;
            terms.push(term);

            match after.strip_prefix(',') {
                Some(more) => rest = more,
                None => return Some(Self { terms, rest: after.strip_prefix(']')? }),
            }
        }
    }

    /// Whether this is `["name"]`.
    fn are_only(&self, name: &str) -> bool {
        matches!(&self.terms[..], [BracketTerm { name: None, word }] if word.text == name)
    }

    /// Whether every term matches the item. `position` computes the item's index, if a term needs it.
    fn match_item(&self, item: &Element, position: &dyn Fn() -> Option<usize>) -> bool {
        self.terms.iter().all(|term| match &term.name {
            Some(name) => term.word.matches_field(name, item),
            None => term.word.matches_item(item, position),
        })
    }
}

impl BracketTerm {
    fn read(text: &str) -> Option<(Self, &str)> {
        let (first, rest) = BracketWord::read(text)?;
        let Some(rest) = rest.strip_prefix('=') else { return Some((Self { name: None, word: first }, rest)) };

        let (word, rest) = BracketWord::read(rest)?;
        Some((Self { name: Some(first.text), word }, rest))
    }
}

impl BracketWord {
    fn read(text: &str) -> Option<(Self, &str)> {
        let text = text.trim_start();
        if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter();
            let word = Self { text: strings.next()?.ok()?, is_quoted: true };
            return Some((word, text.get(strings.byte_offset()..)?));
        }
        if let Some(inner) = text.strip_prefix('\'') {
            let (word, rest) = inner.split_once('\'')?;
            return Some((Self { text: word.into(), is_quoted: true }, rest));
        }

        let (word, rest) = text.split_at(text.find([',', '=', ']'])?);
        Some((Self { text: word.into(), is_quoted: false }, rest))
    }

    /// Matches the value in `name=value`. For a member of a set, the name is empty.
    fn matches_field(&self, name: &str, item: &Element) -> bool {
        match item {
            Element::Key(key) => key.iter().any(|(field, value)| field == name && self.equals_strictly(&value.0)),
            Element::Value(member) => name.is_empty() && self.equals_strictly(&member.0),
            _ => false,
        }
    }

    fn matches_item(&self, item: &Element, position: &dyn Fn() -> Option<usize>) -> bool {
        if !self.is_quoted && self.text == "*" {
            return true;
        }
        match item {
            Element::Key(key) => {
                key.iter().any(|(_, value)| self.equals_loosely(&value.0))
                    || self.text.parse().is_ok_and(|index| position() == Some(index))
            }
            Element::Value(member) => self.equals_loosely(&member.0),
            _ => false,
        }
    }

    /// Compares with regard to type: `id=1` and `id="1"` are different items.
    fn equals_strictly(&self, literal: &Value) -> bool {
        match serde_json::from_str::<Value>(&self.text) {
            Ok(typed) if !self.is_quoted => value::order(&typed, literal).is_eq(),
            _ => literal.as_str() == Some(&self.text),
        }
    }

    /// Also accepts an unquoted number for a string, so `[1]` matches both `1` and `"1"`.
    fn equals_loosely(&self, literal: &Value) -> bool {
        literal.as_str() == Some(&self.text) || self.equals_strictly(literal)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::arbitrary;
    use crate::model::path::Path;

    fn match_of(text: &str, path: &Path) -> Match {
        let root = json!({"spec": {"containers": [{"name": "sidecar"}, {"name": "app"}]}});
        Selector::new(text).match_path(Candidate { path, atomic: None, root: &root })
    }

    #[test]
    fn every_spelling_reaches_the_field() {
        let mut image = Path::of(&["spec", "containers"]);
        image.extend([Element::key([("name".into(), json!("app"))]), Element::field("image")]);
        let label = Path::of(&["metadata", "labels", "app.kubernetes.io/name"]);
        let table = [
            (r#".spec.containers[name="app"].image"#, &image, Match::Full),
            ("spec.containers[name=app]", &image, Match::Full),
            ("{.spec.containers[1].image}", &image, Match::Full),
            (".spec.containers[*].image", &image, Match::Full),
            ("containers[app]", &image, Match::Suffix),
            ("image", &image, Match::Suffix),
            (".image", &image, Match::Suffix),
            (".spec.containers[0].image", &image, Match::None),
            ("containers[ap]", &image, Match::None),
            ("mage", &image, Match::None),
            ("image.tag", &image, Match::None),
            (".spec.image", &image, Match::None),
            (".metadata.labels.app.kubernetes.io/name", &label, Match::Full),
            (r".metadata.labels.app\.kubernetes\.io/name", &label, Match::Full),
            (r#"labels["app.kubernetes.io/name"]"#, &label, Match::Suffix),
            ("app.kubernetes.io/name", &label, Match::Suffix),
            (".metadata.labels.app", &label, Match::None),
        ];
        for (text, path, expected) in table {
            assert_eq!(match_of(text, path), expected, "{text}");
        }
    }

    #[test]
    fn a_path_inside_an_atomic_value_selects_that_value() {
        let (path, value) = (Path::of(&["spec", "selector"]), json!({"matchLabels": {"app": "web"}}));
        let match_of =
            |text| Selector::new(text).match_path(Candidate { path: &path, atomic: Some(&value), root: &Value::Null });
        assert_eq!(match_of(".spec.selector.matchLabels.app"), Match::Full);
        assert_eq!(match_of("matchLabels.app"), Match::Suffix);
        assert_eq!(match_of("matchFields"), Match::None);
    }

    #[test]
    fn a_written_path_selects_itself_and_no_sibling() {
        arbitrary::check(2000, |rng| {
            let (path, other) = (arbitrary::path(rng), arbitrary::path(rng));
            assert_eq!(match_of(&path.to_string(), &path), Match::Full, "{path}");
            if other != path {
                assert_ne!(other.to_string(), path.to_string());
            }
            let mut sibling = path.clone();
            *sibling.last_mut().unwrap() = Element::field("sibling");
            assert_eq!(match_of(&path.to_string(), &sibling), Match::None, "{path}");
        });
    }
}
