//! `kubectl owners fix` prints a script that puts hand edits back or repairs managedFields, and never runs it.
//!
//! `revert` has `--revert`, and `keep` has `--keep`, which prints a file. With an action on ownership, `analysis`
//! computes the new entries of each object, and a dry run checks the patch. With none, `suggestions` lists the repairs
//! that suit each object. `report` words both, and `script` prints them.

mod analysis;
mod keep;
mod objects;
mod report;
mod revert;
mod script;
mod suggestions;
mod unmatched;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use clap::{ArgGroup, Args};
use strum::VariantArray;

use self::analysis::{Action, FieldSelection, Refusal, Repair, Repairer};
use self::report::RepairReport;
use self::revert::RevertOptions;
use self::script::ScriptEnd;
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError};
use crate::apply::rejection::RejectionCause;
use crate::commands::drift::keep::KeepForm;
use crate::commands::scan::ObjectScan;
use crate::deployers::kubectl::PATCH_MANAGER;
use crate::flags::release::ReleaseFlag;
use crate::flags::targets::TargetArguments;
use crate::flags::{self, Command, CommonFlags, usage};
use crate::model::entry::{Operation, labels, owners_of};
use crate::model::globs::Globs;
use crate::model::ownership::{ObjectInVersion, TypedObject};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::schema::{InferredSchema, Type};
use crate::output::FormatName::{Json, Script};
use crate::output::report::Report;
use crate::run::context::ObjectContext;
use crate::run::dry_run::ServerDryRunner;
use crate::run::manifests::Manifests;
use crate::run::related_objects::RelatedObjects;
use crate::run::{Run, Verdict};
use crate::store::cache::lock;
use crate::store::selection::Selection;

/// Print, but never apply, what puts hand edits back, keeps them, or repairs ownership
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::one_of(&[Script, Json])).default_value("script")))]
#[command(group(ArgGroup::new("action").args(["revert", "keep", "transfer", "released_by", "rewrite_version"])), after_help = "\
Examples:
  # Put back what was edited by hand in a release; read the script, then run it
  kubectl owners fix --revert --for helm/shop > revert.sh

  # Keep a hotfix: the manifest, patch or values to commit
  kubectl owners fix --keep deploy/web > keep.yaml

  # List the repairs that suit an object
  kubectl owners fix deploy/web

  # Hand a renamed manager's fields to its new name; read the script, then run it
  kubectl owners fix deploy -A --transfer op-v1 --to op-v2 > fix.sh

  # Get ready to drop replicas from a manifest, so that an HPA can have it
  kubectl owners fix deploy/web --release gitops --field .spec.replicas --park handover

  # Repair entries that name a removed CRD version
  kubectl owners fix widgets -A --rewrite-version v1alpha1=v1")]
pub struct FixArguments {
    /// Put back the declared values, and remove what was added by hand
    #[arg(long, conflicts_with = "operation")]
    revert: bool,
    /// Put back only the object at this resourceVersion, and fail if there is none
    #[arg(long, value_name = "VERSION", requires = "revert")]
    resource_version: Option<String>,
    /// Print the file that makes hand edits last [default: the deployer's form]
    #[arg(long, value_name = "FORM", num_args = 0..=1, require_equals = true, conflicts_with = "operation")]
    #[arg(value_parser = flags::one_of(KeepForm::VARIANTS))]
    keep: Option<Option<KeepForm>>,
    /// Move this manager's fields to --to; takes * and ?; repeatable
    #[arg(long, value_name = "OLD", requires = "to")]
    transfer: Vec<String>,
    /// The manager whose Apply entry receives them
    #[arg(long, value_name = "NEW", requires = "transfer", value_parser = flags::manager_name)]
    to: Option<String>,
    /// Make this manager give up the fields that --field names
    #[arg(long = "release", value_name = "MANAGER", requires = "field")]
    released_by: Vec<String>,
    /// Keep released fields under this name, so that no apply prunes them
    #[arg(long, value_name = "NAME", requires = "released_by", value_parser = flags::manager_name)]
    park: Option<String>,
    /// Rewrite the entries that name a removed API version
    #[arg(long, value_name = "OLD=NEW", conflicts_with_all = ["field", "operation"])]
    rewrite_version: Option<String>,
    /// Only this path and what is below it; repeatable
    #[arg(long, value_name = "PATH", requires = "action")]
    field: Vec<String>,
    /// Only the manager's entries of this operation
    #[arg(long, requires = "action", ignore_case = true, value_parser = flags::one_of(Operation::VARIANTS))]
    operation: Option<Operation>,
    #[command(flatten)]
    targets: TargetArguments,
    #[command(flatten)]
    for_release: ReleaseFlag,
    #[command(flatten)]
    common: CommonFlags,
}

