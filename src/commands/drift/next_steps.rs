//! The commands with which a run ends: how to put the hand edits back, and how to keep them. A command is printed only
//! for the objects on which it was played and worked, and the others get the reason.

use std::collections::{BTreeMap, BTreeSet};

use super::compare::Comparison;
use super::hand_edits::{HandEdits, with_hand_edits};
use super::keep::KeepTrial;
use super::way_back::WayBack;
use crate::deployers::release::ReleaseId;
use crate::model::object::{Identity, Object};
use crate::model::problem::{abridged, counted};
use crate::model::selector::Selector;
use crate::model::shell::quote;
use crate::output::printer::Style;
use crate::output::report::Summary;
use crate::output::writer::TextWriter;
use crate::report::Totals;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::releases::as_flags;

/// The leads of the two kinds of advice, of one width so that the commands line up.
pub const PUT_BACK: &str = "Put it back: ";
pub const KEEP: &str = "Keep it:     ";
/// The lead of what a printed command does not keep, and of a caution about it.
pub const BUT: &str = "But:         ";

/// How many commands or reasons are printed, and how many objects one of them names.
const MAX_LINES: usize = 3;
const MAX_OBJECTS: usize = 8;

/// What one drifted object needs.
pub(super) struct ObjectStep {
    id: Identity,
    way_back: WayBack,
    /// The object and its manifest, if it may have edits to keep. That is played last, for the few commands printed.
    to_keep: Option<(Object, Option<Object>)>,
    /// `--field` flags, where `fix` would otherwise also touch the changes that this run ignores.
    fields: Vec<String>,
    /// The same as selectors. Empty unless it is narrowed.
    selectors: Vec<Selector>,
    is_narrowed: bool,
}

impl ObjectStep {
    /// `is_as_fix_compares` is whether `comparison` was made with the options that `fix` uses.
    pub fn of(context: &ObjectContext, comparison: &Comparison, is_as_fix_compares: bool) -> Self {
        let version = comparison.baseline.and_then(|baseline| baseline.api_version());
        let steps = |edits: &HandEdits| (WayBack::of(edits), KeepTrial::is_worthwhile(edits));
        let (way_back, may_keep) =
            if is_as_fix_compares && version.is_none_or(|version| version == context.object.id.api_version) {
                steps(&HandEdits::of(context, comparison, &[]))
            } else {
                with_hand_edits(context, &[], steps)
            };

        let builder = context.builder();
        let shown = comparison.drift.changes.iter().filter(|change| change.accepted.is_none());
        let fields = shown.clone().map(|change| builder.whole_field_flag(change.path())).collect();
        let is_narrowed = !comparison.drift.ignored.is_empty();
        Self {
            id: context.object.id.clone(),
            way_back,
            to_keep: may_keep.then(|| (Object::clone(&context.object), context.manifest.cloned())),
            fields,
            selectors: shown.filter(|_| is_narrowed).map(|change| Selector::new(&change.path().to_string())).collect(),
            is_narrowed,
        }
    }

    /// `fix` gives the deployer's command that creates it.
    pub fn of_missing(id: &Identity) -> Self {
        Self {
            id: id.clone(),
            way_back: WayBack::Revert(Vec::new()),
            to_keep: None,
            fields: Vec::new(),
            selectors: Vec::new(),
            is_narrowed: false,
        }
    }
}

/// The objects that one command can select.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// Those of `-f` or `-k`, which cannot be narrowed by name.
    Manifests,
    Release(ReleaseId),
    Namespace(Option<String>),
}

impl Scope {
    /// Only a namespace's command has to name every object.
    fn has_too_many_to_name(&self, objects: usize) -> bool {
        matches!(self, Self::Namespace(_)) && objects > MAX_OBJECTS
    }
}

/// An object with ignored changes has a command of its own, and so is in the key.
type CommandKey = (Scope, Option<Identity>);

/// The steps of a run's objects.
#[derive(Default)]
pub(super) struct NextSteps {
    by_command: BTreeMap<CommandKey, Vec<ObjectStep>>,
    /// The commands that may keep edits.
    with_edits_to_keep: BTreeSet<CommandKey>,
    /// The run has ignored a change, so no command may select more than it has shown.
    pub has_ignored: bool,
}

