//! Finds the deployer of a manifest whose own object does not show one, because it is new or was made by hand. An input
//! is deployed as a whole, so we take the deployer from the live objects of the other manifests: its siblings.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::Run;
use super::context::ObjectContext;
use super::manifests::{ManifestAndLive, Manifests};
use crate::deployers::hook::{Hook, ReleaseAction};
use crate::deployers::release::ReleaseId;
use crate::deployers::{
    AnyDeployer, ClientOptions, DEFAULT_CLIENT, Detection, DetectionDepth, IdleReason, Tool, likely_tool,
};
use crate::model::object::Identity;
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::store::selection::ManifestSource;

/// The manifests of one input, with their live objects.
pub struct Siblings<'a> {
    run: &'a Run,
    pairs: Vec<&'a ManifestAndLive>,
    /// Computed on first use. Most runs never need it.
    deployers: OnceLock<SiblingDeployers<'a>>,
}

/// How the live objects of the manifests are deployed.
struct SiblingDeployers<'a> {
    /// For each namespace that has live objects. `None` if their deployers differ.
    by_namespace: HashMap<&'a str, Option<Sibling<'a>>>,
    overall: Option<Sibling<'a>>,
    has_release: bool,
    /// The tool that the manifests themselves point to.
    likely_tool: Option<&'static Tool>,
}

/// A live object of the input, and how it is deployed.
#[derive(Clone)]
struct Sibling<'a> {
    pair: &'a ManifestAndLive,
    tool: &'static Tool,
    client_options: ClientOptions,
    release: Option<ReleaseId>,
}

impl<'a> Siblings<'a> {
    /// `manifests` must have been paired.
    pub fn new(run: &'a Run, manifests: &'a Manifests) -> Self {
        Self { run, pairs: manifests.pairs().collect(), deployers: OnceLock::new() }
    }

    /// The deployer of a new object. It joins the release of its siblings, and has that release's settings.
    pub fn deployer_of_new(&self, context: &ObjectContext) -> AnyDeployer {
        let sibling = self.nearest(context.object.id.namespace.as_deref()).filter(|sibling| sibling.release.is_some());
        let shared = sibling.and_then(|Sibling { pair, .. }| {
            let live = self.run.classified(pair.live.clone()?);
            Detection::of(&live, Some(&pair.manifest), context, DetectionDepth::Settings).deployer
        });
        shared.unwrap_or_else(|| self.deployer_of_unclaimed(context))
    }

    /// The deployer of an object that nothing has deployed so far.
    pub fn deployer_of_unclaimed(&self, context: &ObjectContext) -> AnyDeployer {
        match self.nearest(context.object.id.namespace.as_deref()) {
            Some(sibling) => sibling.tool.assumed(&sibling.client_options, &context.object, context),
            None => {
                let tool = self.deployers().likely_tool.unwrap_or(DEFAULT_CLIENT);
                tool.assumed(&ClientOptions::default(), &context.object, context)
            }
        }
    }

    /// The manifest as a hook, if its deployer treats it as one.
    fn hook(&self, ManifestAndLive { manifest, live, .. }: &ManifestAndLive) -> Option<Hook> {
        let context = ObjectContext::new(self.run, live.as_ref().unwrap_or(manifest).clone(), None);
        let own = live.as_ref().and_then(|_| context.initial_detection().deployer.clone());
        own.unwrap_or_else(|| self.deployer_of_unclaimed(&context)).hook(&manifest.body)
    }

    /// The release that a new object in this namespace joins.
    pub fn release_in(&self, namespace: Option<&str>) -> Option<&ReleaseId> {
        self.nearest(namespace)?.release.as_ref()
    }

