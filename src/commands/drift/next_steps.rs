//! The commands with which a run ends: how to put the hand edits back, and how to keep them. A revert is printed only
//! for the objects on which it was played and worked, and the others get the reason.

use std::collections::{BTreeMap, BTreeSet};

use super::compare::Comparison;
use super::hand_edits::{HandEdits, with_hand_edits};
use super::way_back::{Keep, WayBack};
use crate::deployers::release::ReleaseId;
use crate::model::object::Identity;
use crate::model::problem::{abridged, counted};
use crate::model::shell::quote;
use crate::output::printer::Style;
use crate::output::report::Summary;
use crate::output::writer::TextWriter;
use crate::report::Totals;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::releases::as_flags;

const PUT_BACK: &str = "Put it back: ";
const KEEP: &str = "Keep it:     ";

/// How many commands or reasons are printed, and how many objects one of them names.
const MAX_LINES: usize = 3;
const MAX_OBJECTS: usize = 8;

/// What one drifted object needs.
pub(super) struct ObjectStep {
    id: Identity,
    way_back: WayBack,
    keep: Keep,
    /// `--field` flags, where `fix` would otherwise also touch the changes that this run ignores.
    fields: Vec<String>,
    is_narrowed: bool,
}

impl ObjectStep {
    /// `is_as_fix_compares` is whether `comparison` was made with the options that `fix` uses.
    pub fn of(context: &ObjectContext, comparison: &Comparison, is_as_fix_compares: bool) -> Self {
        let version = comparison.baseline.and_then(|baseline| baseline.api_version());
        let steps = |edits: &HandEdits| (WayBack::of(edits), Keep::of(edits));
        let (way_back, keep) =
            if is_as_fix_compares && version.is_none_or(|version| version == context.object.id.api_version) {
                steps(&HandEdits::of(context, comparison, &[]))
            } else {
                with_hand_edits(context, &[], steps)
            };

        let builder = context.builder();
        let shown = comparison.drift.changes.iter().filter(|change| change.accepted.is_none());
        let fields = shown.map(|change| builder.whole_field_flag(change.path())).collect();
        Self {
            id: context.object.id.clone(),
            way_back,
            keep,
            fields,
            is_narrowed: !comparison.drift.ignored.is_empty(),
        }
    }

    /// `fix` gives the deployer's command that creates it.
    pub fn of_missing(id: &Identity) -> Self {
        Self {
            id: id.clone(),
            way_back: WayBack::Revert(Vec::new()),
            keep: Keep::Nothing,
            fields: Vec::new(),
            is_narrowed: false,
        }
    }
}

/// The objects that one command can select.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// Those of `-f` or `-k`, which cannot be narrowed by name.
    Manifests,
    Release(ReleaseId),
    Namespace(Option<String>),
}

/// The steps of a run's objects.
#[derive(Default)]
pub(super) struct NextSteps {
    /// An object with ignored changes has a command of its own, and so is in the key.
    by_command: BTreeMap<(Scope, Option<Identity>), Vec<ObjectStep>>,
    /// The run has ignored a change, so no command may select more than it has shown.
    pub has_ignored: bool,
}

impl NextSteps {
    pub fn add(&mut self, run: &Run, release: Option<&ReleaseId>, step: ObjectStep) {
        let scope = match release {
            _ if !run.selection.manifests.is_empty() => Scope::Manifests,
            Some(release) => Scope::Release(release.clone()),
            None => Scope::Namespace(step.id.namespace.clone()),
        };
        let alone = (step.is_narrowed && scope != Scope::Manifests).then(|| step.id.clone());
        self.by_command.entry((scope, alone)).or_default().push(step);
    }

    /// `None` if there is nothing to print.
    pub fn ending(&mut self, run: &Run, totals: Option<Totals>) -> Option<Ending> {
        self.by_command.values_mut().for_each(|steps| steps.sort_by(|a, b| a.id.cmp(&b.id)));

        let mut lines = Vec::new();
        let commands = self.by_command.iter().filter_map(|((scope, _), steps)| {
            let working = steps.iter().filter(|step| matches!(step.way_back, WayBack::Revert(_)));
            self.fix_command(run, "--revert", scope, &working.collect::<Vec<_>>())
        });
        add_lines(&mut lines, PUT_BACK, commands.chain(self.reasons()).collect());

        let commands = self.by_command.iter().filter_map(|((scope, _), steps)| {
            let kept: Vec<_> = steps.iter().filter(|step| step.keep != Keep::Nothing).collect();
            let action = kept.iter().map(|step| step.keep).max()?.flags();
            self.fix_command(run, action, scope, &kept)
        });
        add_lines(&mut lines, KEEP, commands.collect());

        (totals.is_some() || !lines.is_empty()).then_some(Ending { totals, lines })
    }

