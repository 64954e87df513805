//! How a round sets up its Application in the real Argo CD.

use serde_json::json;

use crate::support::argocd::Source;
use crate::support::tools::Pipeline;

/// Any three turns in a row have each source, and in every other one the sync respects the ignore rules.
pub fn set_up(pipeline: &mut Pipeline, turn: usize) {
    pipeline.source = [Source::Plain, Source::Helm, Source::Kustomize][turn % 3];

    let mut options = pipeline.tool.sync_options().to_vec();
    options.extend((turn % 2 == 1).then_some("RespectIgnoreDifferences=true"));
    let rules = json!([
        {"group": "*", "kind": "*", "managedFieldsManagers": ["kubectl-edit"]},
        {"group": "apps", "kind": "*", "jsonPointers": ["/spec/replicas"]},
        {"group": "apps", "kind": "*", "jqPathExpressions": [".spec.template.spec.containers[].image"]},
        {"kind": "ConfigMap", "jsonPointers": ["/data"]},
    ]);
    pipeline.configure(json!({"spec": {"ignoreDifferences": rules, "syncPolicy": {"syncOptions": options}}}));
}