    pub fn likely_tool(&self) -> Option<&'static Tool> {
        self.deployers().likely_tool
    }

    /// Whether deploying the input is an install or an upgrade, which decides the hooks that run.
    pub fn action(&self) -> ReleaseAction {
        if self.deployers().has_release {
            ReleaseAction::Upgrade
        } else if self.pairs.iter().all(|pair| pair.is_hook()) {
            ReleaseAction::Either
        } else {
            ReleaseAction::Install
        }
    }

    fn nearest(&self, namespace: Option<&str>) -> Option<&Sibling<'a>> {
        let deployers = self.deployers();
        namespace.and_then(|name| deployers.by_namespace.get(name)).unwrap_or(&deployers.overall).as_ref()
    }

    fn deployers(&self) -> &SiblingDeployers<'a> {
        self.deployers.get_or_init(|| {
            let siblings: Vec<_> = self.pairs.iter().filter_map(|pair| self.sibling(pair)).collect();

            let mut groups = HashMap::<_, Vec<_>>::new();
            for sibling in &siblings {
                if let Some(namespace) = sibling.pair.manifest.id.namespace.as_deref() {
                    groups.entry(namespace).or_default().push(sibling);
                }
            }

            // Kustomize keeps the labels of a chart that it inflates, but Helm deploys none of its output.
            let is_kustomize_output = matches!(self.run.selection.manifests, ManifestSource::Kustomization(_));
            let likely_tool = self.pairs.iter().find_map(|pair| likely_tool(&pair.manifest));
            let by_namespace = groups.into_iter().map(|(namespace, group)| (namespace, common_deployer(group)));
            SiblingDeployers {
                by_namespace: by_namespace.collect(),
                overall: common_deployer(siblings.iter().collect()),
                has_release: siblings.iter().any(|sibling| sibling.release.is_some()),
                likely_tool: likely_tool.filter(|_| !is_kustomize_output),
            }
        })
    }

    /// A read that fails here is not reported. It is made again when that object is processed.
    fn sibling(&self, pair: &'a ManifestAndLive) -> Option<Sibling<'a>> {
        let live = pair.live.as_ref().filter(|live| !Hook::is_declared_by(&live.body))?;
        let context = ObjectContext::new(self.run, live.clone(), Some(&pair.manifest));
        let deployer = context.initial_detection().deployer.as_ref()?;

        let client_options =
            ClientOptions { manager: Some(deployer.manager().into()), method: Some(deployer.method()) };
        Some(Sibling { pair, tool: deployer.tool(), client_options, release: deployer.release_id().cloned() })
    }
}

/// Skips the manifests that their deployer treats as hooks, and says so. Most hooks do not exist between runs.
pub fn skip_hooks(run: &Run, manifests: &mut Manifests) -> Result<(), Problem> {
    if !manifests.has_hooks() {
        return Ok(());
    }
    manifests.pair_all()?;

    let siblings = Siblings::new(run, manifests);
    let (mut ids, mut hooks) = (HashSet::new(), Vec::new());
    for pair in manifests.pairs().filter(|pair| pair.is_hook()) {
        if let Some(hook) = siblings.hook(pair) {
            hooks.push(format!("{} ({})", pair.manifest.id.reference(), hook.events.join(", ")));
            ids.insert(pair.manifest.id.clone());
        }
    }

    manifests.skip(&ids);
    if !hooks.is_empty() {
        run.reporter.final_notice(Notice::HooksNotCompared(hooks));
    }
    Ok(())
}

/// The manifests from a chart's `crds/` that have no object, and that the next deploy of their release does not create.
pub fn uncreated_crds(run: &Run, manifests: &mut Manifests) -> Result<HashSet<Identity>, Problem> {
    if !manifests.has_files_of_crds_folder() {
        return Ok(HashSet::new());
    }
    manifests.pair_all()?;

    let of_siblings = || Siblings::new(run, manifests).release_in(None).map(|id| run.release(id));
    let Some(release) = run.named_release()?.or_else(of_siblings) else { return Ok(HashSet::new()) };

    let is_left_out = |pair: &&ManifestAndLive| {
        let deployer = release.deployer(pair.as_input(), &ClientOptions::default(), run);
        deployer.idle_reason(&pair.manifest.body, None) == Some(IdleReason::InCrdsFolder)
    };
    let missing = manifests.pairs().filter(|pair| pair.live.is_none());
    Ok(missing.filter(is_left_out).map(|pair| pair.manifest.id.clone()).collect())
}

/// How all of them are deployed, if they agree. The result has no release if they are in several. If any has a release,
/// those without one are ignored, because a chart's CRDs and its namespace are often created separately.
fn common_deployer<'a>(mut siblings: Vec<&Sibling<'a>>) -> Option<Sibling<'a>> {
    if siblings.iter().any(|sibling| sibling.release.is_some()) {
        siblings.retain(|sibling| sibling.release.is_some());
    }
    let first = *siblings.first()?;

    if first.release.is_some() && siblings.iter().all(|other| other.release == first.release) {
        return Some(first.clone());
    }
    let is_same =
        |other: &&Sibling| other.tool.client == first.tool.client && other.client_options == first.client_options;
    siblings.iter().all(is_same).then(|| Sibling { release: None, ..first.clone() })
}
