//! A large object's rows, under short names.

use serde_json::Value;

use super::fields::{Field, FieldValue};
use super::{Shown, Wording};
use crate::analysis::digest::{Digest, DigestRow, RowContent};
use crate::analysis::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::problem::counted;
use crate::model::short_path::words_of;

/// No screen has room for more.
const MOST_NAMES: usize = 40;

pub struct DigestReport {
    pub groups: Vec<DigestGroup>,
    pub left_out: String,
}

pub struct DigestGroup {
    /// The list item that the names go on from.
    pub heading: Option<String>,
    pub lines: Vec<DigestLine>,
}

pub struct DigestLine {
    pub name: String,
    pub path: Path,
    pub field: Field,
    /// What a folded row holds. It stands in for a value that has no room.
    pub contents: Option<String>,
}

impl Wording<'_> {
    pub(super) fn digest(&self, digest: &Digest, tree: &Ownership) -> DigestReport {
        let groups = digest.rows.chunk_by(|one, next| outermost_item(&one.path) == outermost_item(&next.path));
        DigestReport { groups: groups.map(|rows| self.digest_group(rows, tree)).collect(), left_out: left_out(digest) }
    }

    fn digest_group(&self, rows: &[DigestRow], tree: &Ownership) -> DigestGroup {
        let item = outermost_item(&rows[0].path).filter(|_| rows.len() > 1);
        let name = |row: &DigestRow| match item {
            None => self.name_of_value(&row.path),
            Some(item) => self.name_under(row, item.len()),
        };

        DigestGroup {
            heading: item.map(|item| self.path_text(&Path(item.to_vec()))),
            lines: rows.iter().map(|row| self.digest_line(name(row), row, tree)).collect(),
        }
    }

    fn name_under(&self, row: &DigestRow, depth: usize) -> String {
        let item = row.path.item_meant().filter(|item| item.len() > depth && !row.path.is_key_field());
        match row.content {
            RowContent::Rest { .. } if row.path.len() == depth => "(the rest)".into(),
            _ if row.path.len() == depth => "(the item)".into(),
            _ => self.path_below(item.unwrap_or(&row.path), depth),
        }
    }

    fn digest_line(&self, name: String, DigestRow { path, content }: &DigestRow, tree: &Ownership) -> DigestLine {
        let held_by = |keeper: u32, value| Field {
            owners: [keeper].into_iter().collect(),
            ..Field::unlisted(self.redactor.last_step(path), value)
        };
        let (field, contents) = match content {
            RowContent::Field(node) => (self.field(node, path, tree), None),
            RowContent::Folded { keeper, value, steps } => {
                // The names of items say more than the start of the first.
                let is_list = matches!(value, Value::Array(_));
                let value =
                    if is_list { FieldValue::List } else { FieldValue::Whole(self.redactor.value(path, value)) };

                let is_shown = matches!(value, FieldValue::Whole(Shown::Value(_)));
                let is_wrapper = is_shown && steps.len() == 1 && noun_below(path, steps) == "field";
                (held_by(*keeper, value), (!is_wrapper).then(|| self.contents(path, steps, "")))
            }
            RowContent::Rest { keeper, steps, follows_rows } => {
                let qualifier = if *follows_rows { "more " } else { "" };
                (held_by(*keeper, FieldValue::Map), Some(self.contents(path, steps, qualifier)))
            }
        };
        DigestLine { name, path: self.redactor.path(path), field, contents }
    }

    /// Such as `3 more items: A, B, C`.
    fn contents(&self, parent: &Path, steps: &[&Element], qualifier: &str) -> String {
        let noun = noun_below(parent, steps);
        let redacted = |step: &&Element| self.redactor.last_step(&[&parent[..], &[(*step).clone()]].concat());
        let names: Vec<_> = steps.iter().take(MOST_NAMES).map(redacted).map(|step| bare_name(&step)).collect();
        format!("{}: {}", counted(steps.len(), &format!("{qualifier}{noun}")), names.join(", "))
    }
}

fn noun_below(parent: &Path, steps: &[&Element]) -> &'static str {
    match parent.last().and_then(Element::name) {
        _ if steps.iter().any(|step| step.is_item()) => "item",
        Some("labels") => "label",
        Some("annotations") => "annotation",
        Some("data" | "binaryData") => "key",
        _ => "field",
    }
}

fn outermost_item(path: &Path) -> Option<&[Element]> {
    path.iter().position(Element::is_item).map(|depth| &path[..=depth])
}

fn bare_name(step: &Element) -> String {
    let word = match step {
        Element::Field(name) => Some(name.to_string()),
        Element::Key(key) => words_of(key).and_then(|words| words.into_iter().next()),
        Element::Value(member) => member.0.as_str().map(String::from),
        Element::Index(_) | Element::Unknown(_) => None,
    };
    word.unwrap_or_else(|| Path(vec![step.clone()]).to_string())
}

fn left_out(digest: &Digest) -> String {
    let counts = [(digest.defaults, "default"), (digest.status, "status field")];
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
    let is_folded = digest.rows.iter().any(|row| !matches!(row.content, RowContent::Field(_)));

    match (parts.is_empty(), is_folded) {
        (true, false) => String::new(),
        (true, true) => "--all lists every field.".into(),
        (false, _) => format!("Not shown: {}. --all lists every field.", parts.join(" and ")),
    }
}
