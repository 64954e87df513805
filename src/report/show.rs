//! An object's managers, its fields and its drift.

use super::digest::DigestReport;
use super::drift::DriftReport;
use super::fields::Field;
use super::{Manager, Notice, Prominence, Report, ReportBody, Wording};
use crate::analysis::digest::Digest;
use crate::analysis::drift::Drift;
use crate::analysis::filter::Filter;
use crate::analysis::note::Note;
use crate::analysis::ownership::Ownership;
use crate::model::path::Path;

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

impl Wording<'_> {
    /// An object that the user has named is shown even if none of its fields passes the filter.
    pub fn show(&self, tree: &Ownership, drift: &Drift, notes: &[Note], filter: &Filter, is_named: bool) -> Report {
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
        let prominence = if is_noise { Prominence::Never(Notice::NoFieldMatches) } else { Prominence::Always };
        Report { prominence, ..self.report(notes, ReportBody::Show(show)) }
    }

    pub fn folded(&self, mut report: Report, digest: &Digest, tree: &Ownership) -> Report {
        if let ReportBody::Show(show) = &mut report.body {
            show.digest = Some(self.digest(digest, tree));
        }
        report
    }
}
