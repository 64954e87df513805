//! The plan as a reviewer reads it: the verdict, and then each section with its objects folded together. This is the
//! default text and the Markdown. `-o wide` and JSON have a report for each object instead.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::details;
use super::fold::{self, Block};
use super::heading::Heading;
use super::report::PlanReport;
use super::section::Section;
use super::text::{describe_conflicting_owners, table_row};
use crate::model::Named;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::output::note::{NoteCode, NoteReport};
use crate::output::printer::{Cell, Style};
use crate::output::report::{Report, Summary};
use crate::output::writer::{NOTE, TextWriter};
use crate::report::data_loss::deletion_rank;

/// As wide as the longest label, and as the first column of the rows below it.
const LABEL_WIDTH: usize = 10;

pub struct Overview {
    headings: Vec<Heading>,
    /// Which objects were planned, for which deployers, and how many of them no section has.
    scope: String,
    reports: Vec<Report<PlanReport>>,
    /// A note that is about no single object.
    warning: Option<String>,
    has_one_namespace: bool,
}

impl Overview {
    pub fn new(
        headings: Vec<Heading>,
        scope: String,
        mut reports: Vec<Report<PlanReport>>,
        warning: Option<String>,
    ) -> Self {
        reports.sort_by_cached_key(|report| (rank(report), report.id.reference(), report.id.namespace.clone()));
        let namespaces: BTreeSet<_> = reports.iter().filter_map(|report| report.id.namespace.as_ref()).collect();
        Self { has_one_namespace: namespaces.len() <= 1, headings, scope, reports, warning }
    }

    fn blocks(&self) -> Vec<(Section, Vec<Block<'_>>)> {
        let mut by_section = BTreeMap::<_, Vec<_>>::new();
        for (object, report) in self.reports.iter().enumerate() {
            let is_explained = self.headings.iter().any(|heading| heading.explains(&report.id));
            for (section, detail) in details::of(report) {
                if !(is_explained && report.body.is_refusal) {
                    by_section.entry(section).or_default().push((object, detail));
                }
            }
        }
        by_section.into_iter().map(|(section, details)| (section, fold::blocks(section, details))).collect()
    }

    fn write_block(&self, out: &mut dyn TextWriter, section: Section, block: &Block) {
        let label = Cell::new(style(section), section.name());
        let names = self.names(&block.objects, room_for_names(section));
        let subject = match (names, explanation(section)) {
            (Some(names), Some(explanation)) => format!("{names} ({explanation})"),
            (Some(names), None) => names,
            (None, Some(explanation)) => explanation.into(),
            (None, None) => self.reports[0].id.reference(),
        };
        out.labelled(label, LABEL_WIDTH, &subject);

        block.reasons.iter().for_each(|reason| out.paragraph(2, "", Style::Plain, reason));
        let mut rows: Vec<_> = block.fields.iter().map(|field| table_row(field)).collect();
        rows.sort_by_key(|row| fold::is_label_or_annotation(&row.change.path));
        if matches!(section, Section::Undoes | Section::Overwrites | Section::Restarts) {
            rows.iter_mut().for_each(|row| row.remark = "".into());
        }
        out.changes(&rows);

        if section == Section::Conflicts {
            describe_conflicting_owners(out, block.fields.iter().copied());
        }
        block.advice.iter().for_each(|advice| out.paragraph(2, "- ", Style::Plain, advice));
    }

    /// As many names as fit in `room` characters, and a count if some do not. `None` if the plan has only one object.
    fn names(&self, objects: &[usize], room: usize) -> Option<String> {
        let names: Vec<_> = objects.iter().map(|object| self.name(&self.reports[*object].id)).collect();
        let mut used = 0;
        let fits = |name: &&String| {
            used += name.len() + 2;
            used <= room
        };
        let shown = names.iter().take_while(fits).count().max(1);

        match names.len() {
            _ if self.reports.len() == 1 => None,
            count if count <= 2 || (count == 3 && shown == 3) => Some(names.join(", ")),
            count => Some(format!("{}: {}", counted(count, "object"), abridged(&names, shown))),
        }
    }

