//! The report of `show`: an object's managers, its fields and its drift. For a large object on a terminal, it also
//! names and describes the rows that `fold` has chosen.

use std::borrow::Cow;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::fields::{Field, FieldProperties, FieldValue};
use super::fold::{FoldedFields, FoldedRow, RowContent};
use crate::commands::drift::{Baseline, Drift, DriftReport};
use crate::model::Named;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::problem::counted;
use crate::model::short_path::key_values_as_text;
use crate::output::json::{self, ValuesByKey};
use crate::output::manager::Manager;
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::report::ReportBuilder;
use crate::report::note::Note;
use crate::run::filter::Filter;

pub struct ShowReport {
    /// One for each managedFields entry, in their order.
    pub managers: Vec<ManagerRow>,
    pub root: Field,
    /// The same fields, folded to fit a screen.
    pub folded: Option<FoldedTable>,
    pub drift: DriftReport,
    pub is_filtered: bool,
    /// False for a copy that was saved without its managedFields.
    pub knows_owners: bool,
}

/// One row of the table of managers.
#[derive(Serialize)]
pub struct ManagerRow {
    #[serde(flatten)]
    pub manager: Manager,
    class: &'static str,
    description: Cow<'static, str>,
    /// How many values it owns. The maps and items around them do not count.
    pub fields: usize,
    /// False if `--manager` leaves it out.
    #[serde(skip)]
    pub is_listed: bool,
}

/// JSON has the fields as a flat list, where the report has a tree.
impl Serialize for ShowReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = Vec::new();
        self.root.walk(&mut Path::default(), &mut |path, field, _| {
            let value = match &field.value {
                FieldValue::Whole(value) if !field.flags.container => Some(value),
                _ => None,
            };
            let (owners, values) = (self.owners_of(field).collect(), json::values(&[("value", value)]));
            fields.push(FlatField { path: path.to_string(), owners, values, flags: &field.flags });
        });

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("managers", &self.listed_managers().collect::<Vec<_>>())?;
        map.serialize_entry("fields", &fields)?;
        map.serialize_entry("drift", &self.drift)?;
        map.end()
    }
}

/// A [`Field`] with its whole path, and its owners in place of their indexes.
#[derive(Serialize)]
struct FlatField<'a> {
    path: String,
    owners: Vec<&'a Manager>,
    #[serde(flatten)]
    values: ValuesByKey<'a>,
    #[serde(flatten)]
    flags: &'a FieldProperties,
}

impl ShowReport {
    pub fn listed_managers(&self) -> impl Iterator<Item = &ManagerRow> {
        self.managers.iter().filter(|row| row.is_listed)
    }

    pub fn owners_of<'r>(&'r self, field: &'r Field) -> impl Iterator<Item = &'r Manager> {
        field.owners.iter().map(|&index| &self.managers[index as usize].manager)
    }

    fn matches_nothing(&self) -> bool {
        let mut is_empty = self.is_filtered && self.drift.changes.is_empty();
        if is_empty {
            self.root.walk(&mut Path::default(), &mut |_, _, _| is_empty = false);
        }
        is_empty
    }
}

impl ReportBuilder<'_> {
    /// An object that the user has named is shown even if none of its fields passes the filter.
    pub fn show(
        &self,
        tree: &Ownership,
        drift: &Drift,
        notes: &[Note],
        filter: &Filter,
        is_named: bool,
    ) -> Report<ShowReport> {
        let object = tree.object;
        let managers = object.entries.iter().map(|entry| {
            let manager = Manager::of(&entry.owner);
            ManagerRow {
                class: manager.class.name(),
                description: manager.description.clone(),
                manager,
                fields: entry.fields.leaf_count(),
                is_listed: filter.managers.admits(&entry.owner),
            }
        });
        let show = ShowReport {
            managers: managers.collect(),
            root: self.fields(tree, filter),
            folded: None,
            drift: DriftReport::new(self, drift),
            is_filtered: !filter.is_empty(),
            knows_owners: !object.entries.is_empty() || object.origin.is_none(),
        };

        let is_skipped = !is_named && show.matches_nothing();
        let visibility = if is_skipped { Visibility::Never(Notice::NoFieldMatches) } else { Visibility::Always };
        Report { visibility, ..self.report(notes, show) }
    }
}

/// How many children a folded row names. No screen has room for more.
const MAX_NAMES: usize = 40;

/// The table of fields of a large object.
pub struct FoldedTable {
    pub groups: Vec<FoldedGroup>,
    /// Says what is not shown. It can be empty.
    pub footer: String,
}

/// Neighbouring lines that are in the same list item, such as one container, or in none.
pub struct FoldedGroup {
    /// The path of the item. The lines' names continue it.
    pub heading: Option<String>,
    pub lines: Vec<FoldedLine>,
}

pub struct FoldedLine {
    pub name: String,
    pub path: Path,
    pub field: Field,
    /// Names the children of a folded row. It is printed if the value does not fit.
    pub contents: Option<String>,
}

