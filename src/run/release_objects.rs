//! Takes a command through the objects that releases list, whether or not they exist. Requests grow with the kinds of
//! those objects, and not with their number.

use std::collections::HashSet;
use std::sync::Arc;

use super::Run;
use super::context::ObjectContext;
use super::releases::cannot_read;
use super::reporter::ObjectResults;
use crate::deployers::release::{Absence, Release, ReleaseId, TargetCluster};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output::notice::Notice;
use crate::report::unread;
use crate::store::cache::lock;
use crate::store::pipeline::{self, Concurrency};
use crate::store::{ReadError, ReadResult};

/// How many objects are read to see whether a release that names another cluster means this one.
const MAX_PROBES: usize = 10;

/// The cache's keys for the releases in scope, and for having read what they list.
#[derive(PartialEq, Eq, Hash)]
struct ReleasesKey;
#[derive(PartialEq, Eq, Hash)]
struct ListingsKey;

/// A command's work on one listed object. It gets the object's position in the list, its identity as the store has it,
/// and the object. [`ReadError::Unavailable`] means that files do not show whether it exists. A read that was forbidden
/// or failed has been reported already.
pub type ListedWork<'w, 'r> = &'w (dyn Fn(usize, Identity, ReadResult<Object>) -> ObjectResults<'r> + Sync);

impl Run {
    /// The objects that the release of `--for` lists, narrowed by the types and names that the user gave.
    pub fn selected_objects_of(&self, release: &dyn Release) -> Result<Vec<Identity>, Problem> {
        let mut ids = self.objects_of(release)?;
        self.check_cluster(release, &ids)?;
        self.listings.add(release, &ids);

        let targets = &self.selection.targets;
        if let Some(unmatched) = targets.iter().find(|target| !ids.iter().any(|id| target.matches(id))) {
            return Err(Problem::new(format!("the {} has no {unmatched}", release.id().title())));
        }
        ids.retain(|id| targets.is_empty() || targets.iter().any(|target| target.matches(id)));
        Ok(ids)
    }

    /// Makes the release the deployer of those of its objects that have lost its labels and annotations.
    pub fn note_listed_by(&self, release: &dyn Release) -> Result<(), Problem> {
        self.listings.add(release, &self.objects_of(release)?);
        Ok(())
    }

    /// Whether a release that deploys to the run's namespace lists the object. A run over whole namespaces or releases
    /// has read their lists already, and one about named objects does so when it is first asked.
    pub(super) fn find_listing(&self, id: &Identity) -> bool {
        let may_read = self.listings.is_read_on_demand() && self.selection.names_objects() && !self.is_offline();
        if may_read && self.selection.release.is_none() {
            self.store.cache().get(ListingsKey, || {
                self.ids_in_scope().iter().for_each(|id| _ = self.note_listed_by(&*self.release(id)));
            });
        }
        !self.listings.of(id).is_empty()
    }

    /// Many objects may ask, and each list of Helm's records is large.
    fn ids_in_scope(&self) -> Arc<Vec<ReleaseId>> {
        self.store.cache().get(ReleasesKey, || Arc::new(self.releases_in_scope().ids))
    }

    /// The object that `problem` reports as not found, with the release that created it and still lists it.
    pub fn deleted_target(&self, problem: &Problem) -> Option<(Identity, ReleaseId)> {
        let live = self.store.live()?;
        let targets = self.selection.targets.iter().filter(|target| target.is_not_found_by(problem));
        let targets: Vec<_> = targets.collect();
        if targets.is_empty() {
            return None;
        }

        // Targets of several kinds can share a name, and the error begins with the kind's resource.
        let is_reported = |id: &Identity| {
            let Ok(resource) = live.resource(&id.api_version, &id.kind) else { return false };
            let is_in_scope = !resource.namespaced || id.namespace.as_deref() == self.namespace_in_scope();
            is_in_scope
                && problem.message.starts_with(&format!("{} ", resource.name()))
                && targets.iter().any(|target| target.matches(id))
        };

        self.ids_in_scope().iter().cloned().find_map(|id| {
            let release = self.release(&id);
            let mut listed = self.objects_of(&*release).ok()?.into_iter().find(is_reported)?;

            let is_absent = matches!(self.store.get_listed(&mut listed), Err(ReadError::Absent));
            (is_absent && release.absence_of(&listed) == Absence::Deleted).then_some((listed, id))
        })
    }

    /// The error for a named object, which says so if the object was deleted from under its release.
    pub fn with_deletion(&self, problem: Problem) -> Problem {
        let deleted = self.listings.is_read_on_demand().then(|| self.deleted_target(&problem)).flatten();
        let Some((id, release)) = deleted else { return problem };

        let namespace = id.namespace.as_ref().map(|name| format!(" -n {}", quote(name))).unwrap_or_default();
        let command = format!("kubectl owners fix --revert {}{namespace}", quote(&id.reference()));
        Problem::new(format!("{}: the {} lists it, so it was deleted", problem.message, release.title()))
            .hint_to_run(command, "says how to get it back")
    }