impl Command for FixArguments {
    fn common(&self) -> &CommonFlags {
        &self.common
    }

    fn selection(&self) -> Result<Selection, Problem> {
        self.action()?;
        let selection =
            if self.for_release.is_given() { self.targets.selection() } else { self.targets.selection_or_piped() };
        self.for_release.add_to(selection?)
    }

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem> {
        run.listings.read_on_demand();
        let fields = flags::selectors(&self.field);
        run.typos.expect(&Globs::new(&[&self.transfer[..], &self.released_by].concat()), &fields);

        if self.revert {
            return revert::print_script(
                run,
                &RevertOptions { fields, resource_version: self.resource_version.as_deref() },
            );
        }
        if let Some(form) = self.keep {
            return keep::print_file(run, form, &fields);
        }
        match self.action()? {
            Some(action) => print_repairs(run, &action),
            None => list_suggestions(run),
        }
    }
}

impl FixArguments {
    fn action(&self) -> Result<Option<Action>, Problem> {
        if let Some(to) = &self.to {
            return Ok(Some(Action::Transfer { from: self.field_selection(&self.transfer), to: to.clone() }));
        }
        if !self.released_by.is_empty() {
            return Ok(Some(Action::Release {
                from: self.field_selection(&self.released_by),
                park: self.park.clone(),
            }));
        }
        self.rewrite_version.as_deref().map(parse_version_rewrite).transpose()
    }

    fn field_selection(&self, managers: &[String]) -> FieldSelection {
        FieldSelection {
            managers: Globs::new(managers),
            operation: self.operation,
            fields: flags::selectors(&self.field),
        }
    }
}

fn parse_version_rewrite(versions: &str) -> Result<Action, Problem> {
    match versions.split_once('=') {
        Some((old, new)) if !old.is_empty() && !new.is_empty() => {
            Ok(Action::RewriteVersion { old: old.into(), new: new.into() })
        }
        _ => Err(usage("--rewrite-version takes OLD=NEW", "fix widgets --rewrite-version v1alpha1=v1")),
    }
}

/// Lists the repairs that suit each object.
fn list_suggestions(run: &Run) -> Result<Verdict, Problem> {
    run.for_each_object(&|context| {
        let mut suggestions = suggestions::for_hand_edits(context);
        suggestions.extend(suggestions::suggest(&ObjectScan { object: &context.object, related_objects: context }));
        Ok(Some(context.builder().suggestions(&suggestions, &context.with_read_notes(Vec::new()))))
    })?;
    Ok(Verdict::Clean)
}

