//! From a Pod or a claim to the template that it was made from.

use serde_json::json;

use super::*;
use crate::support::lab::{APP, deployment};
use crate::support::relay::{Fault, Relay};

fn workload(kind: &str, name: &str, spec: Value) -> Value {
    let mut workload = deployment(name, spec, json!({"image": format!("{name}:1")}));
    workload["kind"] = kind.into();
    workload
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_pod_is_traced_to_its_deployment_but_an_old_value_is_not() {
    let lab = Lab::new("origin-deployment");
    let with_image = |image| deployment("web", json!({}), json!({"image": image, "workingDir": "/app"}));
    lab.csa(&with_image("app:1"));
    let old = pod_running(&lab, "app:1");
    lab.csa(&with_image("app:2"));
    let new = pod_running(&lab, "app:2");

    let image = why(&lab, &format!("{new} image"));
    assert_eq!(trail(&image), "ReplicaSet Deployment: declared");
    assert_eq!(
        (&image["origin"][0]["revision"], text(&image["origin"][1]["path"])),
        (&json!(2), format!("{APP}.image"))
    );
    assert_eq!(items(&image["advice"]).len(), 1, "{}", image["advice"]);
    assert!(closing(&image).contains("the manifest of deployment.apps/web that kubectl-client-side-apply applies"));

    assert_eq!(trail(&why(&lab, &format!("{old} image"))), "ReplicaSet: outdated");
    assert_eq!(trail(&why(&lab, &format!("{old} workingDir"))), "ReplicaSet Deployment: declared");
    assert_eq!(trail(&why(&lab, &format!("{new} pod-template-hash"))), "ReplicaSet: generated");
    assert_eq!(trail(&why(&lab, &format!("{new} dnsPolicy"))), "ReplicaSet Deployment default: unwritten");

    assert_same_from_dump(&lab, "pod,rs,deploy", &format!("{new} image"));
    lab.write("plain.yaml", lab.kubectl("get pod,rs,deploy -o yaml"));
    assert_eq!(trail(&why(&lab, &format!("{new} image -i plain.yaml"))), "ReplicaSet Deployment: declared");
    assert_eq!(trail(&why(&lab, &format!("{old} image -i plain.yaml"))), "ReplicaSet: outdated");
    // The ReplicaSet's metadata is read too, for the release whose passwords the Pod may repeat.
    let requests = requests_of(&lab, &format!("why {new} .spec .metadata"));
    assert_eq!(requests, ["deployments", "pods", "replicasets", "replicasets"]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_hand_edit_ends_the_trail_with_what_the_source_declares() {
    let lab = Lab::new("origin-hand");
    lab.csa(&deployment("web", json!({}), json!({})));
    lab.kubectl("set image deploy/web app=app:2");
    let pod = pod_running(&lab, "app:2");

    assert_eq!(trail(&why(&lab, &format!("{pod} image"))), "ReplicaSet Deployment: hand-edit");
    lab.owners(&format!("why {pod} image"))
        .says("set by hand on deployment.apps/web, as kubectl-set")
        .says(r#"declared as "app:1" in last-applied; next apply reverts it"#);

    lab.kubectl(&format!("set image {pod} app=app:3"));
    assert_eq!(trail(&why(&lab, &format!("{pod} image"))), ": hand-edit");
    lab.owners(&format!("why {pod} image")).says(r#"has "app:2", and a replacement is made from that"#);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_stateful_set_is_reached_by_the_revision_that_its_pod_runs_and_from_its_claim() {
    let lab = Lab::new("origin-stateful");
    let claim =
        yaml("{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}");
    let mut set = workload(
        "StatefulSet",
        "db",
        json!({"serviceName": "db", "updateStrategy": {"type": "OnDelete"}, "volumeClaimTemplates": [claim]}),
    );
    lab.ssa("ci", &set);
    pod_running(&lab, "db:1");

    assert_eq!(trail(&why(&lab, "pod/db-0 image")), "ControllerRevision StatefulSet: declared");
    assert_eq!(trail(&why(&lab, "pod/db-0 hostname")), ": generated");
    assert_same_from_dump(&lab, "pod,controllerrevision,sts", "pod/db-0 image");

    let storage = why(&lab, "pvc/data-db-0 requests.storage");
    assert_eq!(trail(&storage), "StatefulSet: declared");
    assert_eq!(storage["origin"][0]["path"], ".spec.volumeClaimTemplates[0].spec.resources.requests.storage");
    assert_eq!(trail(&why(&lab, "pvc/data-db-0 finalizers")), "storage-protection: unwritten");
    assert_same_from_dump(&lab, "pvc,sts", "pvc/data-db-0 requests.storage");

    set["spec"]["template"]["spec"]["containers"][0]["image"] = "db:2".into();
    lab.ssa("ci", &set);
    assert_eq!(trail(&why(&lab, "pod/db-0 image")), "ControllerRevision: outdated");
}

/// A Node would get the Pods of every other test's DaemonSet.
#[test]
#[ignore = "live: run scripts/test"]
fn a_daemon_set_is_reached_by_its_revision() {
    let lab = Lab::private("origin-daemon");
    lab.csa(&yaml("{apiVersion: v1, kind: Node, metadata: {name: one}}"));
    let mut set = workload("DaemonSet", "agent", json!({}));
    set["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    lab.csa(&set);
    let pod = pod_running(&lab, "agent:1");

    assert_eq!(trail(&why(&lab, &format!("{pod} image"))), "ControllerRevision DaemonSet: declared");
    assert_eq!(trail(&why(&lab, &format!("{pod} requiredDuringSchedulingIgnoredDuringExecution"))), ": generated");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_job_is_traced_to_its_cron_job_and_an_ephemeral_claim_to_its_pod() {
    let lab = Lab::new("origin-job");
    lab.csa(&yaml(
        "{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {schedule: '0 0 1 1 *', suspend: true,
          jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'report:1'}],
            volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec:
              {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]}}}}}}",
    ));
    lab.kubectl("create job once --from cronjob/report");
    let pod = pod_running(&lab, "report:1");

    let image = why(&lab, &format!("{pod} image"));
    assert_eq!(trail(&image), "Job CronJob: declared");
    assert_eq!(image["origin"][1]["path"], format!(".spec.jobTemplate{APP}.image"));
    for default in ["backoffLimit", "completions"] {
        assert_eq!(trail(&why(&lab, &format!("job/once {default}"))), "default: unwritten");
    }
    assert_eq!(trail(&why(&lab, &format!("{pod} labels.job-name"))), "Job allocated: unwritten");

    let claim = awaited(&lab, "pvc", |_| true);
    assert_eq!(trail(&why(&lab, &format!("{claim} requests.storage"))), "Pod Job CronJob: declared");
}

