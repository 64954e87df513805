//! `drift` of whole releases: the one that `--for` names, or all that deploy to the namespace when no target is given.
//!
//! Objects are compared one by one as in any run, and counted under their release. What a release lists and the run did
//! not come across is then asked for by name, which finds the objects in other namespaces and the missing ones.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use super::DriftRun;
use super::analysis::Drift;
use super::missing::last_declared;
use super::totals::DriftTotals;
use crate::config::RequiredData;
use crate::deployers::ReleaseReader;
use crate::deployers::release::{Listing, Release, ReleaseId, ReleaseState};
use crate::deployers::release_kind::ReleaseKind;
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::printer::Style;
use crate::output::report::{ReleaseReport, Summary};
use crate::output::writer::TextWriter;
use crate::run::ObjectResults;
use crate::run::context::ObjectContext;
use crate::run::listings::{ObjectKey, key_of, possible_keys};
use crate::run::related_objects::RelatedObjects;
use crate::run::releases::{ReleasesInScope, UnlistedKind};
use crate::store::cache::lock;
use crate::store::{ReadError, ReadResult};

/// The releases of a run, and what has been found in each so far.
#[derive(Default)]
pub(super) struct ReleaseTotals {
    by_release: BTreeMap<ReleaseId, DriftTotals>,
    /// The objects that are in no release.
    others: DriftTotals,
    /// The objects that have been counted under a release.
    seen: HashSet<ObjectKey>,
    /// What the listing of releases has left open. An object that names such a release brings it into the run.
    scope: ReleasesInScope,
}

impl ReleaseTotals {
    pub fn mark_seen(&mut self, object: &Identity) {
        self.seen.insert(key_of(object));
    }

    pub fn of(&mut self, release: Option<&ReleaseId>, object: &Identity) -> &mut DriftTotals {
        let Some(release) = release else { return &mut self.others };
        self.mark_seen(object);
        self.by_release.entry(release.clone()).or_default()
    }

    fn may_have_left_out(&self, id: &ReleaseId) -> bool {
        let is_unlisted = self.scope.unlisted.iter().any(|one| one.kind.names == ReleaseKind::of(id).names);
        is_unlisted || self.scope.elsewhere.iter().any(|other| other.may_be(id))
    }
}

/// The key under which the reports of a release wait for its heading.
pub(super) fn group_key(release: Option<&ReleaseId>) -> String {
    release.map(ReleaseId::to_string).unwrap_or_default()
}

