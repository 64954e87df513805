//! `--keep=ignore`, followed with the real Argo CD, and with Flux's requests replayed.

use serde_json::json;

use super::*;
use crate::support::argocd::Source;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::*;

#[test]
#[ignore = "live: run scripts/test"]
fn a_rule_keeps_the_edits_from_argo_and_leaves_it_in_sync() {
    let lab = Lab::new("keep-argo-rule");
    for tool in [ArgoClientSide, ArgoServerSide, ArgoReplace] {
        let name = &tool.to_string();
        let mut pipeline = Pipeline::new(&lab, tool, name);
        let older = json!({"kind": "ConfigMap", "jsonPointers": ["/data"]});
        pipeline.source = Source::Helm;
        pipeline.configure(json!({"spec": {"ignoreDifferences": [older]}}));
        pipeline.deploy(&application(name));
        edit(&lab, name);
        remove(&lab, name);
        let edited = state(&lab, name);

        // A chart that only Argo CD renders has no record, so the rule is the default.
        lab.write("declared.yaml", stream(&application(name)));
        let kept = lab.owners("fix --keep -f declared.yaml").exits(0).says("turns RespectIgnoreDifferences on");
        assert_eq!(yaml(&kept.stdout)["spec"]["ignoreDifferences"][0], older);
        lab.write("keep.yaml", kept.stdout);
        lab.kubectl(&format!("patch applications.argoproj.io/{name} --type merge --patch-file keep.yaml"));

        pipeline.deploy(&application(name));
        assert_eq!(state(&lab, name), edited, "{tool}");
        let status = pipeline.application().get()["status"].take();
        assert_eq!(status["sync"]["status"], "Synced", "{tool}: {}", status["resources"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kustomizations_rule_keeps_a_change_and_cannot_keep_what_kubectl_added() {
    let lab = Lab::new("keep-flux-rule");
    let pipeline = Pipeline::new(&lab, Flux, "shop");
    pipeline.deploy(&application("web"));
    lab.write("declared.yaml", stream(&application("web")));
    lab.kubectl("set image deploy/web app=app:2");
    lab.kubectl("label deploy/web hotfix=yes");

    lab.owners("fix --keep=ignore deploy/web --field hotfix").exits(3).says("only if the manifest declares");
    let kept = lab.owners("fix --keep=ignore -f declared.yaml").exits(1).says("is not kept");
    pipeline.configure(yaml(&kept.stdout));
    pipeline.deploy(&application("web"));

    let web = lab.get("deploy/web");
    assert_eq!(web["spec"]["template"]["spec"]["containers"][1]["image"], "app:2");
    assert_eq!(web["metadata"]["labels"].get("hotfix"), None);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_releases_rule_lasts_until_its_next_upgrade() {
    let lab = Lab::new("keep-release-rule");
    let pipeline = Pipeline::new(&lab, FluxHelm, "shop");
    pipeline.deploy(&application("web"));
    lab.kubectl("set image deploy/web app=app:2");
    lab.owners("fix --keep=ignore deploy/web").exits(1).says("would undo it all the same");

    pipeline.configure(json!({"spec": {"driftDetection": {"mode": "enabled"}}}));
    let kept = lab.owners("fix --keep=ignore deploy/web").exits(0).says("the next upgrade still undoes");
    pipeline.configure(yaml(&kept.stdout));
    let image = || lab.get("deploy/web")["spec"]["template"]["spec"]["containers"][1]["image"].clone();

    pipeline.correct_drift(&application("web")[0]).unwrap();
    assert_eq!(image(), "app:2");
    pipeline.deploy(&application("web"));
    assert_eq!(image(), "app:1");
}
