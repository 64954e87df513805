//! Counts the findings of a `scan` run and what each manager owns, and prints the summary at its end.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::analysis::{Finding, FindingFilter};
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Entry, Owner};
use crate::model::object::Object;
use crate::model::problem::counted;
use crate::output::manager::Manager;
use crate::output::printer::{Cell, Style};
use crate::output::report::Summary;
use crate::output::writer::TextWriter;
use crate::output::{TextOptions, cells, json};

/// The counts of a run.
#[derive(Default)]
pub(super) struct ScanTotals {
    pub objects: usize,
    /// The findings that the team does not accept.
    faults: usize,
    /// Those of them that make the scan fail, which `--fail-on` can narrow.
    pub failures: usize,
    /// The findings that the team accepts.
    accepted: usize,
    /// By name and class. The class tells `kubectl` the applier from `kubectl` the person.
    managers: BTreeMap<(String, Class), ManagerTotals>,
}

/// What one manager owns in all the scanned objects.
struct ManagerTotals {
    /// One of its entries, on the main resource if it has one there, with the time of its latest write.
    owner: Owner,
    objects: usize,
    fields: usize,
}

impl ScanTotals {
    pub fn count(&mut self, object: &Object, findings: &[Finding], filter: &FindingFilter) {
        self.objects += 1;
        self.faults += findings.iter().filter(|finding| finding.is_fault()).count();
        self.accepted += findings.iter().filter(|finding| finding.accepted.is_some()).count();

        // A manager can have several entries in one object, which counts once.
        let mut seen = Vec::new();
        for entry in object.entries_where(|owner| filter.matches_owner(owner)) {
            let key = (entry.owner.manager.clone(), entry.owner.class());
            let new_totals = || ManagerTotals { owner: Owner::clone(&entry.owner), objects: 0, fields: 0 };
            let totals = self.managers.entry(key.clone()).or_insert_with(new_totals);

            totals.count_entry(entry);
            if !seen.contains(&key) {
                totals.objects += 1;
                seen.push(key);
            }
        }
    }

    pub fn summary(&self, unseen: Vec<String>) -> ScanSummary {
        let mut managers: Vec<_> = self.managers.values().map(ManagerRow::new).collect();
        managers.sort_by_key(|row| Reverse(row.objects));

        ScanSummary { accepted: self.accepted, headline: self.headline(), managers, objects: self.objects, unseen }
    }

    fn headline(&self) -> String {
        if self.objects == 0 {
            return "No object was found to scan.".into();
        }
        let findings = if self.faults == 0 { "No findings".into() } else { counted(self.faults, "finding") };
        let accepted = if self.accepted > 0 { format!(", beside {} accepted", self.accepted) } else { String::new() };
        let passes = if self.faults > 0 && self.failures == 0 { " --fail-on names none of them." } else { "" };
        format!("{findings} in {}{accepted}.{passes}", counted(self.objects, "object"))
    }
}

impl ManagerTotals {
    fn count_entry(&mut self, entry: &Entry) {
        self.fields += entry.fields.leaf_count();

        let latest = self.owner.time.max(entry.owner.time);
        if self.owner.subresource.is_some() && entry.owner.subresource.is_none() {
            self.owner = Owner::clone(&entry.owner);
        }
        self.owner.time = latest;
    }
}

/// The end of a scan, ready to print. The fields are in alphabetical order, which is the order of their JSON keys.
#[derive(Serialize)]
pub(super) struct ScanSummary {
    /// How many findings the team accepts.
    #[serde(skip_serializing_if = "is_zero")]
    accepted: usize,
    #[serde(skip)]
    headline: String,
    /// Those with the most objects first.
    managers: Vec<ManagerRow>,
    objects: usize,
    unseen: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Summary for ScanSummary {
    fn write_view(&self, out: &mut dyn TextWriter) {
        if !self.managers.is_empty() {
            let mut rows = vec![Cell::header(&["MANAGER", "OBJECTS", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
            rows.extend(self.managers.iter().map(|row| row.cells(&out.options())));
            out.table(&rows);
            out.blank();
        }
        out.heading(&self.headline);

        if !self.unseen.is_empty() {
            out.paragraph(0, "", Style::Warning, "What it could not see:");
            self.unseen.iter().for_each(|description| out.paragraph(2, "- ", Style::Plain, description));
        }
    }

    fn to_json(&self) -> Option<String> {
        Some(json::line(self))
    }
}

/// One row of the summary's table of managers.
#[derive(Serialize)]
struct ManagerRow {
    class: Class,
    fields: usize,
    #[serde(rename = "manager")]
    name: String,
    objects: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
    #[serde(skip)]
    manager: Manager,
}

impl ManagerRow {
    fn new(totals: &ManagerTotals) -> Self {
        let ManagerTotals { ref owner, objects, fields } = *totals;
        let manager = Manager::of(&owner.clone().into());
        Self { class: manager.class, fields, name: owner.manager.clone(), objects, time: owner.time, manager }
    }

    fn cells(&self, options: &TextOptions) -> Vec<Cell> {
        vec![
            cells::owner(&self.manager.without_subresource()),
            Cell::plain(self.objects.to_string()),
            Cell::plain(self.fields.to_string()),
            Cell::plain(cells::time_or_age(options, self.time)),
            Cell::plain(&*self.manager.description),
        ]
    }
}

#[test]
fn a_manager_with_two_entries_in_one_object_counts_that_object_once() {
    use serde_json::json;

    let entry = |api_version: &str, key: &str, time: &str| {
        let fields = json!({"f:data": {key: {}}});
        json!({"manager": "editor", "operation": "Update", "apiVersion": api_version, "time": time,
               "fieldsType": "FieldsV1", "fieldsV1": fields})
    };
    let entries = [entry("v1", "f:a", "2024-01-02T00:00:00Z"), entry("v2", "f:b", "2024-01-01T00:00:00Z")];
    let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "managedFields": entries}});

    let mut totals = ScanTotals::default();
    totals.count(&Object::new(body, None).ok().unwrap(), &[], &FindingFilter::default());

    let row = r#"{"class":"unknown","fields":2,"manager":"editor","objects":1,"time":"2024-01-02T00:00:00Z"}"#;
    assert_eq!(
        totals.summary(Vec::new()).to_json(),
        Some(format!(r#"{{"managers":[{row}],"objects":1,"unseen":[]}}"#))
    );
}