impl DriftRun<'_> {
    /// With manifests, the release only adds the objects that those lack.
    pub(super) fn compare_named_release(&self, release: &dyn Release) -> Result<(), Problem> {
        let ids = self.run.selected_objects_of(release)?;
        lock(&self.releases).by_release.entry(release.id().clone()).or_default();

        if !self.run.selection.manifests.is_empty() {
            self.compare_manifests()?;
        }
        self.compare_unseen(ids.into_iter().map(|id| (release.id().clone(), id)).collect())
    }

    /// Call it before the objects are compared.
    pub(super) fn find_releases(&self) {
        let scope = self.run.releases_in_scope();
        scope.unlisted.iter().for_each(|unlisted| self.report_unlisted(unlisted));

        let mut totals = lock(&self.releases);
        for id in &scope.ids {
            // An error is reported with the release's missing objects.
            _ = self.run.note_listed_by(&*self.run.release(id));
            totals.by_release.entry(id.clone()).or_default();
        }
        totals.scope = scope;
    }

    /// Call it after the objects. `unread_kinds` are the groups and kinds whose list has already given an error.
    pub(super) fn compare_rest_of_releases(&self, unread_kinds: &HashSet<(String, String)>) -> Result<(), Problem> {
        let scope = self.run.namespace_in_scope();
        let was_unread = |id: &Identity| {
            let is_in_scope = scope.is_none() || id.namespace.as_deref() == scope;
            is_in_scope && unread_kinds.contains(&(id.group().into(), id.kind.clone()))
        };

        let releases: Vec<_> = lock(&self.releases).by_release.keys().cloned().collect();
        let mut listed = Vec::new();
        for release in releases {
            let (unread, rest): (Vec<_>, _) = self.readable_objects_of(&release).into_iter().partition(was_unread);
            unread.iter().for_each(|id| lock(&self.releases).of(Some(&release), id).count_unread());
            listed.extend(rest.into_iter().map(|id| (release.clone(), id)));
        }
        self.compare_unseen(listed)
    }

    /// The release under which an object is counted.
    pub(super) fn release_of(&self, context: &ObjectContext) -> Option<ReleaseId> {
        if self.run.selection.release.is_some() {
            return lock(&self.releases).by_release.keys().next().cloned();
        }
        if !self.covers_releases {
            return None;
        }

        let deployer = context.initial_detection().deployer.as_ref();
        let (named, helm_name) = deployer.map(|one| (one.release_id(), one.helm_name())).unwrap_or_default();
        let is_named = |listing: &&Listing| {
            named.is_some_and(|named| named.may_be(&listing.release))
                || (helm_name.is_some() && listing.helm_name.as_ref() == helm_name)
        };

        let listings = self.run.listings.of(&context.object.id);
        match listings.iter().find(is_named).or(listings.first()) {
            Some(listing) => Some(listing.release.clone()),
            None if named.is_some_and(|id| lock(&self.releases).may_have_left_out(id)) => {
                self.read_own_release(context)
            }
            None => None,
        }
    }

    /// Prints each release's heading, with its drifted objects under it. The clean releases come first.
    pub(super) fn print_releases(&self) -> ControlFlow<()> {
        let (run, totals) = (self.run, lock(&self.releases));

        let mut headings = Vec::new();
        for (id, totals) in &totals.by_release {
            let release = run.release(id);
            let report = ReleaseReport::of(&*release);
            let verdict = match release.inventory() {
                Ok(_) => totals.verdict(),
                Err(ReadError::Absent | ReadError::Unavailable) => "no record of its objects was found".into(),
                Err(ReadError::Forbidden(_) | ReadError::Failed(_)) => "NOT READ".into(),
            };

            let is_clean = totals.drifted == 0 && totals.saw_all() && release.inventory().is_ok();
            let state = release.state().ok();
            let status = state
                .as_ref()
                .and_then(ReleaseState::unusual_status)
                .map(|status| format!("; its latest status is {status}"));
            let text = format!("{}: {verdict}{}", report.title, status.unwrap_or_default());
            headings.push((group_key(Some(id)), Heading { text, is_clean, has_reports: totals.has_changes() }));
            run.reporter.add_release(report);
        }
        headings.sort_by_key(|(_, heading)| (heading.has_reports, !heading.is_clean));

        if !headings.is_empty() && totals.others.has_changes() {
            let text = format!("In no release: {}", totals.others.verdict());
            headings.push((group_key(None), Heading { text, is_clean: false, has_reports: true }));
        }
        headings.iter().try_for_each(|(group, heading)| run.reporter.print_group(group, heading))
    }

    /// The verdict needs that read, since only the release knows which of its objects are gone.
    fn read_own_release(&self, context: &ObjectContext) -> Option<ReleaseId> {
        let release = context.detection().deployer.as_ref()?.release()?.clone();
        if release.id().has_resource() {
            context.require(&[RequiredData::DeployerSettings], &[]);
        }

        let release = self.run.release(release.id());
        release.state().is_ok().then(|| release.id().clone())
    }

    fn report_unlisted(&self, UnlistedKind { kind, error, .. }: &UnlistedKind) {
        let kinds = format!("{}s", kind.title());
        match error {
            ReadError::Failed(cause) => self.run.problem(cause.clone().about(format!("could not list the {kinds}"))),
            // The kind that holds them is reported like any other that may not be listed.
            _ if self.run.namespace_in_scope().is_none() => {}
            _ => lock(&self.totals).unlisted_releases.push(kinds),
        }
    }

    /// Reports why, if the release's objects cannot be told. The team's file can accept forbidden Helm records.
    fn readable_objects_of(&self, id: &ReleaseId) -> Vec<Identity> {
        let release = self.run.release(id);
        match (release.inventory(), release.resource().zip(release.helm_name())) {
            (Err(ReadError::Absent | ReadError::Unavailable), _) => Vec::new(),
            (Err(ReadError::Forbidden(_)), Some((resource, helm_name))) => {
                let context = ObjectContext::new(self.run, resource.clone(), None);
                _ = context.helm_revisions(helm_name);
                context.require(&[RequiredData::HelmRelease], &[]);
                Vec::new()
            }
            _ => self.run.objects_of(&*release).map_err(|problem| self.run.problem(problem)).unwrap_or_default(),
        }
    }

    fn compare_unseen(&self, mut listed: Vec<(ReleaseId, Identity)>) -> Result<(), Problem> {
        let seen = std::mem::take(&mut lock(&self.releases).seen);
        listed.retain(|(_, id)| !possible_keys(id).iter().any(|key| seen.contains(key)));

        let labels = self.run.selection.label_selector()?;
        let is_selected = |object: &Object| labels.matches(&object.body["metadata"]["labels"]);

        let (releases, ids): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        self.run.for_each_listed(&ids, &|position, id, live| {
            self.compare_listed(&releases[position], &id, live, &is_selected)
        })
    }

    fn compare_listed(
        &self,
        release_id: &ReleaseId,
        id: &Identity,
        live: ReadResult<Object>,
        is_selected: &dyn Fn(&Object) -> bool,
    ) -> ObjectResults<'_> {
        let error = match live {
            Ok(live) if !is_selected(&live) => return ObjectResults::default(),
            Ok(live) => {
                let compare = |context: &ObjectContext| Ok(Some(self.compare_in(context, Some(release_id))));
                return self.run.process_object(live, None, &compare);
            }
            Err(ReadError::Forbidden(_) | ReadError::Failed(_)) => {
                lock(&self.releases).of(Some(release_id), id).count_unread();
                lock(&self.totals).count_unread();
                return ObjectResults::default();
            }
            Err(error) => error,
        };

        // With no manifest its labels are unknown, so a selector cannot rule it out.
        let declared = last_declared(&*self.run.release(release_id), id);
        if self.run.release(release_id).manifest_of(id).is_some() && !is_selected(&declared) {
            return ObjectResults::default();
        }
        self.run.process_object(declared, None, &|context| {
            let drift = Drift::of_listed_object(&*self.run.release(release_id), id, &error);
            Ok(drift.map(|drift| self.report_missing_object(context, drift, Some(release_id))))
        })
    }
}

/// One line on a release.
struct Heading {
    text: String,
    is_clean: bool,
    has_reports: bool,
}

impl Summary for Heading {
    fn write_view(&self, out: &mut dyn TextWriter) {
        out.paragraph(0, "", if self.is_clean { Style::Success } else { Style::Heading }, &self.text);
    }

    fn needs_blank_line(&self, _: bool) -> bool {
        self.has_reports
    }
}
