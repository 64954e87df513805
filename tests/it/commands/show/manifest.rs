//! `show -o manifest`, judged by applying what it prints.

use serde_json::{Value, json};

use crate::support::api::{Api, namespace};
use crate::support::lab::{Lab, config_map, deployment, secret};
use crate::support::{Home, eventually, items, text, yaml};

fn documents(stream: &str) -> Vec<Value> {
    stream.split("---\n").skip(1).map(yaml).collect()
}

fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// The objects of `all.json` in a namespace, without what changes by itself or only records an apply.
fn states(lab: &Lab, namespace: &str) -> Vec<Value> {
    let mut objects = items(&lab.get(&format!("-f all.json -n {namespace}"))["items"]).clone();
    for object in &mut objects {
        object["status"].take();
        let metadata = &mut object["metadata"];
        ["resourceVersion", "generation", "managedFields"].iter().for_each(|name| _ = metadata[name].take());
        metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].take();
        metadata["annotations"]["deployment.kubernetes.io/revision"].take();
    }
    objects
}

/// Blanks what must differ between two equal objects.
fn without_identity(object: &Value) -> Value {
    let mut object = yaml(&object.to_string().replace(&text(&object["metadata"]["uid"]), "UID"));
    for pointer in [
        "/metadata/namespace",
        "/metadata/creationTimestamp",
        "/secrets",
        "/spec/clusterIPs",
        "/spec/healthCheckNodePort",
        "/spec/ports/0/nodePort",
        "/spec/volumeName",
        "/spec/volumes/0/name",
        "/spec/containers/0/volumeMounts/0/name",
    ] {
        object.pointer_mut(pointer).map(Value::take);
    }
    object.pointer_mut("/spec/clusterIP").filter(|address| **address != "None").map(Value::take);
    object
}

/// Gives the claim of `kinds.yaml` in that namespace a volume.
fn bind_claim(lab: &Lab, namespace: &str) {
    let spec = json!({
        "storageClassName": "manifests", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/data"}, "claimRef": {"namespace": namespace, "name": "uploads"},
    });
    lab.csa(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace}, "spec": spec}));
}

fn wait_for_controllers(lab: &Lab, namespace: &str) {
    eventually("the claim is bound", || lab.get(&format!("pvc/uploads -n {namespace}"))["status"]["phase"] == "Bound");
}

