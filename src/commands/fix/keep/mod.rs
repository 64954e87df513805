//! `fix --keep` prints the file that makes hand edits last, and says on standard error where it goes.
//!
//! `draft` makes one object's part of that file, in the form that `manifest`, `kustomize` or `values` writes, or as an
//! ignore rule. `play` runs the next deploy with it. `report` words the outcome, and `file` joins the parts.

mod draft;
mod file;
mod kustomize;
mod manifest;
mod play;
mod report;
mod values;

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use self::draft::Keeper;
use self::file::{KeepFile, ObjectPart};
use self::kustomize::LocalSource;
use self::report::KeepReport;
use self::values::ReleaseValues;
use super::objects;
use crate::apply::dry_run::ObjectError;
use crate::commands::drift::{HandEdits, LeftAlone, with_hand_edits};
use crate::model::object::Identity;
use crate::model::problem::{Problem, counted};
use crate::model::selector::Selector;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::run::manifests::Manifests;
use crate::run::{Run, Verdict};
use crate::store::cache::lock;

/// The values of `--keep`.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum KeepForm {
    Manifest,
    Kustomize,
    Values,
    Ignore,
}

/// With no `form`, each object's deployer decides.
pub fn print_file(run: &Run, form: Option<KeepForm>, fields: &[Selector]) -> Result<Verdict, Problem> {
    run.helm_storage().keep_charts();
    let keep = KeepRun {
        form,
        fields,
        source: OnceLock::new(),
        values: ReleaseValues::default(),
        parts: Mutex::default(),
        not_compared: AtomicUsize::default(),
    };

    let missing = Mutex::new(Vec::new());
    objects::for_each(
        run,
        &|manifests| _ = keep.source.set(local_source(run, manifests)),
        &|context| with_hand_edits(context, fields, |edits| keep.report_on(edits)),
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

fn local_source(run: &Run, manifests: &Manifests) -> LocalSource {
    let named = manifests.pairs().filter(|pair| pair.names_namespace);
    let with_namespace: HashSet<_> = named.map(|pair| pair.manifest.id.group_kind_name()).collect();
    LocalSource::new(&run.selection.manifests, with_namespace)
}

/// One run of `fix --keep`. Objects are played on several threads, which share it.
struct KeepRun<'a> {
    form: Option<KeepForm>,
    fields: &'a [Selector],
    /// Set if the user gave manifests.
    source: OnceLock<LocalSource>,
    values: ReleaseValues,
    parts: Mutex<Vec<ObjectPart>>,
    /// The objects that show no edit, and have no manifest that would show a removal.
    not_compared: AtomicUsize,
}

impl KeepRun<'_> {
    fn report_on(&self, edits: &HandEdits) -> Result<Option<Report<KeepReport>>, ObjectError> {
        let context = edits.context;
        let Some(baseline) = edits.comparison.baseline else {
            let problem =
                Problem::new("nothing is known to deploy it, so no deploy undoes an edit").about(&context.object.id);
            let problem =
                problem.hint("give its manifest with -f, or write one with `kubectl owners show -o manifest`");
            return if context.run.selection.names_objects() { Err(ObjectError::Refused(problem)) } else { Ok(None) };
        };

        // Drift that the team accepts is what it most often wants in its source.
        let accepted = edits.left_alone.iter().filter(|(_, reason)| *reason == LeftAlone::Accepted);
        let mut changes: Vec<_> = edits.edits.iter().copied().chain(accepted.map(|(change, _)| *change)).collect();
        changes.sort_by_key(|change| change.path());

        if changes.is_empty() && (baseline.declared.is_none() || edits.is_partial()) {
            self.not_compared.fetch_add(1, Ordering::Relaxed);
        }
        if changes.is_empty() && edits.left_alone.is_empty() {
            return Ok(None);
        }

        let keeper = Keeper::new(edits, baseline, self.form, self.source.get(), &self.values)?;
        let outcome = keeper.keep(changes)?;
        let (report, part) = report::of(&keeper, outcome);
        lock(&self.parts).push(part);
        Ok(Some(report))
    }

    /// `missing` are the declared objects that do not exist.
    fn finish(self, run: &Run, missing: &[Identity]) -> Result<Verdict, Problem> {
        let mut parts = std::mem::take(&mut *lock(&self.parts));
        parts.sort_by(|one, other| one.id.cmp(&other.id));
        if parts.is_empty() && !self.fields.is_empty() && !run.reporter.has_problems() {
            return Err(
                Problem::new("nothing to keep: no change matches --field").hint("the command drift lists the changes")
            );
        }

        let file = KeepFile::of(&parts, &self.values, run.secrets)?;
        let mut notices: Vec<_> = parts.iter().flat_map(|part| part.notices.clone()).collect();
        notices.extend(missing.iter().map(report::deletion));
        notices.extend(file::advice(&parts));
        run.set_summary(file);

        let not_compared = self.not_compared.into_inner();
        if not_compared > 0 {
            let objects = counted(not_compared, "object");
            notices.push(Notice::Warning(format!(
                "a removal from {objects} would not show. Give the manifests with -f or -k."
            )));
        } else if notices.is_empty() && !run.reporter.has_problems() {
            notices.push(Notice::NoHandEdits);
        }
        notices.into_iter().for_each(|notice| run.reporter.final_notice(notice));

        let has = |verdict| parts.iter().any(|part| part.verdict == verdict);
        Ok(if has(Verdict::Found) || !missing.is_empty() {
            Verdict::Found
        } else if has(Verdict::Incomplete) || not_compared > 0 {
            Verdict::Incomplete
        } else {
            Verdict::Clean
        })
    }
}
