//! `kubectl owners why`: who set a field, where its value comes from, and where to change it.
//!
//! - `question` finds the objects and fields that are meant, and `conflict_error` reads them from a pasted error.
//! - `analysis` says what an apply would do to each field.
//! - `last_change` takes the previous value and the user from the object's history.
//! - `origin` follows the value to its source. The Helm values key is found in `origin/helm_values.rs`.
//! - `report` puts all that in words, and `text` prints it.

mod analysis;
pub mod conflict_error;
mod last_change;
mod next_steps;
mod origin;
mod question;
mod report;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use self::analysis::{Analysis, FactFilter, MAX_SIMULATED_FIELDS};
use self::last_change::HistoryReport;
use self::next_steps::NextSteps;
use self::question::Question;
use self::report::{FieldReport, WhyReport};
use crate::audit::ObjectLog;
use crate::commands::drift::{self, Comparison, DriftOptions};
use crate::commands::history::{self, FieldHistory, HistoryRecords};
use crate::deployers::Caveat;
use crate::flags::targets::{self, ManifestFlags, STANDARD_INPUT, SavedFiles, Scope, TargetArguments};
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::catalog::is_built_in_term;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::workload::is_in_template;
use crate::output::FormatName::{Json, Table, Wide};
use crate::output::report::Report;
use crate::output::terminal::has_piped_input;
use crate::report::note::Note;
use crate::report::ownership_notes;
use crate::run::accept_rules::{DriftCoverage, RuleTarget};
use crate::run::audit_logs::AuditIndex;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::run::{Run, Verdict};
use crate::store::selection::{Selection, Target};

/// Explain who set a field, where its value comes from, and where to change it
#[derive(Args)]
#[command(
    mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Table, Wide, Json]))),
    override_usage = "kubectl owners why TYPE/NAME PATH... [flags]",
    after_help = "\
Examples:
  # Who set the image, and where to change it for good
  kubectl owners why deploy/web image

  # A variable of a Pod, followed to its chart or repository
  kubectl owners why pod/web-0 CACHE_TTL

  # The fields of a failed apply
  kubectl apply --server-side -f web.yaml 2>&1 | kubectl owners why deploy/web --error -

  # The user behind the manager
  kubectl owners why deploy/web .spec.replicas --audit-log audit.log.gz"
)]
pub struct WhyArguments {
    /// TYPE/NAME or TYPE NAME, then paths such as .spec.replicas, containers[app] or image
    #[arg(value_name = "TYPE/NAME PATH")]
    operands: Vec<String>,
    /// Take the paths, and any objects, from a pasted conflict error, in a file or -
    #[arg(long, value_name = "FILE")]
    error: Option<PathBuf>,
    /// Name the user from this audit log or cloud's export: a file, a folder or -; repeatable
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    saved: SavedFiles,
    #[command(flatten)]
    common: CommonFlags,
}

impl Command for WhyArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let (target, paths) = self.operands.split_at(self.first_operand().target_words());
        if paths.is_empty() && self.error.is_none() {
            return Err(usage("name an object and a field, or give --error", "why deploy/web .spec.replicas"));
        }

        let scope = Scope { namespace: self.namespace.clone(), ..Scope::default() };
        let (manifests, saved) = (self.manifests.clone(), self.saved.clone());
        let arguments = TargetArguments { targets: target.to_vec(), scope, manifests, saved };
        let selection =
            if self.error_may_name_objects() { arguments.selection()? } else { arguments.selection_or_piped()? };

        let files = selection.saved.iter().chain(selection.manifests.files()).chain(&self.error).chain(&self.audit_log);
        if files.filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(usage("standard input can only be read once", "why deploy/web image --audit-log -"));
        }
        Ok(selection)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        run.listings.read_on_demand();
        run.helm_storage().keep_charts();

        let pasted = self.error.as_deref().map(conflict_error::paths_in_file).transpose()?.unwrap_or_default();
        let (mut objects, manifests) = question::objects(run, &pasted, self.possible_target().as_ref())?;
        let typed = self.typed_paths(&mut objects)?;
        let question = Question::new(run, typed, pasted, &objects);

        let holders = question.variable_holders(run, &objects);
        let all: Vec<_> = objects.iter().chain(holders.iter().map(|(holder, _)| holder)).cloned().collect();
        let audit = AuditIndex::read_for(&all, &self.audit_log, run);

        let of_objects = objects.into_iter().map(|object| (object, &question));
        let of_holders = holders.iter().map(|(holder, question)| (holder.clone(), question));
        for (object, question) in of_objects.chain(of_holders) {
            let explain = |context: &ObjectContext| {
                // The answer names the deployer in any case, so the comparison goes by the same one.
                context.detection();
                Ok(drift::compare(context, &DriftOptions::default(), |comparison| {
                    self.explain(context, &comparison, question, &audit)
                }))
            };
            let manifest = manifests.get(&object.id);
            if run.print_results(run.process_object(object, manifest, &explain)).is_break() {
                return Ok(Verdict::Clean);
            }
        }
        question.report_unmatched(run);
        run.warn_about_rules(RuleTarget::Drift, DriftCoverage::Partial);
        Ok(Verdict::Clean)
    }
}