    fn fix_command(&self, run: &Run, action: &str, scope: &Scope, steps: &[&ObjectStep]) -> Option<Advice> {
        if steps.is_empty() {
            return None;
        }
        let names = steps.iter().map(|step| quote(&step.id.reference()));

        let mut words = vec![action.to_string()];
        match scope {
            Scope::Manifests if !run.selection.manifests.can_be_read_again() => {
                return Some(Advice::Sentence(format!("give the same manifests to `kubectl owners fix {action}`.")));
            }
            Scope::Manifests => {
                words.extend(
                    run.selection.manifest_arguments(|path| path.display().to_string()).iter().map(|word| quote(word)),
                );
                words.extend(run.selection.release.iter().map(|release| quote(&format!("--for={release}"))));
            }
            Scope::Release(release) => {
                // A run about a part of the release must not lead to a command for all of it.
                let is_whole = run.selection.targets.is_empty() && run.selection.labels.is_none() && !self.has_ignored;
                let all = self.by_command.iter().filter(|((own, _), _)| own == scope).flat_map(|(_, steps)| steps);
                let leaves_some_out = all.count() > steps.len();
                words.extend(names.filter(|_| !is_whole || leaves_some_out));
                words.push(format!("--for {}", as_flags(release)));
            }
            Scope::Namespace(namespace) if steps.len() <= MAX_OBJECTS => {
                words.extend(names.chain(namespace.iter().map(|name| format!("-n {}", quote(name)))));
            }
            Scope::Namespace(namespace) => {
                let place = namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
                let objects = counted(steps.len(), "object");
                return Some(Advice::Sentence(format!("name the {objects}{place} to `kubectl owners fix {action}`.")));
            }
        }

        if steps.iter().any(|step| step.is_narrowed) || (self.has_ignored && *scope == Scope::Manifests) {
            words.extend(steps.iter().flat_map(|step| step.fields.iter().cloned()).collect::<BTreeSet<_>>());
        }
        words.extend(run.cluster_flags.own_flags());
        Some(Advice::Command(run.cluster_flags.command(&format!("kubectl owners fix {}", words.join(" ")))))
    }

    fn reasons(&self) -> Vec<Advice> {
        let (mut reasons, mut without_manifest) = (Vec::new(), Vec::new());
        for ObjectStep { id, way_back, .. } in self.by_command.values().flatten() {
            match way_back {
                WayBack::Refused { reason, .. } => {
                    reasons.push(Advice::Sentence(format!("no command for {}, as {reason}.", id.reference())));
                }
                WayBack::NeedsManifest => without_manifest.push(id.reference()),
                WayBack::Revert(_) | WayBack::NoHandEdits => {}
            }
        }

        if !without_manifest.is_empty() {
            let objects = abridged(&without_manifest, MAX_LINES);
            reasons.push(Advice::Sentence(format!("that takes the manifest of {objects}. Give it with -f or -k.")));
        }
        reasons
    }
}

fn add_lines(lines: &mut Vec<(&'static str, Advice)>, lead: &'static str, mut advice: Vec<Advice>) {
    if advice.len() > MAX_LINES + 1 {
        let more = counted(advice.split_off(MAX_LINES).len(), "more line");
        advice.push(Advice::Sentence(format!("{more} like these. Ask about one release or namespace to see them.")));
    }
    lines.extend(advice.into_iter().map(|advice| (lead, advice)));
}

enum Advice {
    Command(String),
    Sentence(String),
}

/// The totals of a run, and then its next steps.
pub(super) struct Ending {
    totals: Option<Totals>,
    lines: Vec<(&'static str, Advice)>,
}

impl Summary for Ending {
    fn write_view(&self, out: &mut dyn TextWriter) {
        if let Some(totals) = &self.totals {
            totals.write_view(out);
            if !self.lines.is_empty() {
                out.blank();
            }
        }
        for (lead, advice) in &self.lines {
            match advice {
                Advice::Command(command) => out.command(0, lead, command),
                Advice::Sentence(sentence) => out.paragraph(0, lead, Style::Plain, sentence),
            }
        }
    }

    fn to_json(&self) -> Option<String> {
        self.totals.as_ref()?.to_json()
    }
}
