//! Finds what the last object of a trail is deployed from: its Helm release, and the Kustomization, HelmRelease or
//! Application that leads on to a repository.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::Value;

use super::helm_values::{HelmSource, ValuesFinder};
use super::reads;
use crate::deployers::release::Release;
use crate::deployers::source::{Override, OverrideFinder, SourceChain, ValuesSource};
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::run::charts::ReleaseChart;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;

/// What an object is made from, and so where a change to one of its fields lasts.
#[derive(Default)]
pub struct Source {
    /// Set if a controller made the object.
    pub controller: Option<Identity>,
    /// Set for a count that this autoscaler overrides, whoever wrote it.
    pub autoscaler: Option<Identity>,
    /// The field manager of the object's deployer.
    pub manager: Option<String>,
    pub helm: Option<HelmSource>,
    /// The Kustomization, HelmRelease or Application that deploys the object, and the sources that it reads.
    pub gitops: Rc<SourceChain>,
    /// If that is a HelmRelease or Application with a chart's values in it: what deploys that resource in turn.
    pub gitops_of_values: Rc<SourceChain>,
    /// The parts of the first resource of `gitops` that set the field themselves.
    pub overrides: Vec<Override>,
    /// That resource gives values to a chart which the cluster does not keep, so they may set any field.
    pub has_untraced_values: bool,
}

/// Finds the [`Source`] of each field of one object.
pub struct SourceFinder<'a> {
    context: &'a ObjectContext<'a>,
    helm: Option<ValuesFinder<'a>>,
    gitops: Option<Rc<dyn Release>>,
    /// What was last applied if the cluster keeps it, and else the live object.
    declared: &'a Value,
    override_finders: OnceCell<Vec<OverrideFinder>>,
    values_sources: OnceCell<Vec<ValuesSource>>,
    /// [`Source::gitops`] and [`Source::gitops_of_values`], which all the fields share.
    full_chains: OnceCell<(Rc<SourceChain>, Rc<SourceChain>)>,
}

impl<'a> SourceFinder<'a> {
    /// It uses only what has been read anyway to detect the deployer.
    pub fn new(context: &'a ObjectContext<'a>, chart: Option<&'a ReleaseChart>, manifest: Option<&'a Value>) -> Self {
        Self {
            context,
            helm: chart.map(|chart| ValuesFinder::new(&context.object.id, chart)),
            gitops: gitops_release(context),
            declared: manifest.unwrap_or(&context.object.body),
            override_finders: OnceCell::new(),
            values_sources: OnceCell::new(),
            full_chains: OnceCell::new(),
        }
    }

    /// Whether Helm, Flux or Argo CD deploys the object.
    pub fn is_known(&self) -> bool {
        self.helm.is_some() || self.gitops.is_some()
    }

    /// Enough of the source to name the place. Only a HelmRelease's `valuesFrom` can cost requests.
    pub fn nearest(&self, path: &Path) -> Source {
        let chain = self.gitops.as_ref().map(|gitops| gitops.sources(&self.context.object, None));
        Source { gitops: chain.unwrap_or_default().into(), ..self.of_field(path) }
    }

    /// The source, followed as far as the repository. That can cost requests.
    pub fn full(&self, path: &Path) -> Source {
        let (gitops, gitops_of_values) = self.full_chains.get_or_init(|| self.read_chains()).clone();
        Source { gitops, gitops_of_values, ..self.of_field(path) }
    }

    fn of_field(&self, path: &Path) -> Source {
        let helm = self.helm.as_ref().map(|helm| helm.find(path, || self.values_sources()));
        let has_untraced_values = helm.is_none() && !self.values_sources().is_empty();
        Source { helm, has_untraced_values, overrides: self.overrides(path).unwrap_or_default(), ..Source::default() }
    }

    fn values_sources(&self) -> &[ValuesSource] {
        self.values_sources.get_or_init(|| {
            let read = |gitops: &Rc<dyn Release>| gitops.values_sources(&|id| reads::get(self.context, id));
            self.gitops.as_ref().map(read).unwrap_or_default()
        })
    }

    fn overrides(&self, path: &Path) -> Option<Vec<Override>> {
        let (gitops, value) = (self.gitops.as_ref()?, path.find(self.declared)?);
        let declared = || self.context.object.with_state(self.declared.clone(), Vec::new());
        let finders = self.override_finders.get_or_init(|| gitops.overrides(&declared()));
        finders.iter().map(|find| find(path, value)).find(|overrides| !overrides.is_empty())
    }

    fn read_chains(&self) -> (Rc<SourceChain>, Rc<SourceChain>) {
        let Some(gitops) = &self.gitops else { return Default::default() };
        let chain = self.read_chain(&**gitops, &self.context.object);
        (chain.into(), self.read_chain_of_values().unwrap_or_default().into())
    }

    fn read_chain_of_values(&self) -> Option<SourceChain> {
        let installer = self.gitops.as_ref()?.values_resource()?;
        let installer_context = ObjectContext::new(self.context.run, installer.clone(), None);
        let gitops = gitops_release(&installer_context);
        self.context.adopt_failed_reads(&installer_context);
        Some(self.read_chain(&*gitops?, installer))
    }

    fn read_chain(&self, gitops: &dyn Release, deployed: &Object) -> SourceChain {
        gitops.sources(deployed, Some(&|id| reads::get(self.context, id)))
    }
}

/// The Kustomization, HelmRelease or Application that deploys the context's object.
fn gitops_release(context: &ObjectContext) -> Option<Rc<dyn Release>> {
    context.deployer()?.release().filter(|release| release.id().has_resource()).cloned()
}
