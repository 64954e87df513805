//! `fix --keep` prints the file that makes hand edits last, and says on standard error where it goes.
//!
//! `drift::keep` makes and plays each object's part of that file. `report` words the outcome, and `file` joins the parts.

mod file;
mod report;

use std::sync::{Mutex, OnceLock};

use self::file::{KeepFile, ObjectPart};
use self::report::KeepReport;
use super::objects::{self, NotCompared};
use super::unmatched::MatchedFields;
use crate::apply::dry_run::ObjectError;
use crate::commands::drift::keep::{KeepForm, Keeper, LocalSource, ReleaseValues, SortedEdits};
use crate::commands::drift::{HandEdits, with_all_hand_edits};
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::run::dry_run::ServerDryRunner;
use crate::run::related_objects::RelatedObjects;
use crate::run::{Run, Verdict};
use crate::store::cache::lock;

/// With no `form`, each object's deployer decides.
pub fn print_file(run: &Run, form: Option<KeepForm>, fields: &[Selector]) -> Result<Verdict, Problem> {
    run.helm_storage().keep_charts();
    let keep = KeepRun {
        form,
        fields,
        source: OnceLock::new(),
        values: ReleaseValues::default(),
        parts: Mutex::default(),
        matched_fields: MatchedFields::default(),
        not_compared: NotCompared::default(),
    };

    let missing = Mutex::new(Vec::new());
    objects::for_each(
        run,
        &|manifests| _ = keep.source.set(LocalSource::new(&run.selection.manifests, manifests.with_namespace.clone())),
        &|context| with_all_hand_edits(context, fields, |edits| keep.report_on(edits)),
        &|object| {
            lock(&missing).push(object.context.object.id.clone());
            Ok(None)
        },
    )?;

    let mut missing = std::mem::take(&mut *lock(&missing));
    missing.retain(|_| fields.is_empty());
    missing.sort();
    keep.finish(run, &missing)
}

/// One run of `fix --keep`. Objects are played on several threads, which share it.
struct KeepRun<'a> {
    form: Option<KeepForm>,
    fields: &'a [Selector],
    /// Set if the user gave manifests.
    source: OnceLock<LocalSource>,
    values: ReleaseValues,
    parts: Mutex<Vec<ObjectPart>>,
    matched_fields: MatchedFields,
    not_compared: NotCompared,
}

impl KeepRun<'_> {
    fn report_on(&self, edits: &HandEdits) -> Result<Option<Report<KeepReport>>, ObjectError> {
        let context = edits.context;
        let Some(baseline) = edits.comparison.baseline else {
            if context.run.selection.release.is_some() {
                self.not_compared.add(&context.object.id);
            }
            let problem = match context.deployer().and_then(|deployer| deployer.release_id()) {
                Some(release) => {
                    Problem::new(format!("the {} lists it, and its declared values are not known", release.title()))
                        .hint("give its manifest with -f or -k, in place of its name")
                }
                None => Problem::new("nothing is known to deploy it, so no deploy undoes an edit")
                    .hint("give its manifest with -f, or write one with `kubectl owners show -o manifest`"),
            };
            let problem = problem.about(&context.object.id);
            return if context.run.selection.names_objects() { Err(ObjectError::Refused(problem)) } else { Ok(None) };
        };

        self.matched_fields.add(edits, &[]);
        let SortedEdits { to_keep: changes, left_out } = SortedEdits::of(edits);
        if changes.is_empty() && (baseline.declared.is_none() || edits.is_partial()) {
            self.not_compared.add(&context.object.id);
        }
        if changes.is_empty() && left_out.is_empty() {
            return Ok(None);
        }

        let keeper = Keeper::new(edits, baseline, self.form, self.source.get(), &self.values)?;
        let outcome = keeper.keep(changes, Ok(&ServerDryRunner::new(context, &context.object.id)))?;
        if outcome.has_hidden_value {
            let mut problem = file::hidden_value().about(&context.object.id);
            if keeper.form == KeepForm::Manifest {
                problem.hint = problem.hint.map(|hint| format!("{hint}. --keep=kustomize writes only the edits"));
            }
            return Err(ObjectError::Refused(problem));
        }

        let (report, part) = report::of(&keeper, outcome, &left_out);
        lock(&self.parts).push(part);
        Ok(Some(report))
    }

    /// `missing` are the declared objects that do not exist.
    fn finish(self, run: &Run, missing: &[Identity]) -> Result<Verdict, Problem> {
        let mut parts = std::mem::take(&mut *lock(&self.parts));
        parts.sort_by(|one, other| one.id.cmp(&other.id));
        if parts.is_empty() && !self.fields.is_empty() && !run.reporter.has_problems() {
            let hint = run.typos.question().unwrap_or("the command drift lists the changes".into());
            return Err(Problem::new("nothing to keep: no change matches --field").hint(hint));
        }
        self.matched_fields.report_unmatched(run, self.fields);

        let file = KeepFile::of(&parts, &self.values, run.secrets)?;
        let mut notices: Vec<_> = parts.iter().flat_map(|part| part.notices.clone()).collect();
        notices.extend(missing.iter().map(report::missing));
        notices.extend(file::advice(&parts));
        run.set_summary(file);

        let not_compared = self.not_compared.warning();
        notices.extend(not_compared.clone());
        if notices.is_empty() && !run.reporter.has_problems() {
            notices.push(Notice::NoHandEdits);
        }
        notices.into_iter().for_each(|notice| run.reporter.final_notice(notice));

        let has = |verdict| parts.iter().any(|part| part.verdict == verdict);
        Ok(if has(Verdict::Found) || !missing.is_empty() {
            Verdict::Found
        } else if has(Verdict::Incomplete) || not_compared.is_some() {
            Verdict::Incomplete
        } else {
            Verdict::Clean
        })
    }
}