    /// Each once, in the release's order. One that names no namespace gets the release's, whatever its kind.
    pub fn objects_of(&self, release: &dyn Release) -> Result<Vec<Identity>, Problem> {
        let inventory = release.inventory().map_err(|error| {
            let cause = match error {
                ReadError::Forbidden(cause) | ReadError::Failed(cause) => cause,
                ReadError::Absent => Problem::new("there is no record of what it has deployed"),
                ReadError::Unavailable => Problem::new("the record of what it has deployed was not found"),
            };
            cannot_read(release.id(), cause)
        })?;

        let named = inventory.ids.into_iter().chain(inventory.attempted).filter(|id| !id.name.is_empty());
        let mut ids: Vec<_> =
            named.map(|id| Identity { namespace: id.namespace.or(inventory.namespace.clone()), ..id }).collect();

        let mut seen = HashSet::new();
        ids.retain(|id| seen.insert((id.group_kind_name(), id.namespace.clone())));
        Ok(ids)
    }

    /// Reads each object, runs `work` on it, and prints the results in order. Call it once in a run, with the objects
    /// of all releases, since only the first call can replace gets by lists.
    pub fn for_each_listed<'r>(&'r self, ids: &[Identity], work: ListedWork<'_, 'r>) -> Result<(), Problem> {
        self.store.prefetch_listed(ids)?;

        let process = |(position, id): (usize, &Identity)| {
            let mut id = id.clone();
            let live = self.store.get_listed(&mut id);
            let problems = live.as_ref().err().and_then(|error| self.unread_object(&id, error));

            let mut results = ObjectResults { problems: problems.into_iter().collect(), ..ObjectResults::default() };
            results.append(work(position, id, live));
            results
        };
        pipeline::run(
            Concurrency::requests(ids.len()),
            |emit| ids.iter().enumerate().try_for_each(emit),
            process,
            |results| self.print_results(results),
        )
    }

    /// Runs `work` on those of the release's selected objects that exist.
    pub(super) fn for_each_existing<'r>(
        &'r self,
        release: &dyn Release,
        work: &(dyn Fn(Object) -> ObjectResults<'r> + Sync),
    ) -> Result<(), Problem> {
        let labels = self.selection.label_selector()?;
        self.for_each_listed(&self.selected_objects_of(release)?, &|_, _, live| match live {
            Ok(live) if labels.matches(&live.body["metadata"]["labels"]) => work(live),
            _ => ObjectResults::default(),
        })
    }

    /// A cluster can be registered with a GitOps controller under any name. It is this one if an object here says that
    /// it belongs to the release.
    pub fn check_cluster(&self, release: &dyn Release, ids: &[Identity]) -> Result<(), Problem> {
        let TargetCluster::Other(cluster) = release.destination().cluster else { return Ok(()) };

        let is_tracked = |id: &Identity| {
            let Ok(live) = self.store.get(id) else { return false };
            let context = ObjectContext::new(self, live, None);
            let mut claimed = context.initial_detection().claimants.iter().filter_map(|one| one.release_id());
            claimed.any(|claimed| claimed.may_be(release.id()))
        };
        if self.names_this_cluster(release) || ids.iter().take(MAX_PROBES).any(is_tracked) {
            return Ok(());
        }

        let problem = Problem::new(format!("the {} deploys to another cluster: {cluster}", release.id().title()));
        Err(problem.hint("use that cluster's context, and name its objects with -n or -f in place of --for"))
    }

    /// The error for an object that could not be read. A forbidden kind gives one error in each namespace, or a warning
    /// if the team's file accepts it.
    fn unread_object(&self, id: &Identity, error: &ReadError) -> Option<Problem> {
        let resource = match error {
            ReadError::Absent | ReadError::Unavailable => return None,
            ReadError::Failed(cause) => return Some(cause.clone().about(id)),
            ReadError::Forbidden(cause) => match self.store.live().map(|live| live.resource(&id.api_version, &id.kind))
            {
                Some(Ok(resource)) => resource,
                _ => return Some(cause.clone().about(id)),
            },
        };

        let namespace = id.namespace.as_deref();
        let place = namespace.map(|name| format!(" in {name}")).unwrap_or_default();
        let message = format!("a release's {}{place} were not checked, since you may not read them", resource.name());
        if !lock(&self.reported_reads).insert(message.clone()) {
            return None;
        }

        match self.unseen.accept_kind(&resource, namespace) {
            Some(acceptance) => {
                self.reporter.final_notice(Notice::Warning(format!("{message} (accepted: {}).", acceptance.reason)));
                None
            }
            None => Some(Problem::new(message).hint(unread::advice_on_kinds(&[resource.name()], namespace))),
        }
    }
}
