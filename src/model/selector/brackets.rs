//! Parses the part of a typed path that is in brackets, and matches it against list items. Examples are `[app]`,
//! `[name="app"]`, `[port=80,protocol=TCP]`, `[0]` and `[*]`.

use serde_json::Value;

use crate::model::path::Element;
use crate::model::value;

/// The comma-separated terms in one pair of brackets.
pub struct BracketedTerms<'t> {
    terms: Vec<BracketTerm>,
    /// The text after the closing bracket.
    pub rest: &'t str,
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
    pub fn read(text: &'t str) -> Option<Self> {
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
    pub fn are_only(&self, name: &str) -> bool {
        matches!(&self.terms[..], [BracketTerm { name: None, word }] if word.text == name)
    }

    /// Whether every term matches the item. `position` computes the item's index, if a term needs it.
    pub fn fit(&self, item: &Element, position: &dyn Fn() -> Option<usize>) -> bool {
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
