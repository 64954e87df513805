//! An object's managers, its fields and its drift.
//!
//! A large object's rows, under short names.

use serde_json::Value;

use super::fields::{Field, FieldValue};
use super::fold::{Digest, DigestRow, RowContent};
use crate::commands::drift::analysis::Drift;
use crate::commands::drift::report::DriftReport;
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::problem::counted;
use crate::model::short_path::key_values_as_text;
use crate::output::manager::Manager;
use crate::output::notice::Notice;
use crate::output::report::{Report, Visibility};
use crate::redact::Shown;
use crate::report::ReportBuilder;
use crate::report::note::Note;
use crate::run::filter::Filter;

pub struct ShowReport {
    /// One for each entry.
    pub managers: Vec<Holder>,
    pub root: Field,
    /// The same fields, folded to fit a screen.
    pub digest: Option<DigestReport>,
    pub drift: DriftReport,
    pub is_filtered: bool,
    /// False for a copy that was saved without its managedFields.
    pub knows_owners: bool,
}

pub struct Holder {
    pub manager: Manager,
    /// How many values it owns. The maps and items around them do not count.
    pub fields: usize,
    pub is_listed: bool,
}

impl ShowReport {
    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.managers.iter().filter(|holder| holder.is_listed)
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
        let managers = object.entries.iter().map(|entry| Holder {
            manager: Manager::of(&entry.owner),
            fields: entry.fields.leaf_count(),
            is_listed: filter.managers.admits(&entry.owner),
        });
        let show = ShowReport {
            managers: managers.collect(),
            root: self.fields(tree, filter),
            digest: None,
            drift: self.drift_section(drift),
            is_filtered: !filter.is_empty(),
            knows_owners: !object.entries.is_empty() || object.origin.is_none(),
        };

        let is_noise = !is_named && show.matches_nothing();
        let visibility = if is_noise { Visibility::Never(Notice::NoFieldMatches) } else { Visibility::Always };
        Report { visibility, ..self.report(notes, show) }
    }

    pub fn folded(&self, mut report: Report<ShowReport>, digest: &Digest, tree: &Ownership) -> Report<ShowReport> {
        report.body.digest = Some(self.digest(digest, tree));
        report
    }
}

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

impl ReportBuilder<'_> {
    pub fn digest(&self, digest: &Digest, tree: &Ownership) -> DigestReport {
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
        let item = row.path.named_item_path().filter(|item| item.len() > depth && !row.path.is_key_field());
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
        Element::Key(key) => key_values_as_text(key).and_then(|words| words.into_iter().next()),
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
