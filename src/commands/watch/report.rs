//! One change as it is seen, and the summary at the end.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::analysis::{Fight, Fights, WatchedChange};
use crate::model::change::{Change, ChangeKind};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::counted;
use crate::output::manager::Manager;
use crate::output::report::Report;
use crate::redact::Redacted;
use crate::report::ReportBuilder;

pub const NOT_RECORDED: &str = "not recorded";
/// Names come from outside, so the summary counts only this many apart.
const MOST_WRITERS: usize = 100;

pub struct ChangeReport {
    pub time: Timestamp,
    pub field: Redacted<Change>,
    pub verb: ChangeKind,
    pub by: Option<Manager>,
    pub owners_before: Vec<Manager>,
    pub owners_after: Vec<Manager>,
    pub fight: Option<FightReport>,
    pub setting: Setting,
    /// Each line of a watch stands alone, so each names its kubeconfig context.
    pub context: Option<String>,
}

/// What stands around a change.
pub struct Setting {
    /// False when only one object is watched.
    pub needs_name: bool,
    /// It is only the key of an item, of which another change says more.
    pub repeats_item: bool,
}

pub struct FightReport {
    pub parties: Vec<Manager>,
    pub flips: usize,
    pub words: String,
}

pub struct WatchSummary {
    pub headline: String,
    /// How many changes each writer made.
    pub writers: Vec<(usize, String)>,
    pub fights: Vec<String>,
    pub warning: Option<String>,
}

impl ReportBuilder<'_> {
    pub fn seen_change(
        &self,
        time: Timestamp,
        change: &WatchedChange,
        fight: Option<&Fight>,
        setting: Setting,
    ) -> Report<ChangeReport> {
        let fight = fight.map(|fight| FightReport {
            parties: Manager::all(&fight.parties),
            flips: fight.flips,
            words: fight_words(fight),
        });
        let report = ChangeReport {
            time,
            field: self.change_at(&change.path, change.verb, change.before.as_ref(), change.after.as_ref()),
            verb: change.verb,
            by: change.by.as_ref().map(Manager::of),
            owners_before: Manager::all(&change.owners_before),
            owners_after: Manager::all(&change.owners_after),
            fight,
            setting,
            context: self.cluster_flags.context.clone(),
        };
        self.report(&[], report)
    }
}

fn fight_words(fight: &Fight) -> String {
    let parties: Vec<_> = fight.parties.iter().map(|party| party.label()).collect();
    format!("fight: {} ({})", parties.join(" vs "), counted(fight.flips, "flip"))
}

#[derive(Default)]
pub struct WatchTotals {
    /// `None` stands for the changes with no known author.
    writers: BTreeMap<Option<String>, usize>,
    pub gaps: usize,
    /// The contested paths that have a credential, as they may be shown. Only the object of that moment can tell.
    masked_paths: BTreeMap<(Identity, Path), Path>,
}

impl WatchTotals {
    pub fn count(&mut self, change: &WatchedChange) {
        let writer = change.by.as_ref().map(|owner| owner.label());
        let has_room = self.writers.len() < MOST_WRITERS || self.writers.contains_key(&writer);
        *self.writers.entry(if has_room { writer } else { Some("(others)".into()) }).or_default() += 1;
    }

    pub fn note_fight(&mut self, builder: &ReportBuilder, path: &Path, fights: &Fights) {
        if builder.redactor.hides_credential_in(path) {
            self.masked_paths.retain(|field, _| fights.remembers(field));
            self.masked_paths.insert((builder.id.clone(), path.clone()), builder.redactor.path(path));
        }
    }

    /// The paths of fights were read from a server, which stores no key of a Secret that could be a value.
    pub fn summary(&self, fights: &Fights) -> WatchSummary {
        let line = |(id, path, fight): (&Identity, &Path, &Fight)| {
            let path = self.masked_paths.get(&(id.clone(), path.clone())).unwrap_or(path);
            format!("{} over {path} of {id}", fight_words(fight))
        };
        let fights: Vec<_> = fights.all().map(line).collect();
        let writers = self.writers.iter().map(|(name, count)| (*count, name.as_deref().unwrap_or(NOT_RECORDED).into()));
        let changes = counted(self.writers.values().sum(), "change");

        WatchSummary {
            headline: format!("Saw {changes} and {}.", counted(fights.len(), "fight")),
            writers: writers.collect(),
            fights,
            warning: (self.gaps > 0)
                .then(|| format!("The watch had {}, so it may have missed changes.", counted(self.gaps, "gap"))),
        }
    }
}
