//! Folds what a section says about many objects, so that the same change is printed once.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::details::Detail;
use super::report::FieldRow;
use super::section::Section;
use super::text::table_row;
use crate::model::path::{Element, Path};
use crate::model::problem::{abridged, counted};
use crate::redact::Redacted;

/// A label or an annotation that gets more different values than this is one line, with no values.
const MAX_DIFFERENT_VALUES: usize = 3;
/// Of more new variables with `valueFrom` than this, only so many are named, in one sentence.
const MAX_REFERENCES: usize = 2;

/// Some objects, and all that a section says about exactly those.
#[derive(Default)]
pub struct Block<'a> {
    /// Their positions in the plan, in order.
    pub objects: Vec<usize>,
    pub reasons: Vec<String>,
    pub fields: Vec<&'a FieldRow>,
    pub advice: Vec<&'a str>,
}

/// `details` are in the order of their objects. Among restarts, a new image comes first. Otherwise what is particular to few objects
/// comes before what many share.
pub fn blocks<'a>(section: Section, mut details: Vec<(usize, Detail<'a>)>) -> Vec<Block<'a>> {
    if matches!(section, Section::Restarts | Section::Changes) {
        drop_varied_values(&mut details);
    }
    let has_more: HashSet<_> =
        details.iter().filter(|(_, detail)| !matches!(detail, Detail::None)).map(|(object, _)| *object).collect();
    details.retain(|(object, detail)| !matches!(detail, Detail::None) || !has_more.contains(object));

    let mut blocks = BTreeMap::<(usize, Vec<usize>), Block>::new();
    for (detail, objects) in distinct(details) {
        // Deletions stay in their order, which has those that lose data first.
        let rank = if section == Section::Deletes { 0 } else { objects.len() };
        let block = blocks.entry((rank, objects.clone())).or_insert_with(|| Block { objects, ..Block::default() });
        match detail {
            Detail::None => {}
            Detail::Reason(reason) => block.reasons.push(reason),
            Detail::Field(row) => block.fields.push(row),
            Detail::Advice(advice) => block.advice.push(advice),
        }
    }

    let mut blocks: Vec<_> = blocks.into_values().collect();
    if section == Section::Restarts {
        for block in &mut blocks {
            block.fields.sort_by_key(|row| !is_image(row));
            block.count_new_references();
        }
        blocks.sort_by_key(|block| !block.fields.first().is_some_and(|row| is_image(row)));
    }
    blocks
}

impl Block<'_> {
    /// A variable that refers to its value takes several lines, and a large upgrade adds dozens.
    fn count_new_references(&mut self) {
        let references = self.fields.iter().filter(|row| is_new_reference(row));
        let names: Vec<_> = references.map(|row| row.change.name.as_str()).collect();
        if names.len() > MAX_REFERENCES {
            let count = counted(names.len(), "variable");
            self.reasons.push(format!("Adds {count} with valueFrom: {}.", abridged(&names, MAX_REFERENCES)));
            self.fields.retain(|row| !is_new_reference(row));
        }
    }
}

fn is_new_reference(row: &FieldRow) -> bool {
    let added = row.change.after.as_ref().filter(|_| row.change.before.is_none());
    added.and_then(Redacted::value).is_some_and(|item| item.get("valueFrom").is_some())
}

fn is_image(row: &FieldRow) -> bool {
    row.change.path.last().and_then(Element::name) == Some("image")
}

/// Each detail once, with the objects that have it.
fn distinct<'a>(details: Vec<(usize, Detail<'a>)>) -> Vec<(Detail<'a>, Vec<usize>)> {
    let mut positions = HashMap::new();
    let mut distinct: Vec<(Detail, Vec<usize>)> = Vec::new();

    for (object, detail) in details {
        let position = *positions.entry(Key::of(&detail)).or_insert(distinct.len());
        let Some((first, objects)) = distinct.get_mut(position) else {
            distinct.push((detail, vec![object]));
            continue;
        };
        if let (Detail::Field(first), Detail::Field(row)) = (first, detail)
            && row.change.name.len() < first.change.name.len()
        {
            *first = row;
        }
        if objects.last() != Some(&object) {
            objects.push(object);
        }
    }
    distinct
}

/// Two details are the same if they read the same.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    None,
    Sentence(String),
    Field { words: [String; 4], values: [Option<Option<&'a Value>>; 2] },
}

impl<'a> Key<'a> {
    fn of(detail: &Detail<'a>) -> Self {
        match detail {
            Detail::None => Self::None,
            Detail::Reason(reason) => Self::Sentence(reason.clone()),
            Detail::Advice(advice) => Self::Sentence((*advice).into()),
            Detail::Field(field) => Self::of_field(field),
        }
    }

    fn of_field(field: &'a FieldRow) -> Self {
        let (row, change) = (table_row(field), &field.change);
        // A label's short name is longer in a workload, whose template has labels too.
        let name = if is_label_or_annotation(&change.path) { change.path.to_string() } else { change.name.clone() };
        Self::Field {
            words: [row.kind.text(), name, row.who.text(), row.remark.into()],
            values: [&change.before, &change.after].map(|side| side.as_ref().map(|side| side.value())),
        }
    }
}

pub fn is_label_or_annotation(path: &Path) -> bool {
    let names: Vec<_> = path.iter().rev().skip(1).take(2).filter_map(Element::name).collect();
    matches!(names[..], ["labels" | "annotations", "metadata"])
}

/// A chart gives each workload a checksum of its own, and each subchart's objects a version of their own.
fn drop_varied_values(details: &mut [(usize, Detail)]) {
    let mut values = HashMap::<String, (&str, HashSet<Key>)>::new();
    for (_, detail) in details.iter() {
        if let Detail::Field(row) = detail
            && is_label_or_annotation(&row.change.path)
        {
            let (_, keys) = values.entry(row.change.path.to_string()).or_insert((&row.change.name, HashSet::new()));
            keys.insert(Key::of_field(row));
        }
    }
    values.retain(|_, (_, keys)| keys.len() > MAX_DIFFERENT_VALUES);

    for (_, detail) in details {
        if let Detail::Field(row) = detail
            && let Some((name, keys)) = values.get(&row.change.path.to_string())
        {
            *detail = Detail::Reason(format!("{name} changes in {} different ways.", keys.len()));
        }
    }
}