    fn name(&self, id: &Identity) -> String {
        if self.has_one_namespace { id.reference() } else { id.to_string() }
    }

    /// Each note once, with its objects unless it is about all of them.
    fn notes(&self) -> Vec<String> {
        let mut objects = HashMap::<&str, Vec<usize>>::new();
        let mut notes = Vec::new();
        for (object, report) in self.reports.iter().enumerate() {
            for note in details::other_notes(report) {
                let known = objects.entry(&note.message).or_default();
                notes.extend(known.is_empty().then_some(note));
                known.extend((known.last() != Some(&object)).then_some(object));
            }
        }

        let with_objects = |NoteReport { code, message }: &NoteReport| {
            let objects = &objects[message.as_str()];
            // What the input lacks is about the release, though one of its objects carries the note.
            let is_about_all = objects.len() == self.reports.len() || *code == NoteCode::Prunes;
            match self.names(objects, room_for_names(Section::Changes)) {
                Some(names) if !is_about_all => format!("{message} This is about {names}."),
                _ => message.clone(),
            }
        };
        self.warning.iter().cloned().chain(notes.into_iter().map(with_objects)).collect()
    }
}

impl Summary for Overview {
    fn write_view(&self, out: &mut dyn TextWriter) {
        self.headings.write_view(out);
        out.paragraph(0, "", Style::Detail, &self.scope);

        let sections = self.blocks();
        let mut is_refused = self.headings.iter().any(Heading::is_refusal);
        for (section, blocks) in &sections {
            out.blank();
            if is_refused && *section > Section::Conflicts {
                out.paragraph(0, "", Style::Plain, "The rest happens only once it is no longer refused.");
                is_refused = false;
            }
            blocks.iter().for_each(|block| self.write_block(out, *section, block));
        }

        let has_conflicts = sections.iter().any(|(section, _)| *section == Section::Conflicts);
        let has_writes = sections.iter().any(|(section, _)| (Section::Deletes..=Section::Changes).contains(section));
        let mut notes = self.notes();
        if has_conflicts && has_writes {
            notes.insert(
                0,
                "The rest is shown as if the conflicts were forced. A deploy that fails may still write other objects."
                    .into(),
            );
        }
        if !notes.is_empty() {
            out.blank();
            notes.iter().for_each(|note| out.paragraph(0, NOTE, Style::Warning, note));
        }
    }

    fn opens_with_verdict(&self) -> bool {
        true
    }
}

/// Where names are cut, those that matter most are kept: data among deletions, and what runs among hooks.
fn rank(report: &Report<PlanReport>) -> (usize, bool) {
    let runs = matches!(report.id.kind.as_str(), "Job" | "Pod");
    (deletion_rank(&report.id), !(runs && report.body.is_hook()))
}

fn style(section: Section) -> Style {
    match section {
        Section::Invalid | Section::Conflicts | Section::Deletes => Style::Failure,
        Section::Undoes | Section::Overwrites | Section::Restarts | Section::Scales => Style::Warning,
        Section::Creates => Style::Added,
        Section::Changes | Section::Keeps | Section::Skips | Section::Runs => Style::Heading,
    }
}

/// In characters. Deletions are named in full up to a screen, and label noise gets one line.
fn room_for_names(section: Section) -> usize {
    match section {
        Section::Invalid | Section::Conflicts | Section::Deletes | Section::Undoes | Section::Overwrites => 2000,
        Section::Creates | Section::Skips => 400,
        Section::Restarts | Section::Scales => 170,
        Section::Changes | Section::Keeps | Section::Runs => 45,
    }
}

fn explanation(section: Section) -> Option<&'static str> {
    match section {
        Section::Undoes => Some("edits that were made by hand"),
        Section::Overwrites => Some("what other managers wrote"),
        Section::Keeps => Some("fields that the manifest lacks"),
        Section::Runs => Some("as a hook"),
        _ => None,
    }
}
