//! A pipeline's Application in the real Argo CD.

use serde_json::Value;

use super::{Pipeline, Tool};
use crate::support::argocd::Application;

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

impl<'a> Pipeline<'a> {
    /// It is created on first use.
    pub fn application(&self) -> Application<'a> {
        Application::new(self.lab, &self.home_namespace, &self.name, self.tool.sync_options())
    }

    pub(super) fn sync_application(&self, manifests: &[Value]) -> Result<(), String> {
        let application = self.application();
        application.commit(self.source, manifests);
        application.sync()
    }
}

impl Tool {
    pub fn is_argo(self) -> bool {
        matches!(self, Tool::ArgoClientSide | Tool::ArgoServerSide | Tool::ArgoReplace)
    }

    pub fn sync_options(self) -> &'static [&'static str] {
        match self {
            Tool::ArgoServerSide => &["ServerSideApply=true"],
            Tool::ArgoReplace => &["Replace=true"],
            _ => &[],
        }
    }
}
