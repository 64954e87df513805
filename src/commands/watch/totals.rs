//! Counts the changes that a watch printed, and prints the summary that Ctrl-C brings.

use std::collections::BTreeMap;

use super::analysis::WatchedChange;
use super::fights::FightTracker;
use super::report::{NOT_RECORDED, describe_fight};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::counted;
use crate::output::printer::{Cell, Page, Style};
use crate::output::report::Summary;
use crate::output::writer::TextWriter;
use crate::report::ReportBuilder;

/// Anyone can make up a manager's name, so only this many are counted apart.
const MAX_AUTHORS: usize = 100;

/// The counts of a watch.
#[derive(Default)]
pub(super) struct WatchTotals {
    /// `None` stands for the changes with no known author.
    changes_by_author: BTreeMap<Option<String>, usize>,
    /// How often events may have been missed.
    pub gaps: usize,
    /// The printable form of each path that is fought over and contains a credential.
    redacted_paths: BTreeMap<(Identity, Path), Path>,
}

impl WatchTotals {
    pub fn count(&mut self, watched: &WatchedChange) {
        let mut author = watched.author.as_ref().map(|owner| owner.label());
        if self.changes_by_author.len() >= MAX_AUTHORS && !self.changes_by_author.contains_key(&author) {
            author = Some("(others)".into());
        }
        *self.changes_by_author.entry(author).or_default() += 1;
    }

    /// Redacts the path of a fight now, because that takes the object, which may be gone when the summary is printed.
    pub fn keep_redacted_path(&mut self, builder: &ReportBuilder, path: &Path, tracker: &FightTracker) {
        if builder.redactor.hides_part_of_path(path) {
            self.redacted_paths.retain(|field, _| tracker.tracks(field));
            self.redacted_paths.insert((builder.id.clone(), path.clone()), builder.redactor.path(path));
        }
    }

    pub fn summary(&self, tracker: &FightTracker) -> WatchSummary {
        let mut fights = Vec::new();
        for (field @ (id, path), fight) in tracker.fights() {
            // Any other path is safe to print: it came from a server, which stores no Secret key that could be a value.
            let path = self.redacted_paths.get(field).unwrap_or(path);
            fights.push(format!("{} over {path} of {id}", describe_fight(fight)));
        }

        let changes = counted(self.changes_by_author.values().sum(), "change");
        let name = |author: &Option<String>| author.as_deref().unwrap_or(NOT_RECORDED).to_string();
        WatchSummary {
            headline: format!("Saw {changes} and {}.", counted(fights.len(), "fight")),
            authors: self.changes_by_author.iter().map(|(author, count)| (name(author), *count)).collect(),
            fights,
            gaps: self.gaps,
        }
    }
}

/// The end of a watch, ready to print.
pub(super) struct WatchSummary {
    headline: String,
    /// Each author, and how many changes it made.
    authors: Vec<(String, usize)>,
    fights: Vec<String>,
    gaps: usize,
}

impl Summary for WatchSummary {
    fn write_text(&self, page: &mut Page) {
        page.heading(&self.headline);

        let rows = self.authors.iter().map(|(name, count)| vec![Cell::plain(count.to_string()), Cell::plain(name)]);
        page.columns(2, &rows.collect::<Vec<_>>());
        self.fights.iter().for_each(|fight| page.paragraph(2, "", Style::Failure, fight));

        if self.gaps > 0 {
            let warning = format!("The watch had {}, so it may have missed changes.", counted(self.gaps, "gap"));
            page.paragraph(0, "", Style::Warning, &warning);
        }
    }

    /// The terminal echoes the Ctrl-C that ends a watch.
    fn needs_blank_line(&self, _follows_reports: bool) -> bool {
        true
    }
}
