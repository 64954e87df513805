//! A Helm upgrade that is killed half-way, as when a CI job is cancelled.

use std::process::Stdio;

use serde_json::{Value, json};

use super::Pipeline;
use crate::support::eventually;

impl Pipeline<'_> {
    /// Leaves the release `pending-upgrade`. Helm is killed while it waits for a hook that never runs.
    pub fn leave_pending(&self, major: u8, manifests: &[Value]) {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
        let hook = json!({
            "apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": format!("{}-stuck", self.name), "annotations": {"helm.sh/hook": "pre-upgrade"}},
            "spec": {"suspend": true, "template": {"spec": pod}},
        });
        let chart = self.write_chart(&[manifests, std::slice::from_ref(&hook)].concat());

        let folder = std::env::var(format!("OWNERS_TEST_HELM{major}")).unwrap();
        let mut command = self.lab.command(&format!("exec {folder}/helm upgrade {} {chart} --qps 1000", self.name));
        let mut helm = command.stdin(Stdio::null()).spawn().unwrap();
        eventually("Helm waits for its hook", || self.api.get(&hook).is_some() || helm.try_wait().unwrap().is_some());

        assert_eq!(helm.try_wait().unwrap(), None, "Helm has ended by itself");
        helm.kill().unwrap();
        helm.wait().unwrap();
        self.api.delete(&hook);
    }
}
