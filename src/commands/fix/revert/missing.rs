//! Gives the deployer's own command for an object that is declared and does not exist.
//!
//! The script does not run it. It deploys more than the one object, runs hooks, and may need a login of its own.

use std::sync::Mutex;

use super::report::RevertReport;
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun, ObjectError};
use crate::apply::rejection::Rejection;
use crate::commands::drift::{Revert, with_hand_edits};
use crate::commands::fix::objects::Missing;
use crate::deployers::DEFAULT_CLIENT;
use crate::deployers::helm::{ReleaseName, Rollback};
use crate::deployers::kubectl::apply_command;
use crate::deployers::release::{Absence, Redeploy, ReleaseId};
use crate::model::object::Object;
use crate::model::patch::Patch;
use crate::model::problem::abridged;
use crate::model::shell::quote;
use crate::output::notice::Notice;
use crate::output::report::Report;
use crate::report::command_line::absolute;
use crate::report::note::Note;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::dry_run::ServerDryRunner;
use crate::run::rollback::rollback_command;
use crate::store::cache::lock;

/// How many objects the closing warning names.
const MOST_LISTED: usize = 4;

/// The missing objects of one run.
#[derive(Default)]
pub struct MissingObjects(Mutex<Vec<String>>);

/// A command and the sentence before it, or only a sentence that says why there is none.
#[derive(Clone)]
struct Advice {
    sentence: String,
    command: Option<String>,
}

/// The cache's key for the rollback that creates a release's missing objects.
#[derive(PartialEq, Eq, Hash)]
struct RecreationKey(ReleaseName);

impl MissingObjects {
    pub fn report_on(&self, missing: &Missing) -> Result<Report<RevertReport>, ObjectError> {
        let context = missing.context;
        lock(&self.0).push(context.object.id.reference());

        let mut report = RevertReport::default();
        let advice = match try_creation(missing)? {
            DryRunReply::Invalid(rejection) => {
                let reason = context.builder().rejection(&Rejection::Server(rejection));
                Advice::none(format!("The server would refuse to create it: {reason}."))
            }
            reply => {
                report.is_verified = matches!(reply, DryRunReply::Accepted(_));
                advice_for(missing)
            }
        };

        report.consequences = vec![advice.sentence];
        report.is_verified &= advice.command.is_some();
        report.command = advice.command;
        report.patches = Some(Vec::new());
        Ok(context.builder().report(&[Note::Missing], report))
    }

    pub fn notice(&self) -> Option<Notice> {
        let mut names = lock(&self.0);
        names.sort();
        let objects = abridged(&names, MOST_LISTED);
        let warning = format!("the script does not create {objects}. Its comments say what does.");
        (!names.is_empty()).then_some(Notice::Warning(warning))
    }
}

fn try_creation(missing: &Missing) -> Result<DryRunReply, ObjectError> {
    let object = &missing.context.object;
    if !missing.has_manifest {
        return Ok(DryRunReply::NoDryRun(NoDryRun::OnlyByCreating));
    }
    let manager = missing.deployer.map_or(DEFAULT_CLIENT.default_manager, |deployer| deployer.manager());
    let patch = Patch::Apply { manifest: &object.body, manager, force: true };
    Ok(ServerDryRunner::new(missing.context, &object.id).dry_run(&patch)?)
}

impl Advice {
    fn none(sentence: impl Into<String>) -> Self {
        Self { sentence: sentence.into(), command: None }
    }

    fn run(command: String, caveat: &str) -> Self {
        Self {
            sentence: format!("This script does not create it. Run its deployer's command afterwards.{caveat}"),
            command: Some(command),
        }
    }
}

fn advice_for(missing: &Missing) -> Advice {
    let run = missing.context.run;
    if let Some(release) = missing.release {
        return through_release(missing.context, release);
    }

    let command = missing.deployer.and_then(apply_command).filter(|_| run.selection.manifests.can_be_read_again());
    let Some(command) = command else { return Advice::none("Deploy its manifest again to create it.") };
    let arguments: Vec<_> =
        run.selection.manifest_arguments(|path| absolute(path)).iter().map(|word| quote(word)).collect();
    Advice::run(
        run.cluster_flags.command(&format!("{command} {}", arguments.join(" "))),
        " It applies all the manifests:",
    )
}

fn through_release(context: &ObjectContext, id: &ReleaseId) -> Advice {
    let run = context.run;
    let release = run.release(id);
    if release.absence_of(&context.object.id) != Absence::Deleted {
        return Advice::none(format!("The {} has not created it yet. Deploy these manifests.", id.title()));
    }

    match release.redeploy(&context.object.id) {
        Redeploy::Rollback(name) => run.store.cache().get(RecreationKey(name.clone()), || through_rollback(run, &name)),
        Redeploy::InCluster(command) => {
            Advice::run(run.cluster_flags.command(&command), " It deploys the whole release:")
        }
        Redeploy::ThroughLogin(command) => Advice::run(command, " It goes to the server that you are logged in to:"),
        Redeploy::Suspended => {
            Advice::none(format!("The {} is suspended, and creates it once it is resumed.", id.title()))
        }
    }
}

/// A rollback to the deployed revision needs no chart. It is played on the objects as this script leaves them.
fn through_rollback(run: &Run, name: &ReleaseName) -> Advice {
    const INSTEAD: &str = "The release's next upgrade creates it.";
    let Ok(revisions) = run.helm_storage().history(name, None) else { return Advice::none(INSTEAD) };
    let Some(newest) = revisions.last().filter(|newest| newest.status == "deployed") else {
        return Advice::none(format!("{INSTEAD} Its last deploy has not finished, so no rollback is offered."));
    };

    let rollback = Rollback { release: name, newest, target: newest };
    let played = match run.play_rollback(&rollback, &after_script) {
        Ok(played) => played,
        Err(reason) => return Advice::none(format!("{INSTEAD} A rollback would fail: {reason}.")),
    };
    match rollback_command(&rollback, &run.cluster_flags) {
        Ok(command) => {
            let notes = played.note_on_unread().into_iter().chain(played.note_on_changed());
            let notes: String = notes.chain(played.notes_on_losses()).map(|note| format!(" {note}")).collect();
            Advice::run(command, &format!("{notes} It deploys revision {} again, as a whole:", newest.number))
        }
        Err(sentence) => Advice::none(sentence),
    }
}

fn after_script(context: &ObjectContext) -> Object {
    let targets = &context.run.selection.targets;
    let is_selected = targets.is_empty() || targets.iter().any(|target| target.matches(&context.object.id));

    let revert = with_hand_edits(context, &[], |edits| Revert::play(edits, Err(NoDryRun::Offline)).ok().flatten());
    revert.filter(|_| is_selected).map_or_else(|| Object::clone(&context.object), |revert| revert.result)
}
