//! Finds releases: the one that `--for` names, or all that deploy to the run's namespace. `release_objects.rs` takes a
//! command through their objects.
//!
//! A [`ReleaseId`] can go to any thread, and [`Run::release`] opens it there from the store's cache.

use std::collections::HashSet;
use std::sync::Arc;

use super::Run;
use crate::deployers::helm::{CurrentRevisions, ReleaseName};
use crate::deployers::release::{Release, ReleaseId, TargetCluster};
use crate::deployers::release_kind::{AnyRelease, ReleaseKind};
use crate::deployers::{ReleaseReader, resources};
use crate::model::object::{Identity, Object};
use crate::model::problem::{Problem, abridged};
use crate::model::shell::quote;
use crate::model::spelling;
use crate::store::selection::ReleaseTarget;
use crate::store::{ReadError, ReadResult};

/// How many releases a hint lists.
const MAX_LISTED: usize = 12;

/// What `--for` names.
#[derive(Clone)]
pub enum NamedRelease {
    Found(ReleaseId),
    /// It does not exist. The problem says so, and lists those that do.
    Absent(ReleaseId, Problem),
}

/// The releases that a run over a namespace or a cluster is about.
#[derive(Default)]
pub struct ReleasesInScope {
    /// Sorted. A Helm release that a HelmRelease installs is here only as that HelmRelease. One that is kept in the
    /// run's namespace is here even if it cannot be decoded, and its [`Release::state`] is then the error.
    pub ids: Vec<ReleaseId>,
    /// Those that are kept here but name another cluster. That may be another name for this one.
    pub elsewhere: Vec<ReleaseId>,
    /// The kinds of release that could not be listed in all namespaces.
    pub unlisted: Vec<UnlistedKind>,
}

pub struct UnlistedKind {
    pub kind: &'static ReleaseKind,
    /// Why they could not be listed in all namespaces.
    pub error: ReadError,
    /// Those that are kept in the run's own namespace could be listed.
    pub has_own_namespace: bool,
}

/// The cache's key for what `--for` names.
#[derive(PartialEq, Eq, Hash)]
struct NamedReleaseKey;

impl Run {
    pub fn release(&self, id: &ReleaseId) -> AnyRelease {
        ReleaseKind::of(id).open(id, self)
    }

    /// The release that `--for` names, if the flag was given. It is an error if that does not exist or cannot be read.
    pub fn named_release(&self) -> Result<Option<AnyRelease>, Problem> {
        match self.look_up_named_release()? {
            None => Ok(None),
            Some(NamedRelease::Found(id)) => Ok(Some(self.release(&id))),
            Some(NamedRelease::Absent(_, problem)) => Err(problem),
        }
    }

    /// Like [`Self::named_release`], for a command to which the release may be new.
    pub fn look_up_named_release(&self) -> Result<Option<NamedRelease>, Problem> {
        let look_up = |target| self.store.cache().get(NamedReleaseKey, || self.look_up(target));
        self.selection.release.as_ref().map(look_up).transpose()
    }

    /// Where the release of `--for` puts the objects that name no namespace.
    pub fn namespace_of_named_release(&self) -> Result<Option<String>, Problem> {
        Ok(self.look_up_named_release()?.and_then(|named| match named {
            NamedRelease::Found(id) => self.release(&id).destination().namespace,
            NamedRelease::Absent(id, _) => id.namespace,
        }))
    }

    /// The releases that are kept in the run's namespace or have an object there, or with `-A` all.
    pub fn releases_in_scope(&self) -> ReleasesInScope {
        self.releases_deploying_to(self.namespace_in_scope())
    }