impl ReportBuilder<'_> {
    /// `None` for an object that is small enough to list every field.
    pub fn folded_table(&self, tree: &Ownership, drift: &Drift, baseline: Option<&Baseline>) -> Option<FoldedTable> {
        let folded = FoldedFields::of(tree, drift, baseline)?;
        let groups = folded.rows.chunk_by(|one, next| outermost_item(&one.path) == outermost_item(&next.path));
        let groups = groups.map(|rows| self.folded_group(rows, tree)).collect();
        Some(FoldedTable { groups, footer: footer(&folded) })
    }

    fn folded_group(&self, rows: &[FoldedRow], tree: &Ownership) -> FoldedGroup {
        let item = outermost_item(&rows[0].path).filter(|_| rows.len() > 1);
        let name = |row: &FoldedRow| match item {
            None => self.value_name(&row.path),
            Some(item) => self.name_under(row, item.len()),
        };

        FoldedGroup {
            heading: item.map(|item| self.path_text(&Path(item.to_vec()))),
            lines: rows.iter().map(|row| self.folded_line(name(row), row, tree)).collect(),
        }
    }

    /// The row's name under a heading that shows the first `depth` elements of its path.
    fn name_under(&self, row: &FoldedRow, depth: usize) -> String {
        let item = row.path.named_item_path().filter(|item| item.len() > depth && !row.path.is_key_field());
        match row.content {
            RowContent::Remainder { .. } if row.path.len() == depth => "(the rest)".into(),
            _ if row.path.len() == depth => "(the item)".into(),
            _ => self.path_below(item.unwrap_or(&row.path), depth),
        }
    }

    fn folded_line(&self, name: String, FoldedRow { path, content }: &FoldedRow, tree: &Ownership) -> FoldedLine {
        let owned_by = |owner: u32, value| Field {
            owners: [owner].into_iter().collect(),
            ..Field::unlisted(self.redactor.last_element(path), value)
        };
        let (field, contents) = match content {
            RowContent::Field(node) => (self.field(node, path, tree), None),
            RowContent::Subtree { owner, value, children } => {
                // The names of items say more than the start of the first.
                let is_list = matches!(value, Value::Array(_));
                let value =
                    if is_list { FieldValue::List } else { FieldValue::Whole(self.redactor.value(path, value)) };

                let is_shown = value.visible().is_some();
                let is_wrapper = is_shown && children.len() == 1 && noun_below(path, children) == "field";
                (owned_by(*owner, value), (!is_wrapper).then(|| self.contents(path, children, "")))
            }
            RowContent::Remainder { owner, children, follows_rows } => {
                let qualifier = if *follows_rows { "more " } else { "" };
                (owned_by(*owner, FieldValue::Map), Some(self.contents(path, children, qualifier)))
            }
        };
        FoldedLine { name, path: self.redactor.path(path), field, contents }
    }

    /// Such as `3 more items: A, B, C`.
    fn contents(&self, parent: &Path, children: &[&Element], qualifier: &str) -> String {
        let noun = noun_below(parent, children);
        let redacted = |element: &&Element| self.redactor.last_element(&[&parent[..], &[(*element).clone()]].concat());
        let names: Vec<_> = children.iter().take(MAX_NAMES).map(redacted).map(|element| bare_name(&element)).collect();
        format!("{}: {}", counted(children.len(), &format!("{qualifier}{noun}")), names.join(", "))
    }
}

fn noun_below(parent: &Path, children: &[&Element]) -> &'static str {
    match parent.last().and_then(Element::name) {
        _ if children.iter().any(|element| element.is_item()) => "item",
        Some("labels") => "label",
        Some("annotations") => "annotation",
        Some("data" | "binaryData") => "key",
        _ => "field",
    }
}

fn outermost_item(path: &Path) -> Option<&[Element]> {
    path.iter().position(Element::is_item).map(|depth| &path[..=depth])
}

fn bare_name(element: &Element) -> String {
    let word = match element {
        Element::Field(name) => Some(name.to_string()),
        Element::Key(key) => key_values_as_text(key).and_then(|words| words.into_iter().next()),
        Element::Value(member) => member.0.as_str().map(String::from),
        Element::Index(_) | Element::Unknown(_) => None,
    };
    word.unwrap_or_else(|| Path(vec![element.clone()]).to_string())
}

fn footer(folded: &FoldedFields) -> String {
    let counts = [(folded.omitted_defaults, "default"), (folded.omitted_status, "status field")];
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
    let is_folded = folded.rows.iter().any(|row| !matches!(row.content, RowContent::Field(_)));

    match (parts.is_empty(), is_folded) {
        (true, false) => String::new(),
        (true, true) => "--all lists every field.".into(),
        (false, _) => format!("Not shown: {}. --all lists every field.", parts.join(" and ")),
    }
}
