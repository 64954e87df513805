//! The Kustomization, HelmRelease or Application that deploys an object.

use std::sync::Arc;

use super::argocd::application::{self, read_application};
use super::flux::sources;
use super::source::{CarrierTool, Fetch, SourceChain, SourceFile, SourceStep};
use super::{Deployer, Records};
use crate::model::object::{Identity, Object, split_api_version};
use crate::store::ReadResult;

pub struct Carrier {
    tool: CarrierTool,
    id: Identity,
    resource: ReadResult<Arc<Object>>,
}

impl Carrier {
    pub fn of(deployer: &dyn Deployer, records: &dyn Records) -> Option<Self> {
        let unit = deployer.unit()?;
        let (tool, api_version) = match unit.kind {
            "Kustomization" => (CarrierTool::Flux, "kustomize.toolkit.fluxcd.io/v1"),
            "HelmRelease" => (CarrierTool::Flux, "helm.toolkit.fluxcd.io/v2"),
            "Application" => (CarrierTool::ArgoCd, "argoproj.io/v1alpha1"),
            _ => return None,
        };
        let resource = match tool {
            CarrierTool::Flux => records.resource(split_api_version(api_version).0, unit),
            CarrierTool::ArgoCd => read_application(unit, records),
        };

        let (kind, namespace, name) = (unit.kind.into(), unit.namespace.clone(), unit.name.clone());
        let named = Identity { api_version: api_version.into(), kind, namespace, name };
        Some(Self { tool, id: resource.as_ref().map_or(named, |resource| resource.id.clone()), resource })
    }

    /// Its own steps, which cost no request.
    pub fn chain(&self, deployed: &Object) -> SourceChain {
        let mut steps = match (&self.resource, self.tool) {
            (Ok(resource), CarrierTool::ArgoCd) => application::steps(resource),
            (Ok(resource), CarrierTool::Flux) => vec![sources::step(resource)],
            (Err(miss), tool) => {
                return SourceChain { steps: vec![SourceStep::named(tool, &self.id)], miss: Some(miss.clone()) };
            }
        };

        if let [only] = &mut steps[..]
            && only.chart.is_none()
        {
            only.file = SourceFile::of(deployed, only.directory.as_deref());
        }
        SourceChain { steps, miss: None }
    }

    /// The same, and on through the sources that are resources of their own.
    pub fn whole_chain(&self, deployed: &Object, fetch: Fetch) -> SourceChain {
        let mut chain = self.chain(deployed);
        if let Ok(resource) = &self.resource {
            sources::follow(resource, &mut chain, fetch);
        }
        chain
    }

    /// Its resource, if that is where a chart's values are written.
    pub fn holder_of_values(&self) -> Option<&Arc<Object>> {
        self.resource.as_ref().ok().filter(|resource| match self.tool {
            CarrierTool::Flux => sources::is_helm_release(resource),
            CarrierTool::ArgoCd => application::installs_chart(resource),
        })
    }
}