    /// The same for any namespace, or with `None` for the whole cluster.
    pub fn releases_deploying_to(&self, destination: Option<&str>) -> ReleasesInScope {
        let namespace = self.namespace_in_scope();
        let mut scope = ReleasesInScope::default();

        let mut releases = Vec::new();
        for kind in ReleaseKind::all() {
            let ids = self.read_releases(kind, None).unwrap_or_else(|error| {
                let in_own_namespace = namespace.filter(|_| matches!(error, ReadError::Forbidden(_)));
                let own = in_own_namespace.and_then(|_| self.read_releases(kind, namespace).ok());
                scope.unlisted.push(UnlistedKind { kind, error, has_own_namespace: own.is_some() });
                own.unwrap_or_default()
            });
            releases.extend(ids.iter().map(|id| self.release(id)));
        }

        let with_resources = releases.iter().filter(|release| release.id().has_resource());
        let installed: HashSet<_> = with_resources.filter_map(|release| release.helm_name().cloned()).collect();
        releases.retain(|release| {
            release.id().has_resource() || release.helm_name().is_none_or(|name| !installed.contains(name))
        });

        for release in releases.iter().filter(|release| destination.is_none_or(|name| deploys_to(&***release, name))) {
            let list = if self.names_this_cluster(&**release) { &mut scope.ids } else { &mut scope.elsewhere };
            list.push(release.id().clone());
        }
        scope.ids.sort();
        scope
    }

    /// The namespace of `-n` or of the context. `None` for `-A`, and for files without `-n`.
    pub fn namespace_in_scope(&self) -> Option<&str> {
        match self.store.live() {
            Some(live) => live.query.namespace.as_deref(),
            None => self.selection.namespace.as_deref().filter(|_| !self.selection.all_namespaces),
        }
    }

    /// False only if a server is known to lack the object's kind in that API version.
    pub fn is_served(&self, id: &Identity) -> bool {
        self.store.live().is_none_or(|live| live.resource(&id.api_version, &id.kind) != Err(ReadError::Unavailable))
    }

    pub(super) fn names_this_cluster(&self, release: &dyn Release) -> bool {
        match release.destination().cluster {
            TargetCluster::Own => true,
            TargetCluster::Other(name) => {
                self.store.live().is_some_and(|live| live.cluster.settings().server() == name)
            }
        }
    }

    /// The releases that are kept in a namespace, or with `None` in any. Of Helm's it reads only the names.
    pub fn list_releases(&self, kind: &ReleaseKind, namespace: Option<&str>) -> ReadResult<Vec<ReleaseId>> {
        if kind.has_resources() {
            return resources::read_all(kind, namespace, &*self.store);
        }
        Ok(self.helm_storage().current_names(namespace)?.into_iter().map(ReleaseId::of_helm).collect())
    }

    /// Like [`Self::list_releases`], but it reads each release, so that opening one sends no request.
    fn read_releases(&self, kind: &ReleaseKind, namespace: Option<&str>) -> ReadResult<Vec<ReleaseId>> {
        if kind.has_resources() {
            return self.list_releases(kind, namespace);
        }
        Ok(self.helm_storage().read_all_current(namespace)?.into_iter().map(ReleaseId::of_helm).collect())
    }

    fn look_up(&self, target: &ReleaseTarget) -> Result<NamedRelease, Problem> {
        let kind = ReleaseKind::named(target.kind).expect("the flag takes only the kinds that there are");
        let own_namespace = self.namespace_in_scope();

        // As with helm itself, a Helm release is looked for only in the context's namespace. Manifests are the
        // exception, since `-n` may have gone only to the `helm template` that printed them.
        let is_anywhere = kind.has_resources() || !self.selection.manifests.is_empty();
        let may_search = own_namespace.is_none() || (self.selection.namespace.is_none() && is_anywhere);
        let usual_namespace = kind.usual_namespace.filter(|_| may_search && own_namespace.is_some());

        let mut denial = None;
        for namespace in own_namespace.into_iter().chain(usual_namespace) {
            let id = kind.id(Some(namespace), &target.name);
            match self.release(&id).state() {
                Ok(_) => return Ok(NamedRelease::Found(id)),
                Err(ReadError::Absent) if self.has_kept_history(&id) => {
                    let problem = Problem::new(format!("the {} was uninstalled", id.title()));
                    let hint = "`history --for` has its revisions, and `helm upgrade` needs --install";
                    return Ok(NamedRelease::Absent(id, problem.hint(hint)));
                }
                Err(ReadError::Absent | ReadError::Unavailable) => {}
                Err(ReadError::Forbidden(cause)) if may_search => denial = Some(cannot_read(&id, cause)),
                Err(ReadError::Forbidden(cause) | ReadError::Failed(cause)) => return Err(cannot_read(&id, cause)),
            }
        }

        let existing = match self.list_releases(kind, None) {
            Ok(existing) => existing,
            Err(ReadError::Forbidden(cause) | ReadError::Failed(cause)) if may_search => {
                let problem = cause.about(format!("cannot look for {target}")).hint("-n says where it is kept");
                return Err(denial.unwrap_or(problem));
            }
            Err(_) => self.list_releases(kind, own_namespace).unwrap_or_default(),
        };

        let same_name: Vec<_> = existing.iter().filter(|id| may_search && id.name == target.name).collect();
        match same_name[..] {
            [] => {
                let id = kind.id(own_namespace, &target.name);
                let problem = self.not_found(&id, own_namespace.filter(|_| !may_search), existing);
                Ok(NamedRelease::Absent(id, problem))
            }
            [only] => match self.release(only).state() {
                Err(ReadError::Forbidden(cause) | ReadError::Failed(cause)) => Err(cannot_read(only, cause)),
                _ => Ok(NamedRelease::Found(only.clone())),
            },
            _ => {
                let flags: Vec<_> = same_name.into_iter().map(as_flags).collect();
                let problem = Problem::new(format!("several namespaces have {target}"));
                Err(problem.hint(format!("pick one: {}", abridged(&flags, MAX_LISTED))))
            }
        }
    }