fn owned_by(mut object: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    object["metadata"]["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}]);
    // The garbage collector would remove it at once.
    object["metadata"]["finalizers"] = json!(["example.com/keep"]);
    object
}

#[test]
#[ignore = "live: run scripts/test"]
fn another_controller_a_cycle_a_missing_owner_and_a_forbidden_step_each_end_it_with_a_reason() {
    let lab = Lab::new("origin-ends");
    define(&lab, "origin.example.com/v1", "Shop", "shops");
    lab.csa(&yaml("{apiVersion: origin.example.com/v1, kind: Shop, metadata: {name: main}}"));
    let web = deployment("web", json!({}), json!({}));
    lab.ssa("operator", &owned_by(web.clone(), &lab.get("shop/main")));
    let pod = pod_running(&lab, "app:1");
    let question = format!("{pod} image");
    assert_eq!(trail(&why(&lab, &question)), "ReplicaSet Deployment Shop: other-controller");

    lab.grant("get", "pods,replicasets.apps");
    assert_eq!(trail(&why(&lab, &format!("{question} --context viewer"))), "ReplicaSet Deployment: forbidden");
    lab.owners(&format!("why {question} --context viewer")).exits(0).says("You may not read deployment.apps/web.");

    Relay::start(&lab).fail(Fault::Status(500), |request| request.contains("/deployments/"));
    let failed = lab.owners(&format!("why {question} --kubeconfig relayed -o json")).exits(2);
    assert_eq!(trail(&failed.object()["fields"][0]), "ReplicaSet Deployment: failed");

    lab.write("pod.json", lab.get(&pod).to_string());
    lab.owners("why -i pod.json image").exits(0).says("is not in the input.");

    lab.ssa("operator", &owned_by(web, &lab.get(&awaited(&lab, "rs", |_| true))));
    assert_eq!(trail(&why(&lab, &question)), "ReplicaSet Deployment: cycle");

    let orphan = workload("ReplicaSet", "orphan", json!({"replicas": 0}));
    for (name, reason) in [("gone", "deployment.apps/gone does not exist"), ("web", "is a new one of that name")] {
        let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "uid": name}});
        let mut orphan = owned_by(orphan.clone(), &owner);
        orphan["metadata"]["name"] = format!("of-{name}").into();
        lab.ssa("operator", &orphan);

        assert_eq!(trail(&why(&lab, &format!("rs/of-{name} image"))), "Deployment: missing");
        lab.owners(&format!("why rs/of-{name} image")).says(reason);
    }
}
