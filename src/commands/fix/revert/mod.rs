//! `fix --revert` prints a script that puts hand edits back. `commands/drift/revert` works out and plays the writes.
//!
//! `report` words them, `commands` sends them, `script` prints both, and
//! `missing` gives the deployer's command for an object that is gone.

mod commands;
mod missing;
mod report;
mod script;

use std::sync::atomic::{AtomicBool, Ordering};

use self::missing::MissingObjects;
use self::report::RevertReport;
use super::objects::{self, NotCompared};
use super::script::ScriptEnd;
use super::unmatched::MatchedFields;
use crate::apply::dry_run::ObjectError;
use crate::commands::drift::{HandEdits, NoRevert, Revert, with_all_hand_edits};
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::output::report::Report;
use crate::run::context::ObjectContext;
use crate::run::dry_run::ServerDryRunner;
use crate::run::{Run, Verdict};

/// The flags that steer a revert.
pub struct RevertOptions<'a> {
    pub fields: Vec<Selector>,
    /// Only the object at this version is put back.
    pub resource_version: Option<&'a str>,
}

pub fn print_script(run: &Run, options: &RevertOptions) -> Result<Verdict, Problem> {
    let reverts = RevertRun {
        options,
        has_matched: AtomicBool::default(),
        matched_fields: MatchedFields::default(),
        not_compared: NotCompared::default(),
    };
    let missing = MissingObjects::default();
    let takes_whole_objects = options.fields.is_empty() && options.resource_version.is_none();

    objects::for_each(run, &|_| {}, &|context| reverts.report_on(context), &|object| {
        takes_whole_objects.then(|| missing.report_on(object)).transpose()
    })?;
    run.set_summary(ScriptEnd { cluster_flags: run.cluster_flags.clone() });
    missing.notice().into_iter().for_each(|notice| run.reporter.final_notice(notice));

    if !reverts.has_matched.into_inner() && !takes_whole_objects && !run.reporter.has_problems() {
        return Err(nothing_matches(run, options));
    }
    reverts.matched_fields.report_unmatched(run, &options.fields);

    let Some(warning) = reverts.not_compared.warning() else { return Ok(Verdict::Clean) };
    run.reporter.final_notice(warning);
    Ok(Verdict::Incomplete)
}

fn nothing_matches(run: &Run, options: &RevertOptions) -> Problem {
    match options.resource_version {
        Some(version) => Problem::new(format!("the object has changed since resourceVersion {version}"))
            .hint("print the script again"),
        None => {
            let hint = run.typos.question().unwrap_or("the command drift lists the changes".into());
            Problem::new("nothing to put back: no change matches --field").hint(hint)
        }
    }
}

/// One run of `fix --revert`. Objects are played on several threads, which share it.
struct RevertRun<'a> {
    options: &'a RevertOptions<'a>,
    /// Whether any object had something that the flags select.
    has_matched: AtomicBool,
    matched_fields: MatchedFields,
    /// An object that was named is refused instead.
    not_compared: NotCompared,
}

impl RevertRun<'_> {
    fn report_on(&self, context: &ObjectContext) -> Result<Option<Report<RevertReport>>, ObjectError> {
        let version = context.object.metadata("resourceVersion");
        if self.options.resource_version.is_some_and(|wanted| version != Some(wanted)) {
            return Ok(None);
        }
        with_all_hand_edits(context, &self.options.fields, |edits| self.play(edits))
    }

    fn play(&self, edits: &HandEdits) -> Result<Option<Report<RevertReport>>, ObjectError> {
        let context = edits.context;
        let refused = |problem: Problem| ObjectError::Refused(problem.about(&context.object.id));
        if edits.may_be_meant_to_stay() && !context.run.selection.names_objects() {
            let problem = Problem::new("it is left as it is, since its chart may mean the live values to stay");
            return Err(refused(problem.hint("to put the recorded ones back, name the object")));
        }

        let server = ServerDryRunner::new(context, &context.object.id);
        let revert = match Revert::play(edits, Ok(&server)) {
            Ok(revert) => revert,
            Err(NoRevert::Error(error)) => return Err(error),
            Err(NoRevert::NoManifest) if edits.edits.is_empty() && !context.run.selection.names_objects() => {
                let is_deployed = edits.comparison.baseline.is_some() || context.run.selection.release.is_some();
                if is_deployed {
                    self.not_compared.add(&context.object.id);
                }
                return Ok(None);
            }
            Err(obstacle) => return Err(refused(context.builder().no_revert(&obstacle))),
        };

        if edits.edits.is_empty() && edits.is_partial() {
            self.not_compared.add(&context.object.id);
        }
        if revert.is_some() || !edits.left_alone.is_empty() {
            self.has_matched.store(true, Ordering::Relaxed);
        }
        self.matched_fields.add(edits, revert.as_ref().map_or(&[], |revert| &revert.reclaimed));
        RevertReport::of(edits, revert.as_ref(), server.warnings()).map(Some).map_err(refused)
    }
}