    /// For a release that is not installed. `helm uninstall --keep-history` leaves its records.
    fn has_kept_history(&self, id: &ReleaseId) -> bool {
        let release = self.release(id);
        let name = release.helm_name().filter(|_| !id.has_resource());
        name.is_some_and(|name| self.helm_storage().current_record_names(name).is_ok_and(|names| !names.is_empty()))
    }

    /// `existing` are the releases of the same kind. If there are none, those of the other kinds are listed.
    fn not_found(&self, id: &ReleaseId, namespace: Option<&str>, mut existing: Vec<ReleaseId>) -> Problem {
        let title = ReleaseKind::of(id).title();
        let place = namespace.map(|name| format!(" in namespace {name}")).unwrap_or_default();
        let problem = Problem::new(match self.is_offline() {
            true => format!("the input has no {title} \"{}\"{place}", id.name),
            false => format!("there is no {title} \"{}\"{place}", id.name),
        });

        if existing.is_empty() {
            existing = ReleaseKind::all().flat_map(|kind| self.list_releases(kind, None)).flatten().collect();
        }
        if existing.is_empty() {
            return problem.hint("no release of any kind was found");
        }

        existing.sort_by_cached_key(|other| {
            (other.name != id.name, other.namespace != id.namespace, strsim::levenshtein(&other.name, &id.name))
        });
        let flags: Vec<_> = existing.iter().map(as_flags).collect();
        let near = existing.iter().filter_map(|other| Some((spelling::typos(&id.name, &other.name)?, other)));
        let question =
            near.min_by_key(|(typos, _)| *typos).map(|(_, meant)| format!("did you mean {}?", as_flags(meant)));

        let all = format!("--for takes {}", abridged(&flags, MAX_LISTED));
        problem.hint(match question {
            Some(question) if existing.len() == 1 => question,
            Some(question) => format!("{question} {all}"),
            None => all,
        })
    }
}

/// These reads belong to no object, so whoever opens a release must look at its [`Release::state`].
impl ReleaseReader for Run {
    fn helm_revisions(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.helm_storage().current_revisions(name)
    }

    fn resource(&self, id: &ReleaseId) -> ReadResult<Arc<Object>> {
        resources::read(id, &*self.store)
    }
}

/// What names the release after `--for`, as in `helm/shop -n prod`.
pub fn as_flags(id: &ReleaseId) -> String {
    let target = quote(&format!("{}/{}", ReleaseKind::of(id).names[0], id.name));
    id.namespace.iter().fold(target, |flags, namespace| format!("{flags} -n {}", quote(namespace)))
}

pub fn cannot_read(id: &ReleaseId, cause: Problem) -> Problem {
    cause.about(format!("cannot read the {}", id.title()))
}

/// A resource that only lies in a namespace, as all do in `argocd` or `flux-system`, does not deploy to it.
fn deploys_to(release: &dyn Release, namespace: &str) -> bool {
    let is_destination = release.destination().namespace.as_deref() == Some(namespace);
    let is_there = |id: &Identity| id.namespace.as_deref() == Some(namespace);
    is_destination || release.inventory().is_ok_and(|inventory| inventory.ids.iter().any(is_there))
}
