//! Takes `scan` and `drift --all-kinds` through whole kinds, several at a time, and collects what they could not see.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::Run;
use super::reporter::ObjectResults;
use crate::config::accept::{self, Acceptance};
use crate::model::catalog::{Catalog, Resource};
use crate::model::problem::Problem;
use crate::model::problem::counted;
use crate::output::notice::Notice;
use crate::report::unread;
use crate::store::LiveStore;
use crate::store::cluster::{Query, RequestError};
use crate::store::pipeline::{self, Concurrency};

/// A command's work on one kind. What it has put in the results is printed even if it then fails.
type KindWork<'w, 'r> = &'w (dyn Fn(&Resource, &mut ObjectResults<'r>) -> Result<(), RequestError> + Sync);

impl Run {
    /// Runs `work` on each type that the user named, or else on every type in scope. Returns what could not be seen.
    pub fn for_each_kind<'r>(&'r self, live: &LiveStore, work: KindWork<'_, 'r>) -> Result<Vec<SkippedKind>, Problem> {
        let catalog = live.cluster.fresh_catalog()?;
        let resources = self.kinds_in_scope(&catalog, &live.query);

        let (mut unseen, mut forbidden) = (Vec::new(), Vec::new());
        if self.selection.all_kinds {
            unseen.extend(catalog.unavailable.iter().cloned().map(SkippedKind::ApiDown));
        }

        let work = |resource: &Resource| {
            let mut results = ObjectResults::default();
            (resource.clone(), work(resource, &mut results).err(), results)
        };
        let (mut kinds_done, mut objects) = (0, 0);
        pipeline::run(
            Concurrency::requests(resources.len()),
            |emit| resources.iter().try_for_each(emit),
            work,
            |(resource, error, results)| {
                if resource.namespaced {
                    live.namespaces.note_list(&live.query, results.objects);
                }
                match error {
                    Some(error) if error.code() == Some(403) => forbidden.push(resource),
                    Some(error) => {
                        let cause = self.secrets.redact_problem(error.into());
                        unseen.push(SkippedKind::Failed { resource: resource.name(), cause });
                    }
                    None => {}
                }
                kinds_done += 1;
                objects += results.objects;
                self.print_with_progress(results, Notice::Scanning { kinds_done, kinds: resources.len(), objects })
            },
        )?;
        self.reporter.progress(None);

        if let Some(problem) = self.server_down().or_else(|| live.missing_namespaces().pop()) {
            return Err(problem);
        }
        unseen.extend(self.group_forbidden(forbidden, live.query.namespace.as_deref()));
        Ok(unseen)
    }

    /// Groups the forbidden kinds by the team's reason for accepting them. Those with no such reason are one group.
    fn group_forbidden(&self, forbidden: Vec<Resource>, namespace: Option<&str>) -> Vec<SkippedKind> {
        if self.selection.all_kinds {
            self.unseen.note_all_kinds(namespace);
        }

        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for resource in forbidden {
            groups.entry(self.unseen.accept_kind(&resource, namespace)).or_default().push(resource.name());
        }

        let unseen = groups.into_iter().map(|(acceptance, resources)| match acceptance {
            Some(acceptance) => SkippedKind::Accepted { resources, acceptance },
            None => SkippedKind::Forbidden { resources, namespace: namespace.map(String::from) },
        });
        unseen.collect()
    }

    fn print_with_progress(&self, results: ObjectResults, progress: Notice) -> ControlFlow<()> {
        self.reporter.progress(None);
        self.print_results(results)?;
        self.reporter.progress(Some(progress));
        ControlFlow::Continue(())
    }

    fn kinds_in_scope(&self, catalog: &Catalog, query: &Query) -> Vec<Resource> {
        let mut resources = Vec::new();
        for target in &self.selection.targets {
            match catalog.resolve(&target.term) {
                Ok(found) => resources.extend(found),
                Err(problem) => self.problem(problem),
            }
        }
        if self.selection.all_kinds {
            let in_scope =
                catalog.preferred().into_iter().filter(|resource| resource.namespaced || query.namespace.is_none());
            resources.extend(in_scope.filter(|resource| has_owners(resource)).cloned());
        }

        resources.sort_by_key(|resource| (resource.group().to_string(), resource.plural.clone()));
        resources.dedup();
        resources
    }
}

/// A type that cannot be written, such as metrics, has no owners. The owners of Events are of no interest.
fn has_owners(resource: &Resource) -> bool {
    let is_event = resource.kind == "Event" && matches!(resource.group(), "" | "events.k8s.io");
    resource.supports("list") && resource.supports("patch") && !is_event
}

/// Something that a run over whole kinds could not look at.
pub enum SkippedKind {
    ApiDown(String),
    Failed {
        resource: String,
        cause: Problem,
    },
    Forbidden {
        resources: Vec<String>,
        namespace: Option<String>,
    },
    /// Forbidden kinds that the team's file accepts.
    Accepted {
        resources: Vec<String>,
        acceptance: Acceptance,
    },
    /// The served API versions, in a run over files. This is not an error, because files never have them.
    ServedVersions,
}

impl SkippedKind {
    pub fn description(&self) -> String {
        match self {
            Self::ApiDown(api_version) => format!("{api_version}: the API is down"),
            Self::Failed { resource, cause } => format!("{resource}: {}", cause.message),
            Self::Forbidden { resources, .. } => forbidden_kinds(resources),
            Self::Accepted { resources, acceptance } => {
                format!("{} (accepted{})", forbidden_kinds(resources), accept::terms(acceptance))
            }
            Self::ServedVersions => "dead-api-version: only a cluster knows which versions it serves".into(),
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        let problem = Problem::new(format!("could not see {}", self.description()));
        match self {
            Self::ApiDown(_) | Self::Failed { .. } => Some(problem),
            Self::Forbidden { resources, namespace } => {
                Some(problem.hint(unread::advice_on_kinds(resources, namespace.as_deref())))
            }
            Self::Accepted { .. } | Self::ServedVersions => None,
        }
    }
}

fn forbidden_kinds(resources: &[String]) -> String {
    format!("{} that you are forbidden to list: {}", counted(resources.len(), "kind"), resources.join(", "))
}
