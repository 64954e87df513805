//! The objects that releases list, whether or not they exist: those of the one that `--for` names, or in a timeline of
//! every kind those that the lists did not bring up.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::deployers::release::{Absence, Release, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::output::report::ReleaseReport;
use crate::run::releases::UnlistedKind;
use crate::run::{ObjectResults, Run};
use crate::store::cache::lock;
use crate::store::{ReadError, ReadResult};

pub enum Listed {
    Live(Object),
    /// The release created it, and it is gone.
    Deleted(Identity, ReleaseId),
    /// The release's last sync deleted it.
    Pruned(Identity, ReleaseId),
}

impl Listed {
    /// `None` if it could not be read, or if its absence need not be a deletion.
    pub fn of(id: Identity, live: ReadResult<Object>, release: &dyn Release) -> Option<Self> {
        match live {
            Ok(live) => Some(Self::Live(live)),
            Err(ReadError::Absent) => {
                let is_deleted = matches!(release.absence_of(&id), Absence::Deleted | Absence::DroppedByFailedDeploy);
                is_deleted.then(|| Self::Deleted(id, release.id().clone()))
            }
            Err(ReadError::Unavailable | ReadError::Forbidden(_) | ReadError::Failed(_)) => None,
        }
    }
}

/// In the release's order, and narrowed by the targets and the labels of the command line.
pub fn objects_of_named(run: &Run, release: &dyn Release) -> Result<Vec<Listed>, Problem> {
    run.reporter.add_release(ReleaseReport::of(release));
    // An error is reported with the objects.
    _ = run.note_listed_by(release);

    let found = Mutex::new(BTreeMap::new());
    run.for_each_listed(&run.selected_objects_of(release)?, &|position, id, live| {
        lock(&found).insert(position, (id, live));
        ObjectResults::default()
    })?;

    let labels = run.selection.label_selector()?;
    let is_selected = |listed: &Listed| match listed {
        Listed::Live(object) => labels.matches(&object.body["metadata"]["labels"]),
        Listed::Deleted(id, _) | Listed::Pruned(id, _) => {
            release.manifest_of(id).is_none_or(|one| labels.matches(&one["metadata"]["labels"]))
        }
    };
    let found = std::mem::take(&mut *lock(&found)).into_values();
    let listed = found.filter_map(|(id, live)| Listed::of(id, live, release));
    let pruned = pruned_by(release).filter(|_| run.selection.targets.is_empty());
    Ok(listed.chain(pruned).filter(is_selected).collect())
}

fn pruned_by(release: &dyn Release) -> impl Iterator<Item = Listed> {
    let ids = release.sync_status().map(|status| status.pruned()).unwrap_or_default();
    ids.into_iter().map(|id| Listed::Pruned(id, release.id().clone()))
}

/// What the releases of the run's namespace list besides the objects that pass `is_known`. Those are the deleted ones,
/// and the ones in other namespaces or in none.
pub fn other_objects_in_scope(run: &Run, is_known: impl Fn(&Identity) -> bool) -> Result<Vec<Listed>, Problem> {
    let scope = run.releases_in_scope();
    scope.unlisted.iter().for_each(|unlisted| report_unlisted(unlisted, run));

    let (mut wanted, mut listed) = (Vec::new(), Vec::new());
    for id in &scope.ids {
        let release = run.release(id);
        run.reporter.add_release(ReleaseReport::of(&*release));
        _ = run.note_listed_by(&*release);
        listed.extend(pruned_by(&*release));

        match run.objects_of(&*release) {
            Ok(ids) => wanted.extend(ids.into_iter().filter(|id| !is_known(id)).map(|id| (id, release.clone()))),
            Err(_) if matches!(release.inventory(), Err(ReadError::Absent | ReadError::Unavailable)) => {}
            Err(problem) => warn_of_deletions(&problem.message, run),
        }
    }

    let ids: Vec<_> = wanted.iter().map(|(id, _)| id.clone()).collect();
    run.store.prefetch_listed(&ids)?;

    let mut forbidden_kinds = Vec::new();
    for (mut id, release) in wanted {
        let kind = (id.group().to_string(), id.kind.clone(), id.namespace.clone());
        if forbidden_kinds.contains(&kind) {
            continue;
        }

        let live = run.store.get_listed(&mut id);
        match &live {
            Err(ReadError::Failed(cause)) => run.problem(cause.clone().about(&id)),
            Err(ReadError::Forbidden(_)) => forbidden_kinds.push(kind),
            _ => {}
        }
        listed.extend(Listed::of(id, live, &*release));
    }

    if !forbidden_kinds.is_empty() {
        let mut kinds: Vec<_> = forbidden_kinds.into_iter().map(|(_, kind, _)| kind).collect();
        kinds.sort();
        kinds.dedup();
        let message = format!("releases list objects that you may not read, of the kinds {}", kinds.join(", "));
        run.reporter.notice(Notice::Warning(message));
    }
    Ok(listed)
}

/// Helm's records are listed again for their revisions, which gives the warning if that is forbidden.
fn report_unlisted(UnlistedKind { kind, error, has_own_namespace }: &UnlistedKind, run: &Run) {
    let kinds = format!("{}s", kind.title());
    match error {
        ReadError::Failed(cause) => run.problem(cause.clone().about(format!("could not list the {kinds}"))),
        _ if *has_own_namespace || !kind.has_resources() => {}
        _ => warn_of_deletions(&format!("you may not list {kinds}"), run),
    }
}

fn warn_of_deletions(cause: &str, run: &Run) {
    run.reporter.notice(Notice::Warning(format!("deleted objects may be left out: {cause}")));
}
