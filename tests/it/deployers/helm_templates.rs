//! Charts whose next upgrade, or whose hooks, the last manifest does not show.

use serde_json::json;

use crate::support::lab::*;
use crate::support::*;

const KEPT_PASSWORD: &str = r#"
{{- $live := lookup "v1" "Secret" .Release.Namespace .Chart.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
"#;

fn next_applies(lab: &Lab, object: &str) -> Vec<String> {
    column(&lab.owners(&format!("drift {object} -o json")).exits(1).object()["drift"]["changes"], "nextApply")
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_is_not_said_to_undo_a_password_that_its_chart_looks_up() {
    for (major, on_plain_value) in [(3, "reverts"), (4, "conflicts")] {
        let lab = Lab::new(&format!("helm-lookup{major}"));
        lab.chart(&[secret("plain", json!({"mode": "first"})), config_map("plain", json!({"mode": "first"}))]);
        lab.write("chart/templates/db.yaml", KEPT_PASSWORD);
        lab.write("chart/charts/cache/Chart.yaml", "{apiVersion: v2, name: cache, version: 1.0.0}");
        lab.write("chart/charts/cache/templates/db.yaml", KEPT_PASSWORD);
        lab.helm(major, "install shop chart").exits(0);

        for object in ["secret/chart", "secret/cache"] {
            lab.kubectl(&format!(r#"patch {object} -p '{{"data": {{"password": "bmV3"}}}}'"#));
            assert_eq!(next_applies(&lab, object), ["unknown"]);
            lab.owners(&format!("drift {object}")).says("`lookup`").never_says("kubectl owners fix --revert");
        }
        lab.owners("fix --revert --for helm/shop").exits(2).says("name the object").never_says("kubectl patch");
        lab.owners("fix --revert secret/chart").exits(0).never_says("nothing for this script");
        lab.helm(major, "upgrade shop chart").exits(0);
        assert_eq!(lab.get("secret/chart")["data"]["password"], "bmV3");
        assert_eq!(lab.get("secret/cache")["data"]["password"], "bmV3");

        lab.kubectl(r#"patch secret/plain cm/plain -p '{"data": {"mode": "bmV3"}}'"#);
        assert_eq!(next_applies(&lab, "cm/plain"), [on_plain_value]);
        assert_ne!(next_applies(&lab, "secret/plain"), ["unknown"]);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_password_is_hidden_in_hooks_and_pods_that_have_no_label_of_the_release() {
    const PASSWORD: &str = "Zq8xNew7Lm3v";
    let lab = Lab::new("helm-unlabelled");
    let arguments = json!(["--login", format!("admin/{PASSWORD}")]);
    let as_hook = json!({"helm.sh/hook": "pre-upgrade"});

    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1", "args": arguments}]});
    let metadata = json!({"name": "migrate", "annotations": as_hook});
    let job =
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
    let mut script = config_map("script", json!({"run": format!("seed admin/{PASSWORD}")}));
    script["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});

    let web = deployment("web", json!({}), json!({"args": arguments}));
    let mut canary = deployment("canary", json!({}), json!({"args": arguments}));
    canary["spec"]["template"]["metadata"]["labels"]["release"] = "stable".into();
    lab.chart(&[secret("db", json!({"password": PASSWORD})), web, canary, script, job]);
    lab.helm(4, "install shop chart").exits(0);
    lab.helm(4, "upgrade shop chart --timeout 1s").exits(1);
    eventually("the Pods exist", || items(&lab.get("pods")["items"]).len() == 3);

    let pods = lab.kubectl("get pods -o name");
    for target in ["job/migrate", "cm/script", "pods", "rs"].into_iter().chain(pods.lines()) {
        lab.owners(&format!("{target} -o wide --show-secrets")).exits(0).says(PASSWORD);
        lab.owners(&format!("{target} -o wide")).exits(0).never_says(PASSWORD);
    }

    lab.write("dump.json", lab.kubectl("get jobs,cm,pods,rs,secrets -o json --show-managed-fields"));
    for command in ["kubectl-owners pods -i dump.json", "cat dump.json | kubectl-owners -i -"] {
        lab.sh(&format!("{command} -o wide --show-secrets")).exits(0).says(PASSWORD);
        lab.sh(&format!("{command} -o wide")).exits(0).never_says(PASSWORD);
    }
}
