//! Plans and deploys a revision as a pipeline would, and brings about what its twist needs in the cluster.

use serde_json::Value;

use super::Round;
use super::revisions::{NextRevision, Twist};
use crate::support::tools::{Pipeline, Tool};
use crate::support::{Outcome, text};

impl Round<'_> {
    pub(super) fn release_flag(&self) -> String {
        let kind = if self.pipeline.tool.is_argo() { "application" } else { "helm" };
        format!("--for {kind}/{} -n {}", self.pipeline.name, self.pipeline.home_namespace)
    }

    /// Its exit code says only whether the deploy succeeds.
    pub(super) fn plan(&self, next: &NextRevision, is_install: bool) -> Outcome {
        let Pipeline { lab, tool, name, .. } = &self.pipeline;
        let input = if tool.is_argo() {
            self.pipeline.application();
            next.manifests.iter().map(Value::to_string).collect()
        } else {
            let chart = self.pipeline.write_chart(&next.manifests);
            lab.helm(self.helm_version(), &format!("template {name} {chart}")).exits(0).stdout
        };

        // Nothing in the cluster tells which Helm will install a release.
        let method = if is_install && self.is_client_side_helm() { "--server-side=false" } else { "" };
        lab.piping(input, &format!("plan -f - {} {method} --fail-on conflicts,invalid -o json", self.release_flag()))
    }

    pub(super) fn deploy(&self, next: &NextRevision) -> Result<(), String> {
        if self.pipeline.tool.is_argo() {
            return self.pipeline.try_deploy(&next.manifests);
        }
        let outcome = self.pipeline.lab.helm(self.helm_version(), &self.upgrade_arguments(&next.manifests));
        if outcome.code == 0 { Ok(()) } else { Err(outcome.stderr) }
    }

    fn upgrade_arguments(&self, manifests: &[Value]) -> String {
        let method = if self.pipeline.tool == Tool::Helm4ClientSide { "--server-side=false" } else { "" };
        let chart = self.pipeline.write_chart(manifests);
        format!("upgrade --install {} {chart} {method} --qps 1000 --burst-limit 1000", self.pipeline.name)
    }

    fn helm_version(&self) -> u8 {
        if self.pipeline.tool == Tool::Helm3 { 3 } else { 4 }
    }

    fn is_client_side_helm(&self) -> bool {
        matches!(self.pipeline.tool, Tool::Helm3 | Tool::Helm4ClientSide)
    }

    /// The number of Helm's newest record.
    pub(super) fn newest_revision(&self) -> Option<u64> {
        let records = self.pipeline.release_records(&self.pipeline.home_namespace);
        records.iter().map(|record| text(&record["metadata"]["labels"]["version"]).parse().unwrap()).max()
    }

    pub(super) fn prepare(&self, next: &NextRevision, deployed: &[Value]) {
        match (next.twist, next.added_by_twist()) {
            (Twist::ExistingObject, Some(object)) => _ = self.pipeline.api.create("kubectl-create", object).unwrap(),
            (Twist::OthersObject, Some(object)) => self.other_release().deploy(std::slice::from_ref(object)),
            (Twist::Pending, _) => self.pipeline.leave_pending(self.helm_version(), deployed),
            _ => {}
        }
    }

    pub(super) fn clear_away(&self, next: &NextRevision) {
        match next.twist {
            Twist::OthersObject => self.other_release().abandon(),
            Twist::Pending => {
                let records = self.pipeline.release_records(&self.pipeline.home_namespace);
                let pending =
                    records.iter().filter(|record| record["metadata"]["labels"]["status"] == "pending-upgrade");
                pending.for_each(|record| self.pipeline.api.delete(record));
            }
            _ => {}
        }
    }

    fn other_release(&self) -> Pipeline<'_> {
        Pipeline::new(self.pipeline.lab, self.pipeline.tool, &format!("{}-other", self.pipeline.name))
    }
}
