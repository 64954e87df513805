//! The releases whose next deploy the input is, and what makes their tools refuse that deploy.
//!
//! `--for` names one. Without it, they are the Helm releases of the input's live objects, and each manifest belongs to
//! the one that its chart and its labels point to.

use std::collections::HashMap;

use crate::deployers::helm::{self, ReleaseName};
use crate::deployers::hook::{Hook, ReleaseAction};
use crate::deployers::release::next_deploy::{DeployInput, InputObject, Refusal};
use crate::deployers::release::{Release, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::run::Run;
use crate::run::context::ObjectContext;
use crate::run::manifests::{ManifestAndLive, Manifests};
use crate::run::releases::NamedRelease;
use crate::run::siblings::Siblings;
use crate::store::ReadError;

/// The release that `--for` names.
#[derive(Clone)]
pub struct TargetRelease {
    pub id: ReleaseId,
    pub action: ReleaseAction,
}

impl TargetRelease {
    /// A release that does not exist is about to be installed. Files cannot show that, so there it is an error.
    pub fn find(run: &Run) -> Result<Option<Self>, Problem> {
        let id = match run.look_up_named_release()? {
            None => return Ok(None),
            Some(NamedRelease::Found(id)) => id,
            Some(NamedRelease::Absent(_, problem)) if run.is_offline() => return Err(problem),
            Some(NamedRelease::Absent(id, problem)) => {
                let others = problem.hint.map(|hint| format!(" Hint: {hint}")).unwrap_or_default();
                let warning = format!("{}, so this is the plan of a first install.{others}", problem.message);
                run.reporter.notice(Notice::Warning(warning));
                return Ok(Some(Self { id, action: ReleaseAction::Install }));
            }
        };

        let (own, found) = (run.namespace_in_scope(), id.namespace.as_deref());
        if let Some((own, found)) = own.zip(found).filter(|(own, found)| own != found && !id.has_resource()) {
            run.reporter.final_notice(Notice::Warning(format!(
                "the context's namespace has no release {}, so this is the plan for the one in {found}. For a first \
                 install, give -n {own}.",
                id.name
            )));
        }

        let release = run.release(&id);
        let is_new = matches!(release.inventory(), Err(ReadError::Absent));
        let objects = if is_new { Vec::new() } else { run.objects_of(&*release)? };
        run.check_cluster(&*release, &objects)?;

        let has_deployed = !objects.is_empty() || release.state().is_ok_and(|state| state.revision.is_some());
        Ok(Some(Self { id, action: if has_deployed { ReleaseAction::Upgrade } else { ReleaseAction::Install } }))
    }
}

/// The releases of one input.
#[derive(Default)]
pub struct InputReleases {
    /// Each with its refusals.
    pub all: Vec<(ReleaseId, Vec<Refusal>)>,
    /// The release of each manifest that has one.
    members: HashMap<Identity, ReleaseId>,
    refusals_by_object: HashMap<Identity, Refusal>,
}

impl InputReleases {
    /// `unpaired` are the input's manifests that have no live object to look for.
    pub fn of_target(run: &Run, id: &ReleaseId, manifests: &Manifests, unpaired: &[Object], adopts: bool) -> Self {
        let release = run.release(id);
        let unpaired = unpaired.iter().map(|manifest| InputObject { manifest, live: None });
        let objects = manifests.pairs().map(ManifestAndLive::as_input).chain(unpaired).collect();

        let lacks_namespace = |pair: &&ManifestAndLive| !pair.names_namespace && pair.namespace().is_some();
        let homeless = manifests.pairs().filter(lacks_namespace).filter(|pair| !pair.is_hook());
        let refusals = homeless.map(|pair| Refusal::NoNamespace(pair.manifest.id.clone())).collect();

        let mut releases = Self::default();
        releases.add(run, &*release, manifests, objects, refusals, adopts);
        releases
    }

    /// `is_all_helm` says that Helm is the client even for the objects that have another deployer.
    pub fn of_helm(run: &Run, manifests: &Manifests, siblings: &Siblings, is_all_helm: bool, adopts: bool) -> Self {
        let known = HelmReleases::of_live_objects(run, manifests);
        let mut members = HashMap::<_, Vec<_>>::new();

        for pair in manifests.pairs().filter(|_| !known.0.is_empty()) {
            let joins_siblings = || is_all_helm || pair.live.as_ref().is_none_or(|live| !has_deployer(run, live));
            let of_siblings = || {
                let id = siblings.release_in(pair.namespace()).filter(|id| !id.has_resource())?;
                joins_siblings().then(|| id.clone())
            };
            if let Some(id) = known.release_of(pair).or_else(of_siblings) {
                members.entry(id).or_default().push(pair.as_input());
            }
        }

        let mut releases = Self::default();
        for (id, objects) in members {
            releases.add(run, &*run.release(&id), manifests, objects, Vec::new(), adopts);
        }
        releases.all.sort_by(|(one, _), (other, _)| one.cmp(other));
        releases
    }

    fn add(
        &mut self,
        run: &Run,
        release: &dyn Release,
        manifests: &Manifests,
        objects: Vec<InputObject>,
        known: Vec<Refusal>,
        adopts: bool,
    ) {
        self.members.extend(objects.iter().map(|object| (object.manifest.id.clone(), release.id().clone())));

        let input = DeployInput {
            objects,
            is_served: &|id| run.is_served(id),
            is_repeated: &|id| manifests.repeated.has(id),
            takes_ownership: adopts,
        };
        let refusals = [release.refusals(&input), known].concat();
        let by_object = refusals.iter().filter_map(|refusal| Some((refusal.object()?.clone(), refusal.clone())));
        self.refusals_by_object.extend(by_object);
        self.all.push((release.id().clone(), refusals));
    }

    pub fn release_of(&self, manifest: &Identity) -> Option<&ReleaseId> {
        self.members.get(manifest)
    }

    /// The refusal that this manifest causes.
    pub fn refusal_of(&self, manifest: &Identity) -> Option<&Refusal> {
        self.refusals_by_object.get(manifest)
    }
}

/// The releases that the Helm command deploys, each with the name of its chart if its record was read.
struct HelmReleases(HashMap<ReleaseName, Option<String>>);

impl HelmReleases {
    fn of_live_objects(run: &Run, manifests: &Manifests) -> Self {
        let mut releases = HashMap::new();
        for live in manifests.pairs().filter_map(|pair| pair.live.as_ref()) {
            let Some(name) = helm::annotated_release(live).filter(|name| !releases.contains_key(name)) else {
                continue;
            };
            let context = ObjectContext::new(run, live.clone(), None);
            let deployer = context.initial_detection().deployer.as_ref();

            let is_its_release = deployer.and_then(|one| one.release_id()) == Some(&ReleaseId::of_helm(name.clone()));
            if is_its_release && !Hook::is_declared_by(&live.body) {
                let revisions = run.helm_storage().current_revisions(&name).ok();
                releases.insert(name, revisions.and_then(|revisions| revisions.base.chart_name.clone()));
            }
        }
        Self(releases)
    }

    /// The live object's own release comes last, because a chart can render an object that another release has.
    fn release_of(&self, pair: &ManifestAndLive) -> Option<ReleaseId> {
        let chart = pair.manifest.chart_file.as_ref().map(|file| &*file.chart);
        let has_chart =
            |name: &&ReleaseName| chart.zip(self.0[name].as_deref()).is_none_or(|(one, other)| one == other);
        let candidates: Vec<_> = self.0.keys().filter(has_chart).collect();

        let own = pair.live.as_ref().and_then(helm::annotated_release).filter(|name| self.0.contains_key(name));
        let label = helm::release_label(&pair.manifest.body);
        let labelled = candidates.iter().copied().filter(|name| Some(name.name.as_str()) == label);

        let by_label =
            only(labelled.clone()).or(only(labelled.filter(|name| pair.namespace() == Some(&name.namespace))));
        let by_chart = only(candidates.iter().copied()).filter(|_| chart.is_some());
        by_label.or(by_chart).cloned().or(own).map(ReleaseId::of_helm)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn has_deployer(run: &Run, live: &Object) -> bool {
    let context = ObjectContext::new(run, live.clone(), None);
    context.initial_detection().deployer.as_ref().is_some_and(|deployer| !deployer.no_longer_deploys())
}