impl NextSteps {
    pub fn add(&mut self, run: &Run, release: Option<&ReleaseId>, mut step: ObjectStep) {
        let scope = match release {
            _ if !run.selection.manifests.is_empty() => Scope::Manifests,
            Some(release) => Scope::Release(release.clone()),
            None => Scope::Namespace(step.id.namespace.clone()),
        };
        let alone = (step.is_narrowed && scope != Scope::Manifests).then(|| step.id.clone());
        let key = (scope, alone);
        if step.to_keep.is_some() {
            self.with_edits_to_keep.insert(key.clone());
        }

        // Objects are held only for the commands that will be printed.
        let first_left_out = self.with_edits_to_keep.iter().nth(MAX_LINES);
        let is_left_out = first_left_out.is_some_and(|first| key >= *first);
        let earlier_steps = self.by_command.get(&key).map_or(0, Vec::len);

        if is_left_out || key.0.has_too_many_to_name(earlier_steps) {
            step.to_keep = None;
        } else if let Some(steps) = first_left_out.and_then(|first| self.by_command.get_mut(first)) {
            steps.iter_mut().for_each(|step| step.to_keep = None);
        }
        self.by_command.entry(key).or_default().push(step);
    }

    /// `None` if there is nothing to print.
    pub fn ending(&mut self, run: &Run, totals: Option<Totals>) -> Option<Ending> {
        self.by_command.values_mut().for_each(|steps| steps.sort_by(|a, b| a.id.cmp(&b.id)));

        let mut lines = Vec::new();
        let commands = self.by_command.iter().filter_map(|((scope, _), steps)| {
            let working = steps.iter().filter(|step| matches!(step.way_back, WayBack::Revert(_)));
            self.fix_command(run, "--revert", scope, &working.collect::<Vec<_>>())
        });
        add_lines(&mut lines, PUT_BACK, commands.chain(self.reasons()).collect(), 0);

        let advice = self.with_edits_to_keep.iter().take(MAX_LINES).flat_map(|key| self.keep_advice(run, key));
        let (commands, reasons): (Vec<_>, Vec<_>) = advice.partition(|advice| matches!(advice, Advice::Command(_)));
        let unplayed = self.with_edits_to_keep.len().saturating_sub(MAX_LINES);
        add_lines(&mut lines, KEEP, commands.into_iter().chain(reasons).collect(), unplayed);

        (totals.is_some() || !lines.is_empty()).then_some(Ending { totals, lines })
    }

    /// The command for the objects that have edits which can be kept, and the reasons for those that cannot.
    fn keep_advice(&self, run: &Run, key: &CommandKey) -> Vec<Advice> {
        let (scope, steps) = (&key.0, self.by_command.get(key).map_or(&[][..], Vec::as_slice));
        if scope.has_too_many_to_name(steps.len()) {
            return Vec::from_iter(self.fix_command(run, "--keep", scope, &Vec::from_iter(steps)));
        }

        let mut trial = KeepTrial::new(run);
        let (mut working, mut reasons) = (Vec::new(), Vec::new());
        for step in steps {
            let Some((object, manifest)) = &step.to_keep else { continue };
            let context = ObjectContext::new(run, object.clone(), manifest.as_ref());
            let kept = with_hand_edits(&context, &step.selectors, |edits| trial.add(edits));

            working.extend(kept.has_any.then_some(step));
            reasons.extend(kept.obstacle.map(|why| Advice::Sentence(format!("in {}, {why}.", step.id.reference()))));
        }

        let command = match trial.needs_several_files() {
            true => Some(Advice::Sentence("the edits need several files. Name one release with --for.".into())),
            false => self.fix_command(run, trial.flags(), scope, &working),
        };
        let caution = trial.caution().filter(|_| command.is_some()).map(|caution| Advice::Sentence(caution.into()));
        command.into_iter().chain(caution).chain(reasons).collect()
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
            Scope::Namespace(namespace) if !scope.has_too_many_to_name(steps.len()) => {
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
            reasons.push(Advice::Sentence(format!("add -f or -k, with the manifest of {objects}.")));
        }
        reasons
    }
}

/// `left_out` counts the lines that `advice` already lacks.
fn add_lines(lines: &mut Vec<(&'static str, Advice)>, lead: &'static str, mut advice: Vec<Advice>, left_out: usize) {
    if advice.len() > MAX_LINES + 1 || left_out > 0 {
        let more = counted(advice.split_off(MAX_LINES.min(advice.len())).len() + left_out, "more line");
        advice.push(Advice::Sentence(format!("{more} like these. Ask about fewer objects to see them.")));
    }
    let has_command = advice.iter().any(|advice| matches!(advice, Advice::Command(_)));
    let lead_of =
        |advice: &Advice| if lead == KEEP && has_command && matches!(advice, Advice::Sentence(_)) { BUT } else { lead };
    lines.extend(advice.into_iter().map(|advice| (lead_of(&advice), advice)));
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