fn print_repairs(run: &Run, action: &Action) -> Result<Verdict, Problem> {
    let has_repaired = AtomicBool::new(false);
    // The managers of one object in which nothing matched, for the hint if nothing matches anywhere.
    let unmatched_managers = Mutex::new(None);

    let work = |context: &ObjectContext| {
        let report = repair_object(context, action)?;
        match report {
            Some(_) => has_repaired.store(true, Ordering::Relaxed),
            None => *lock(&unmatched_managers) = Some(labels(&owners_of(&context.object.entries))),
        }
        Ok(report)
    };
    if run.selection.manifests.is_empty() {
        run.for_each_object(&work)?;
    } else {
        Manifests::read(run)?.for_each_live(&|live, manifest| run.process_object(live, Some(manifest), &work))?;
    }
    run.set_summary(ScriptEnd { cluster_flags: run.cluster_flags.clone() });

    let found_nothing = !has_repaired.into_inner() && !run.reporter.has_problems();
    match lock(&unmatched_managers).as_deref().filter(|_| found_nothing) {
        Some(managers) => Err(nothing_to_repair(managers, run.typos.question())),
        None => Ok(Verdict::Clean),
    }
}

fn nothing_to_repair(managers: &str, question: Option<String>) -> Problem {
    let problem = Problem::new("nothing to repair: no entry has fields that match");
    if let Some(question) = question {
        problem.hint(question)
    } else if managers.is_empty() {
        problem.hint("the object has no managedFields; kubectl saves them only with --show-managed-fields")
    } else {
        problem.hint(format!("check the names and paths; the managers here include {managers}"))
    }
}

/// `None` if there is nothing to do.
fn repair_object(context: &ObjectContext, action: &Action) -> Result<Option<Report<RepairReport>>, ObjectError> {
    let typed_object = with_needed_versions(context, action);
    let inferred = InferredSchema::from(&typed_object.object.entries);
    let ty = inferred.as_fallback_for(typed_object.ty);

    let repairer = Repairer {
        typed_object: &typed_object,
        ty,
        manifest: context.manifest.map(|file| &file.body),
        deployer: context.deployer(),
    };
    let Some(repair) = repairer.repair(action).map_err(|refusal| refused(context, refusal))? else { return Ok(None) };

    let printable = context.builder().check_printable(&repair.entries);
    printable.map_err(|problem| ObjectError::Refused(problem.about(&context.object.id)))?;
    let no_dry_run = verify(context, &repair, ty)?;

    let read_notes = context.with_read_notes(Vec::new());
    Ok(Some(context.builder().repair(&repair, repair.patch(&context.object), no_dry_run, &read_notes)))
}

/// The object, also read in the API version that the action names.
fn with_needed_versions(context: &ObjectContext, action: &Action) -> TypedObject {
    let mut typed_object = context.typed_object();
    if let Some(api_version) = action.extra_version(&context.object.id) {
        let ty = Type::built_in(&api_version, &context.object.id.kind);
        typed_object.versions.push(ObjectInVersion { object: context.in_version(&api_version), api_version, ty });
    }
    typed_object
}

/// Tries the patch in a dry run. Returns the reason if no dry run was possible.
fn verify(context: &ObjectContext, repair: &Repair, ty: Type) -> Result<Option<NoDryRun>, ObjectError> {
    let patch = Patch::Json { operations: &repair.patch(&context.object), manager: PATCH_MANAGER };

    let checked = match ServerDryRunner::new(context, &context.object.id).dry_run(&patch)? {
        DryRunReply::Accepted(after) => repair.verify(&context.object, &after, ty),
        DryRunReply::NoDryRun(reason) => return Ok(Some(reason)),
        // The patch has the resourceVersion that we read, so a refusal of that means the object has changed.
        DryRunReply::Invalid(rejection) if rejection.cause() != RejectionCause::ServerFields => {
            Err(Refusal::DryRunRefused(rejection.message))
        }
        DryRunReply::Invalid(_) | DryRunReply::Conflicts(_) | DryRunReply::NoNamespace(_) => {
            return Err(ObjectError::Outdated);
        }
    };
    checked.map(|()| None).map_err(|refusal| refused(context, refusal))
}

fn refused(context: &ObjectContext, refusal: Refusal) -> ObjectError {
    ObjectError::Refused(context.builder().refusal(&refusal).about(&context.object.id))
}
