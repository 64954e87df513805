//! Plays a `helm rollback` on every object of its release, so that the command is printed only if it would work. One
//! object that fails leaves the release half rolled back.

use std::sync::Arc;

use super::Run;
use super::context::ObjectContext;
use super::related_objects::RelatedObjects;
use crate::apply::typed;
use crate::deployers::helm::{Rollback, outlives_release};
use crate::deployers::predict::Predictor;
use crate::model::object::{Identity, Object};
use crate::model::problem::abridged;
use crate::report::note::Note;
use crate::report::{ClusterFlags, ReportBuilder, data_loss};
use crate::store::{ReadError, ReadResult};

/// How many fields or objects a sentence names.
const MOST_LISTED: usize = 4;

/// What a rollback that succeeds would do.
#[derive(Default)]
pub struct PlayedRollback {
    /// The objects that it changes or creates.
    pub written: Vec<Identity>,
    /// Those of them that exist.
    changed: Vec<String>,
    /// The objects that it deletes, those with data first.
    deleted: Vec<Identity>,
    /// Sentences on the data that its writes destroy outside the objects themselves.
    losses: Vec<String>,
    /// The objects that could not be read, so that nothing is known of them.
    unread: Vec<String>,
}

/// The cache's key for an object that a release lists.
#[derive(PartialEq, Eq, Hash)]
struct ListedObjectKey(Identity);

impl Run {
    /// `state_of` gives an object as the rollback will find it. The error says why it would fail, and is redacted.
    pub fn play_rollback(
        &self,
        rollback: &Rollback,
        state_of: &dyn Fn(&ObjectContext) -> Object,
    ) -> Result<PlayedRollback, String> {
        let mut played = PlayedRollback::default();

        for (id, manifest) in rollback.target.manifests() {
            let live = match self.listed_object(id, &rollback.target.namespace) {
                Ok(live) => live,
                Err(ReadError::Absent) => {
                    played.written.push(id.clone());
                    continue;
                }
                Err(_) => {
                    played.unread.push(id.reference());
                    continue;
                }
            };
            let name = id.reference();
            // Helm 4 starts from the live object instead. Only a server-side revision shows that it is Helm 4 that runs.
            if rollback.newest.manifest_of(id).is_none() && !rollback.target.is_server_side {
                let newest = rollback.newest.number;
                return Err(format!("{name} exists, and revision {newest} does not have it, which Helm 3 refuses"));
            }

            let context = ObjectContext::new(self, Object::clone(&live), None);
            let release = context.deployer().and_then(|deployer| deployer.release());
            if let Some(other) = release.filter(|release| release.helm_name().is_none()) {
                return Err(format!(
                    "it would undo the deploys of the {}, which has taken {name} over",
                    other.id().title()
                ));
            }

            let before = state_of(&context);
            let predictor = Predictor::new(&before, context.typed_object().ty);
            let simulated = predictor.play(|simulation| rollback.write(id, manifest, simulation));

            let builder = context.builder_with(vec![manifest]);
            if let Some(conflict) = simulated.conflicts.first() {
                let paths: Vec<_> = simulated.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
                let (owner, paths) = (conflict.owner.label(), builder.abridged_paths(&paths, MOST_LISTED));
                return Err(format!("it conflicts with {owner} on {paths} of {name}"));
            }
            if let Some(rejection) = &simulated.rejection {
                return Err(format!("in {name}, {}", builder.rejection(rejection)));
            }

            let after = simulated.result.as_ref().unwrap_or(&before);
            if !typed::compare(&before.body, &after.body, predictor.ty()).is_empty() {
                played.written.push(id.clone());
                played.changed.push(name);
                played.add_loss(data_loss::of_update(&before, after), &builder);
            }
        }

        self.play_deletions(rollback, &mut played);
        Ok(played)
    }

    /// Helm deletes what the newest revision has and the target lacks, unless the live object says to keep it. Only
    /// those with data are worth a request. The manifest stands in for the others.
    fn play_deletions(&self, rollback: &Rollback, played: &mut PlayedRollback) {
        for (id, manifest) in rollback.newest.manifests().filter(|(id, _)| rollback.target.manifest_of(id).is_none()) {
            let may_hold_data = data_loss::warning(id).is_some() || id.kind == "StatefulSet";
            let live = may_hold_data.then(|| self.listed_object(id, &rollback.newest.namespace).ok()).flatten();
            let object = live.unwrap_or_else(|| Object::stand_in(id).with_state(manifest.clone(), Vec::new()).into());

            if !outlives_release(&object.body) {
                played.add_loss(data_loss::claims_deleted_with(&object), &self.builder(&object, Vec::new()));
                played.deleted.push(id.clone());
            }
        }
        played.deleted.sort_by_key(data_loss::deletion_rank);
    }

    /// Each revision of a release is played on the same objects, so they are read once.
    fn listed_object(&self, id: &Identity, namespace: &str) -> ReadResult<Arc<Object>> {
        let mut id = Identity { namespace: id.namespace.clone().or(Some(namespace.into())), ..id.clone() };
        self.store.cache().get(ListedObjectKey(id.clone()), || self.store.get_listed(&mut id).map(Arc::new))
    }
}

impl PlayedRollback {
    fn add_loss(&mut self, loss: Option<Note>, builder: &ReportBuilder) {
        let notes = builder.notes(loss.as_slice());
        self.losses.extend(notes.iter().map(|note| format!("{}: {}", builder.id.reference(), note.message)));
    }

    /// What it deletes, and the data that goes with that or with its writes.
    pub fn notes_on_losses(&self) -> Vec<String> {
        let names: Vec<_> = self.deleted.iter().map(Identity::reference).collect();
        let deletion = self.deleted.first().map(|worst| {
            let data = if data_loss::warning(worst).is_some() { " Data may be lost for good." } else { "" };
            format!("It DELETES {}.{data}", abridged(&names, MOST_LISTED))
        });
        deletion.into_iter().chain(self.losses.iter().cloned()).collect()
    }

    /// For a rollback to the deployed revision, which changes only what was edited since.
    pub fn note_on_changed(&self) -> Option<String> {
        let objects = abridged(&self.changed, MOST_LISTED);
        (!self.changed.is_empty()).then(|| format!("That also UNDOES the edits to {objects}."))
    }

    pub fn note_on_unread(&self) -> Option<String> {
        let objects = abridged(&self.unread, MOST_LISTED);
        (!self.unread.is_empty()).then(|| format!("It was not tried on {objects}, which could not be read."))
    }
}

/// The command with this run's connection flags. The error is a sentence to print instead, if Helm lacks one of those
/// flags: the command could then reach another cluster, or act as someone else.
pub fn rollback_command(rollback: &Rollback, cluster_flags: &ClusterFlags) -> Result<String, String> {
    let (environment, command) = (rollback.environment(), rollback.command());
    match cluster_flags.renamed_command(&command, Rollback::flag_for) {
        Some(line) => Ok(format!("{environment}{line}")),
        None => Err(format!(
            "Run `{environment}{command}` against this cluster. Helm lacks a connection flag that was given."
        )),
    }
}