impl WhyArguments {
    /// The report on one object. `None` if the question means none of its fields.
    fn explain(
        &self,
        context: &ObjectContext,
        comparison: &Comparison,
        question: &Question,
        audit: &AuditIndex,
    ) -> Option<Report<WhyReport>> {
        let Comparison { typed, tree, baseline, ref drift } = *comparison;

        // Rollouts cost a request, and matter only for a field of the Pod template or one that may have been removed.
        let live_fields = question.live_fields(tree);
        let with_rollouts = live_fields.as_ref().is_none_or(|paths| paths.iter().any(is_in_template));
        let records = HistoryRecords::of_live(context, None, audit, with_rollouts);
        let events = history::events(&records);
        let history = FieldHistory::new(&records, &events);

        // The user may also mean a field that the object no longer has.
        let mut other_paths: Vec<_> = drift.changes.iter().map(|change| change.path()).collect();
        if live_fields.is_none() {
            other_paths.extend(history.removed_paths());
        }
        let meant = question.select(context, tree, &other_paths);
        let analysis = Analysis { context, tree, baseline, drift };
        let answers = analysis.answers(meant.fields);
        if answers.is_empty() && meant.variables.is_empty() {
            return None;
        }

        let paths: Vec<_> = answers.iter().map(|answer| &answer.path).collect();
        let histories: Vec<_> = paths.iter().map(|path| HistoryReport::of(path, tree, &history, &records)).collect();
        let webhooks = records.log.as_ref().map(ObjectLog::webhooks).unwrap_or_default();
        let origins = origin::trace(context, comparison, &paths, &webhooks);

        // A present value may repeat a credential of an earlier state, so the redactor has to know those states.
        let builder = context.builder_with(records.states().collect()).with_shared(records.shared_credentials());
        let mut fields = Vec::new();
        let plays_next_steps = answers.len() <= MAX_SIMULATED_FIELDS;
        for ((mut answer, origin), history) in answers.into_iter().zip(&origins).zip(histories) {
            let filter = FactFilter {
                origin,
                owners: &tree.owners_at(&answer.path),
                deployer: context.deployer(),
                has_pasted_conflict: self.error.is_some(),
                has_last_change: history.last_change.is_some(),
            };
            filter.apply(&mut answer);
            let change = answer.change.filter(|_| plays_next_steps);
            let next_steps = change.map(|change| NextSteps::of(context, change, &builder)).unwrap_or_default();
            fields.push(FieldReport { next_steps, ..FieldReport::new(&builder, comparison, &answer, origin, history) });
        }

        for variable in &meant.variables {
            let answer = analysis.answers(vec![variable.list.clone()]).pop();
            if let Some((answer, origin)) = answer.zip(origin::trace_variable(context, variable)) {
                let history = HistoryReport::of(&answer.path, tree, &history, &records);
                fields.push(FieldReport::of_variable(&variable.name, &builder, comparison, answer, &origin, history));
            }
        }

        let mut notes = [ownership_notes::of_ownership(typed, tree), drift.notes.clone()].concat();
        let is_noted = notes.iter().any(|note| matches!(note, Note::Caveat(Caveat::NoLongerDeclared)));
        notes.extend((context.has_left_source() && !is_noted).then_some(Note::Caveat(Caveat::NoLongerDeclared)));
        notes.extend((audit.damaged_lines > 0).then_some(Note::DamagedAuditLines(audit.damaged_lines)));
        Some(builder.report(&context.with_read_notes(notes), WhyReport { fields }))
    }
}

/// What the operands start with. A target takes one word, as in `deploy/web`, or two.
#[derive(Clone, Copy)]
enum FirstOperand {
    Path,
    Target {
        words: usize,
    },
    /// It is a target if an object of the files has that type, and otherwise a path.
    PossibleTarget {
        words: usize,
    },
}

impl FirstOperand {
    /// How many operands are certain to be the target.
    fn target_words(self) -> usize {
        if let Self::Target { words } = self { words } else { 0 }
    }
}

impl WhyArguments {
    /// The operands that are paths. If the first ones turn out to be a target, `objects` are narrowed to that.
    fn typed_paths(&self, objects: &mut Vec<Object>) -> Result<&[String], Problem> {
        let first = self.first_operand();
        let FirstOperand::PossibleTarget { words } = first else { return Ok(&self.operands[first.target_words()..]) };

        let Some(target) = self.possible_target() else { return Ok(&self.operands) };
        let is_target = target.pick_from(objects)?;
        Ok(if is_target { &self.operands[words..] } else { &self.operands })
    }

    fn possible_target(&self) -> Option<Target> {
        let FirstOperand::PossibleTarget { words } = self.first_operand() else { return None };
        targets::parse(&self.operands[..words]).ok()?.pop()
    }

    /// Whether the objects are those that the error names. A target, a file or piped objects take precedence.
    fn error_may_name_objects(&self) -> bool {
        let has_target = self.first_operand().target_words() > 0;
        let has_files = !self.manifests.is_empty() || !self.saved.input.is_empty();
        let Some(error) = self.error.as_ref().filter(|_| !has_target && !has_files) else { return false };
        error == STANDARD_INPUT || !has_piped_input()
    }

    fn first_operand(&self) -> FirstOperand {
        let Some(first) = self.operands.first() else { return FirstOperand::Path };
        let (types, words) = first.split_once('/').map_or((first.as_str(), 2), |(term, _)| (term, 1));
        let is_spelled_as_path = first.starts_with('.') || first.contains('[');
        if is_spelled_as_path || words > self.operands.len() {
            return FirstOperand::Path;
        }
        if !self.manifests.is_empty() {
            let picks_one = self.operands.len() > words || self.error.is_some();
            return if picks_one { FirstOperand::PossibleTarget { words } } else { FirstOperand::Path };
        }

        if types.split(',').all(is_built_in_term) {
            FirstOperand::Target { words }
        } else if words == self.operands.len() && self.error.is_none() {
            // A target would leave nothing to ask about.
            FirstOperand::Path
        } else if self.saved.input.is_empty() {
            FirstOperand::Target { words }
        } else {
            FirstOperand::PossibleTarget { words }
        }
    }
}
