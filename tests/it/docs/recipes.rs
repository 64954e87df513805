//! The recipes, taken from their pages and run to the letter.

use serde_json::json;

use super::{blocks, read};
use crate::support::lab::{Lab, config_map, deployment};
use crate::support::*;

/// The first block in `language` under a heading.
fn recipe(page: &str, heading: &str, language: &str) -> String {
    let page = read(project(&format!("docs/{page}.md")));
    blocks(page.split_once(&format!("## {heading}\n")).unwrap().1, language)[0].into()
}

/// Runs a line of a recipe in the lab's namespace, with that Helm.
fn follow(lab: &Lab, helm: u8, line: &str) -> Outcome {
    let folder = std::env::var(format!("OWNERS_TEST_HELM{helm}")).unwrap();
    lab.sh(&format!("PATH={folder}:$PATH; {}", line.replace("-n shop", &format!("-n {}", lab.namespace))))
}

/// Its Secret renders as it is stored only in an upgrade that can see the cluster.
const KEPT_PASSWORD: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login, labels: {first: "{{ .Release.IsInstall }}"}}
data: {word: {{ if $old }}{{ $old.data.word }}{{ else }}{{ randAlpha 12 | b64enc }}{{ end }}}
"#;

/// It renders only where Helm has asked the server for its kinds.
const GUARDED: &str = r#"
{{- if .Capabilities.APIVersions.Has "v1/ServiceAccount" }}
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
{{- end }}
"#;

#[test]
#[ignore = "live: run scripts/test"]
fn the_helm_gate_sees_what_the_upgrade_renders() {
    let gate = recipe("gate", "Gate a Helm upgrade", "sh");
    assert_eq!(gate.lines().count(), 1);

    for helm in [3, 4] {
        let lab = Lab::new(&format!("recipe-gate-{helm}"));
        let gate = if helm == 3 { gate.replace(" | ", " --validate | ") } else { gate.clone() };
        lab.chart(&[config_map("settings", json!({"a": "1"}))]);
        lab.write("chart/templates/login.yaml", KEPT_PASSWORD);
        lab.write("chart/templates/guarded.yaml", GUARDED);
        lab.write("values.yaml", "{}");
        lab.helm(helm, "install web ./chart").exits(0);
        lab.helm(helm, "upgrade web ./chart").exits(0);

        follow(&lab, helm, &gate).exits(0).says("revision 2 -> 3: no change");
        for flag in [" --is-upgrade", " --dry-run=server"] {
            follow(&lab, helm, &gate.replace(flag, "")).says("CHANGES secret/login");
        }

        lab.chart(&[]);
        follow(&lab, helm, &gate).exits(1).says("DELETES configmap/settings");
        lab.write("chart/templates/all.yaml", "{{ broken");
        follow(&lab, helm, &gate).exits(2).says("it holds no objects").never_says("revision");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_move_to_helm_4_stops_at_a_hand_edit_and_then_goes_through() {
    let recipe = recipe("review", "Move from Helm 3 to Helm 4", "sh");
    let [drift, plan, upgrade] = recipe.lines().collect::<Vec<_>>()[..] else { panic!("{recipe}") };

    let lab = Lab::new("recipe-helm-4");
    lab.chart(&[config_map("settings", json!({"a": "1", "b": "1"}))]);
    lab.helm(3, "install web ./chart").exits(0);
    lab.kubectl(r#"patch cm settings -p '{"data": {"a": "hotfix"}}'"#);

    let found = follow(&lab, 4, drift).exits(1).stdout;
    follow(&lab, 4, plan).exits(1).says("CONFLICTS");
    let put_back = found.lines().find_map(|line| line.strip_prefix("Put it back:")).unwrap();
    lab.sh(&format!("{put_back} | sh")).exits(0);

    for line in [drift, plan, upgrade, drift] {
        follow(&lab, 4, line).exits(0);
    }
    lab.owners("cm/settings").says("server-side");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_nightly_check_of_a_helm_release_fails_only_on_something_new() {
    let (lab, heading) = (Lab::private("shop"), "Check for drift every night");
    let check = recipe("gate", heading, "sh");
    lab.write("owners.yaml", recipe("gate", heading, "yaml"));
    lab.chart(&[config_map("settings", json!({"a": "1"})), deployment("web", json!({"replicas": 1}), json!({}))]);
    lab.helm(4, "install web ./chart").exits(0);
    follow(&lab, 4, &check).exits(0);

    lab.kubectl("scale deploy/web --replicas 3");
    follow(&lab, 4, &check).exits(0).says("scaled by the on-call");
    lab.kubectl("delete cm/settings");
    follow(&lab, 4, &check).exits(1).says("configmap/settings");
}

#[test]
fn the_workflows_give_the_action_only_inputs_that_it_has() {
    let (page, action) = (read(project("docs/gate.md")), yaml(&read(project("action.yml"))));
    let workflows: Vec<_> =
        blocks(&page, "yaml").into_iter().filter(|block| block.contains("jobs:")).map(yaml).collect();
    assert_eq!(workflows.len(), 2);

    for job in workflows.iter().flat_map(|workflow| workflow["jobs"].as_object().unwrap().values()) {
        let step = items(&job["steps"]).last().unwrap();
        assert_eq!(step["uses"], concat!("OWNER/kubectl-owners@v", env!("CARGO_PKG_VERSION")));
        assert!(step["with"].as_object().unwrap().keys().all(|input| action["inputs"].get(input).is_some()), "{step}");
    }
    assert!(action["inputs"].as_object().unwrap().keys().all(|input| page.contains(&format!("`{input}`"))));
}