/// Makes the objects of `kinds.yaml` with `command`, and holds their manifests to both promises.
fn round_trip(name: &str, command: &str) {
    let lab = Lab::new(name);
    let copy = format!("{name}-copy");
    Api::of(&lab).ensure(&namespace(&copy));
    for namespace in [name, &copy] {
        bind_claim(&lab, namespace);
        eventually("Pods are admitted", || lab.sh(&format!("kubectl get sa default -n {namespace}")).code == 0);
    }

    let mut written = items(&yaml(include_str!("kinds.yaml"))).clone();
    let group = lab.define_widgets(&["v1"]);
    let spec = json!({"defaulted": {}, "rules": [{"id": 1}, {"id": 1, "weight": 2}], "free": {"a": [[1], {}]}});
    written
        .push(json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}));
    if !lab.kubectl("api-versions").contains("autoscaling/v2\n") {
        written.retain(|object| object["kind"] != "HorizontalPodAutoscaler");
    }
    lab.write("all.json", list(&written).to_string());
    lab.kubectl(&format!("{command} -f all.json"));
    wait_for_controllers(&lab, name);

    let printed = lab.owners("-f all.json -o manifest").exits(0).stdout;
    lab.write("printed.yaml", &printed);
    assert_eq!(documents(&printed).len(), written.len());
    for (mut manifest, original) in documents(&printed).into_iter().zip(&written) {
        assert_eq!(manifest["metadata"].as_object_mut().unwrap().remove("namespace"), Some(name.into()));
        assert_eq!(manifest, *original);
    }

    let before = states(&lab, name);
    for apply in ["apply --server-side --field-manager other", "apply", "apply --server-side"] {
        lab.kubectl(&format!("{apply} -f printed.yaml"));
        assert_eq!(states(&lab, name), before, "after {apply}");
    }

    lab.write("copy.yaml", printed.replace(&format!("namespace: {name}"), &format!("namespace: {copy}")));
    lab.kubectl("create -f copy.yaml");
    wait_for_controllers(&lab, &copy);
    for (copy, original) in states(&lab, &copy).iter().zip(&before) {
        assert_eq!(without_identity(copy), without_identity(original));
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_was_created_comes_back_as_it_was_written() {
    round_trip("manifest-created", "create");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_was_applied_server_side_comes_back_as_it_was_written() {
    round_trip("manifest-applied", "apply --server-side");
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_an_apply_would_delete_or_conflict_with_stays() {
    let lab = Lab::new("manifest-kept");
    let from_pod = json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    lab.csa(&deployment("web", json!({"replicas": 2, "revisionHistoryLimit": 10}), json!({"env": [from_pod]})));
    let api = Api::of(&lab);
    api.scale("kube-controller-manager", &deployment("web", json!({}), json!({})), 1).unwrap();
    let ports = json!([{"port": 80, "nodePort": 30079}]);
    lab.csa(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"type": "NodePort", "ports": ports}}));

    let printed = lab.owners("deploy/web svc/web -o manifest").exits(0).never_says("clusterIP").stdout;
    let [web, service] = &documents(&printed)[..] else { panic!("{printed}") };
    assert_eq!([&web["spec"]["replicas"], &web["spec"]["revisionHistoryLimit"]], [1, 10]);
    assert_eq!(service["spec"]["ports"], ports);

    lab.write("printed.yaml", printed);
    let before = lab.get("deploy/web")["spec"].clone();
    lab.kubectl("apply --server-side --field-manager other -f printed.yaml");
    assert_eq!(lab.get("deploy/web")["spec"], before);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_managers_part_is_what_it_wrote_and_helms_marks_are_left_out_of_the_whole() {
    let lab = Lab::new("manifest-part");
    let web = deployment("web", json!({"replicas": 0}), json!({"ports": [{"containerPort": 80}]}));
    lab.chart(std::slice::from_ref(&web));
    lab.helm(4, "install shop ./chart").exits(0);
    lab.kubectl("set env deploy/web DEBUG=1");

    lab.owners("deploy/web -o manifest").exits(0).says("name: DEBUG").never_says("helm").never_says("Helm");
    let edit = lab.owners("deploy/web -o manifest --manager kubectl-set").exits(0).says("Only a part").stdout;
    let container = json!({"name": "app", "env": [{"name": "DEBUG", "value": "1"}]});
    assert_eq!(documents(&edit)[0]["spec"], json!({"template": {"spec": {"containers": [container]}}}));

    lab.settle("web");
    let before = lab.get("deploy/web");
    lab.sh(
        "kubectl-owners deploy/web -o manifest --manager helm | kubectl apply --server-side --field-manager helm -f -",
    )
    .exits(0);
    assert_eq!(lab.get("deploy/web"), before);

    let nothing = lab.owners("deploy/web -o manifest --manager nobody").exits(0).says("No field matches.");
    assert_eq!(nothing.stdout, "");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_manifest_with_a_hidden_value_is_refused_by_kubectl() {
    let lab = Lab::new("manifest-hidden");
    lab.ssa("ci", &secret("db", json!({"user": "hunter2"})));
    lab.csa(&config_map("db", json!({"url": "postgres://web:hunter2@db"})));
    let before = lab.get("secret/db cm/db");

    for object in ["secret/db", "cm/db", "secret/db --manager ci"] {
        let outcome =
            lab.owners(&format!("{object} -o manifest")).exits(0).never_says("hunter2").never_says("aHVudGVy");
        assert!(outcome.stderr.contains("cannot be applied") && outcome.stdout.contains("<hidden>"), "{outcome:?}");
        lab.write("hidden.yaml", outcome.stdout);
        lab.sh("kubectl apply --validate=false -f hidden.yaml").exits(1);
    }
    assert_eq!(lab.get("secret/db cm/db"), before);

    let shown = lab.owners("secret/db -o manifest --show-secrets").exits(0).never_says("redacted");
    assert_eq!(documents(&shown.stdout)[0]["data"], json!({"user": "aHVudGVyMg=="}));
}

#[test]
fn a_copy_with_no_managed_fields_loses_its_allocations_and_defaults_too() {
    let saved = "{apiVersion: v1, kind: Service, status: {loadBalancer: {}},
        metadata: {name: web, uid: u, resourceVersion: '7', finalizers: [service.kubernetes.io/load-balancer-cleanup]},
        spec: {type: NodePort, clusterIP: 10.0.0.9, clusterIPs: [10.0.0.9], ipFamilies: [IPv4], ipFamilyPolicy: SingleStack,
               sessionAffinity: None, ports: [{port: 80, targetPort: 80, protocol: TCP, nodePort: 31000}]}}";

    let printed = Home::new().piping(saved, "-o manifest").exits(0).stdout;
    let expected =
        "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  ports:\n  - port: 80\n  type: NodePort\n";
    assert_eq!(printed, expected);
}

#[test]
#[ignore = "live: run scripts/test"]
fn aggregated_rules_an_owner_and_admitted_limits_are_left_out() {
    let lab = Lab::new("manifest-derived");
    let manifest_of = |target: &str| yaml(&lab.owners(&format!("{target} -o manifest")).exits(0).stdout);

    lab.csa(&yaml(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: manifest-derived}, rules: [],
          aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}}",
    ));
    eventually("it has rules", || lab.get("clusterrole/manifest-derived")["rules"][0].is_object());
    assert_eq!(manifest_of("clusterrole/manifest-derived")["rules"], Value::Null);

    lab.kubectl("create cronjob report --image app:1 --schedule @yearly");
    lab.kubectl("create job once --from cronjob/report");
    assert_eq!(manifest_of("job/once")["metadata"]["ownerReferences"], Value::Null);

    lab.csa(&yaml(
        "{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}",
    ));
    let is_limited = || lab.sh("kubectl run probe --image app:1 --dry-run=server -o yaml").stdout.contains("limits");
    eventually("the limit is in force", is_limited);
    lab.kubectl("run limited --image app:1");
    lab.owners("pod/limited -o manifest").exits(0).says("app:1").never_says("cpu");
}
