//! `--keep=values`, followed with Helm 3 and Helm 4 on the chart that `helm create` writes, and a template of our own.

use crate::report::printed_commands::printed_command;
use serde_json::json;

use super::*;

const SETTINGS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-settings}
data:
  fixed: "1"
  bare: {{ .Values.bare }}
  url: "http://{{ .Values.host }}:{{ .Values.port }}/"
  region: {{ .Values.region | quote }}
  {{- range $name, $value := .Values.extra }}
  {{ $name }}: {{ $value | quote }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-settings
  labels: {region: {{ .Values.region }}}
data:
  password: {{ .Values.password | b64enc }}
"#;

/// Only `quote` gets such a text through a template.
const LINES: &str = "say \"hi\"\nC:\\temp\n";

fn install(lab: &Lab, major: u8, release: &str) {
    lab.sh("rm -rf web").exits(0);
    lab.helm(major, "create web").exits(0);
    lab.write("web/templates/settings.yaml", SETTINGS);
    lab.sh("echo '\nbare: text\nhost: db\nport: 5432\nregion: eu\nextra: {default: x}\npassword: hunter2' >>web/values.yaml").exits(0);
    lab.write("own.yaml", format!("{{fullnameOverride: {release}, replicaCount: 0, extra: {{given: x}}}}"));
    lab.helm(major, &format!("install {release} ./web -f own.yaml")).exits(0);
    lab.kubectl(&format!("rollout pause deploy/{release}"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn values_keep_changes_additions_and_removals_under_helm_3_and_4() {
    let lab = Lab::new("keep-values");
    for (major, name) in [(3, "three"), (4, "four")] {
        install(&lab, major, name);
        lab.kubectl(&format!("set image deploy/{name} web=nginx:1.27"));
        lab.kubectl(&format!("scale deploy/{name} --replicas 2"));
        lab.kubectl(&format!("set resources deploy/{name} --limits memory=1Gi"));
        let pod = json!({"metadata": {"annotations": {"example.com/debug": "true"}}, "spec": {"nodeSelector": {"pool": "big"}}});
        lab.kubectl(&format!("patch deploy/{name} -p '{}'", json!({"spec": {"template": pod}})));
        let data = json!({"data": {"url": "http://db:6432/", "given": "0755", "default": null, "added": "yes", "lines": LINES}});
        lab.kubectl(&format!("patch cm/{name}-settings -p '{data}'"));

        let settings = || lab.get(&format!("cm/{name}-settings"))["data"].clone();
        let edited = (state(&lab, name), settings());

        // No key pauses the Deployment.
        let kept = lab.owners(&format!("fix --keep --for helm/{name}")).exits(1).says("paused is not kept");
        let expected = json!({
            "image": {"tag": "1.27"}, "replicaCount": 2, "resources": {"limits": {"memory": "1Gi"}},
            "podAnnotations": {"example.com/debug": "true"}, "nodeSelector": {"pool": "big"},
            "port": 6432, "extra": {"given": "0755", "default": null, "added": "yes", "lines": LINES},
        });
        assert_eq!(yaml(&kept.stdout), expected, "{}", kept.stderr);

        lab.write("keep.yaml", kept.stdout);
        lab.helm(major, &format!("upgrade {name} ./web -f own.yaml -f keep.yaml")).exits(0);
        assert_eq!((state(&lab, name), settings()), edited);
        lab.owners(&format!("drift --for helm/{name} --ignore-field paused")).exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_gets_no_key_that_would_not_give_just_the_edit() {
    let lab = Lab::new("keep-no-values");
    install(&lab, 3, "shop");
    let data = json!({"data": {"fixed": "2", "bare": "true", "region": "us", "given": null}});
    lab.kubectl(&format!("patch cm/shop-settings -p '{data}'"));

    let refused = lab.owners("fix --keep cm/shop-settings").exits(1);
    assert_eq!(refused.stdout, "", "{}", refused.stderr);
    refused
        .says("bare is not kept: the chart seems to have no key")
        .says("its key region also changes secret/shop-settings (in templates/settings.yaml)")
        .says("take extra.given out of your values");

    lab.kubectl(r#"patch secret/shop-settings -p '{"stringData": {"password": "hunter3"}}'"#);
    lab.owners("fix --keep secret/shop-settings").exits(2).says("--show-secrets").never_says("hunter");
    let shown = lab.owners("fix --keep secret/shop-settings --show-secrets").exits(0);
    assert_eq!(shown.stdout, "password: hunter3\n");

    install(&lab, 4, "other");
    lab.kubectl("set image deploy/shop deploy/other web=mirror.example.com:5000/nginx:2");
    lab.owners("fix --keep deploy/other --field image")
        .exits(0)
        .says("repository: mirror.example.com:5000/nginx tag: \"2\"");
    let both = lab.owners("fix --keep deploy").exits(2).says("these edits need several files");
    assert_eq!(both.stdout, "");
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_gets_no_key_for_what_a_post_renderer_overrides() {
    let lab = Lab::new("keep-post-rendered");
    install(&lab, 3, "shop");
    lab.write("pin", "#!/bin/sh\nsed 's/replicas: 0/replicas: 1/'\n");
    lab.sh("chmod +x pin").exits(0);
    lab.helm(3, "upgrade shop ./web -f own.yaml --post-renderer ./pin").exits(0);
    lab.kubectl("scale deploy/shop --replicas 2");

    let refused = lab.owners("fix --keep deploy/shop --field replicas").exits(1).says("as Helm did");
    assert_eq!(refused.stdout, "");
}

#[test]
#[ignore = "live: run scripts/test"]
fn after_a_kept_edit_the_advice_lets_helm_change_that_field_again() {
    let lab = Lab::new("keep-shared");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "mode: slow");
    lab.write(
        "chart/templates/a.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  mode: {{ .Values.mode }}\n",
    );
    lab.helm(4, "install shop chart").exits(0);
    lab.kubectl(r#"patch cm a -p '{"data": {"mode": "hotfix"}}'"#);

    let kept = lab.owners("fix --keep cm/a").exits(0).says("kubectl-patch will still share .data.mode");
    lab.write("keep.yaml", &kept.stdout);
    lab.helm(4, "upgrade shop chart -f keep.yaml").exits(0);

    lab.helm(4, "template shop chart --set mode=next >next.yaml").exits(0);
    let plan = lab.owners("plan -f next.yaml --for helm/shop").exits(1).says("kubectl-patch still shares");
    assert!(printed_command(&plan, "kubectl owners fix").contains("--transfer kubectl-patch --to helm"));

    lab.sh(&format!("{} | sh", printed_command(&kept, "kubectl owners fix"))).exits(0);
    lab.helm(4, "upgrade shop chart --set mode=next").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_added_field_goes_into_the_empty_helm_key_that_offers_it() {
    let lab = Lab::new("keep-optional");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "app: {region: '', zone: ''}");
    let optional = "{{- with .Values.app.region }}\n  region: {{ . }}\n{{- end }}\n";
    lab.write(
        "chart/templates/a.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  a: b\n{optional}"),
    );
    lab.helm(4, "install shop chart").exits(0);
    lab.kubectl(r#"patch cm a -p '{"data": {"region": "eu"}}'"#);
    assert_eq!(lab.owners("fix --keep cm/a").exits(0).stdout, "app:\n  region: eu\n");

    // The chart has no place for this one, so no command is offered.
    lab.kubectl(r#"patch cm a -p '{"data": {"region": null, "zone": "a"}}'"#);
    lab.owners("drift cm/a").exits(1).says(".data.zone cannot be kept").never_says("fix --keep");
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_gets_a_value_only_in_a_form_that_it_prints_as_edited_and_accepts() {
    // The template, the schema of the key, the edited value, and whether it is kept.
    let cases = [
        ("{{ .Values.key }}", "{}", "2.0", true),
        ("{{ .Values.key }}", "{}", "5000000", true),
        ("{{ .Values.key | int }}", r#"{"type": "number"}"#, "5000000", true),
        ("{{ .Values.key }}", r#"{"type": "number"}"#, "5000000", false),
        ("{{ .Values.key }}", r#"{"maximum": 5, "type": "number"}"#, "4", true),
        ("{{ .Values.key }}", r#"{"maximum": 5, "type": "number"}"#, "6", false),
        ("{{ .Values.key }}{{ if gt .Values.key 1.0 }}{{ end }}", "{}", "3", true),
        ("{{ .Values.key }}{{ if gt .Values.key 1.0 }}{{ end }}", "{}", "5000000", false),
        (r#"{{ .Values.key }}{{ if gt (int .Values.key) 6 }}{{ fail "big" }}{{ end }}"#, "{}", "5", true),
        (r#"{{ .Values.key }}{{ if gt (int .Values.key) 6 }}{{ fail "big" }}{{ end }}"#, "{}", "8", false),
        (r#"{{ .Values.key }}{{ if not (has .Values.key (list 1.0)) }}{{ fail "no" }}{{ end }}"#, "{}", "8", false),
        (r#"{{ required "a key" .Values.key }}"#, "{}", "", false),
        ("{{ tpl (toYaml .Values.key) . }}", "{}", "{{ $x }}", false),
    ];
    let lab = Lab::new("keep-numbers");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "key: 1");

    for (number, (template, schema, edited, is_kept)) in cases.into_iter().enumerate() {
        let (name, major) = (format!("case-{number}"), 3 + number as u8 % 2);
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: v{template}\n");
        lab.write("chart/templates/settings.yaml", manifest);
        lab.write("chart/values.schema.json", format!(r#"{{"properties": {{"key": {schema}}}}}"#));
        lab.helm(major, &format!("install {name} ./chart")).exits(0);
        lab.kubectl(&format!(r#"patch cm/{name} -p '{{"data": {{"a": "v{edited}"}}}}'"#));

        let advice = lab.owners(&format!("fix --keep cm/{name}")).exits((!is_kept).into());
        if is_kept {
            lab.write("kept.yaml", advice.stdout);
            lab.helm(major, &format!("upgrade {name} ./chart -f kept.yaml")).exits(0);
            assert_eq!(lab.kubectl(&format!("get cm/{name} -o jsonpath={{.data.a}}")).trim(), format!("v{edited}"));
        } else {
            advice.says("is not kept");
            lab.write("refused.yaml", json!({"key": edited}).to_string());
            lab.helm(major, &format!("upgrade {name} ./chart -f refused.yaml")).exits(1);
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_keeps_a_port_whose_number_was_edited() {
    let lab = Lab::new("keep-port");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "service: {port: 80}");
    let spec = "spec:\n  ports:\n  - name: http\n    port: {{ .Values.service.port }}\n    targetPort: http\n";
    lab.write("chart/templates/web.yaml", format!("apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n{spec}"));

    for (major, port) in [(3, 8080), (4, 70)] {
        lab.helm(major, "install shop ./chart").exits(0);
        let patch = json!([{"op": "replace", "path": "/spec/ports/0/port", "value": port}]);
        lab.kubectl(&format!("patch svc/web --type json -p '{patch}'"));

        let advice = lab.owners("fix --keep svc/web").exits(0);
        assert_eq!(advice.stdout, format!("service:\n  port: {port}\n"));
        lab.write("kept.yaml", advice.stdout);
        lab.helm(major, "upgrade shop ./chart -f kept.yaml").exits(0);
        lab.owners("drift svc/web").exits(0);
        lab.helm(major, "uninstall shop").exits(0);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_key_is_found_in_a_template_in_flow_style() {
    let lab = Lab::new("keep-flow");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "{verbosity: info, other: info}");
    let data = r#"data: {LOG: "level={{ .Values.verbosity }}", OTHER: "{{ .Values.other }}"}"#;
    lab.write(
        "chart/templates/all.yaml",
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: web}}, {data} }}"),
    );
    lab.helm(3, "install shop chart").exits(0);
    lab.kubectl(r#"patch cm web -p '{"data": {"LOG": "level=debug"}}'"#);

    let kept = lab.owners("fix --keep cm/web").exits(0);
    assert_eq!(yaml(&kept.stdout), json!({"verbosity": "debug"}));
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_values_come_with_what_they_do_not_settle() {
    let lab = Lab::new("keep-unsettled");
    install(&lab, 4, "shop");
    lab.kubectl(&format!("set image deploy/shop web=nginx@sha256:{}", "a".repeat(64)));
    lab.kubectl(r#"patch cm shop-settings -p '{"data": {"fixed": "2"}}'"#);

    lab.owners("fix --keep deploy/shop --field image")
        .exits(0)
        .says("succeeds on this object")
        .says("digest is split over two keys");
    lab.owners("drift --for helm/shop").exits(1).says("the next deploy conflicts unless you put that back");
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_gets_no_key_that_changes_a_hook_or_that_tpl_would_run() {
    let lab = Lab::new("keep-hook");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let env = "[{name: URL, value: 'http://{{ .Release.Name }}'}, {name: FORMAT, value: plain}]";
    lab.write("chart/values.yaml", format!("{{host: primary, env: {env}}}"));
    let settings = |metadata: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata:\n  host: {{{{ .Values.host }}}}\n")
    };
    lab.write("chart/templates/settings.yaml", settings("{name: settings}"));
    lab.write("chart/templates/hook.yaml", settings("{name: migrate, annotations: {helm.sh/hook: pre-upgrade}}"));
    let web = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: app
        image: app:1
        env:
        {{- tpl (toYaml .Values.env) . | nindent 8 }}
";
    lab.write("chart/templates/web.yaml", web);
    lab.helm(3, "install shop chart").exits(0);

    lab.kubectl(r#"patch cm settings -p '{"data": {"host": "replica"}}'"#);
    lab.owners("fix --keep cm/settings")
        .exits(1)
        .says("is not kept")
        .says("the hook configmap/migrate (in templates/hook.yaml)");

    lab.kubectl("set env deploy/web 'FORMAT=level={{ .Level }}'");
    assert_eq!(lab.owners("fix --keep deploy/web").exits(1).says("is not kept").stdout, "");
    lab.owners("why deploy/web FORMAT").says("give all of env");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_beside_a_credential_is_kept_without_showing_it() {
    let lab = Lab::new("keep-values-beside");
    lab.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    lab.write(
        "web/values.yaml",
        "{timeout: 30, word: Zq7Xw2Lp, whole: 'url=postgres://app:Hn4Vb8Rt@db timeout=30', size: s}",
    );
    lab.write(
        "web/templates/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  \
         parts: url=postgres://app:{{ .Values.word }}@db timeout={{ .Values.timeout }}\n  \
         whole: {{ .Values.whole }}\n  size: {{ .Values.size }}\n",
    );
    lab.helm(4, "install web ./web").exits(0);
    let edit = |data: Value| lab.kubectl(&format!("patch cm/web -p '{}'", json!({"data": data})));

    edit(json!({"parts": "url=postgres://app:Zq7Xw2Lp@db timeout=3"}));
    let kept = lab.owners("fix --keep cm/web").exits(0).never_says("Zq7Xw2Lp");
    assert_eq!(yaml(&kept.stdout), json!({"timeout": 3}));
    lab.owners("drift cm/web").exits(1).says("fix --keep").never_says("--keep --show-secrets").never_says("out of Git");

    // The command that puts the other edit back is run, and the upgrade then succeeds.
    edit(json!({"size": "xl"}));
    let kept = lab.owners("fix --keep cm/web --field parts").exits(1);
    let revert = kept.stderr.split('`').find(|part| part.contains("--revert")).unwrap();
    lab.sh(&format!("{revert} | sh")).exits(0);
    lab.write("keep.yaml", &kept.stdout);
    lab.helm(4, "upgrade web ./web -f keep.yaml").exits(0);

    edit(json!({"whole": "url=postgres://app:Hn4Vb8Rt@db timeout=3"}));
    lab.owners("fix --keep cm/web --field whole").exits(2).says("hidden value").never_says("Hn4Vb8Rt");
    edit(json!({"parts": "url=postgres://app:ab1@db timeout=3"}));
    lab.owners("fix --keep cm/web --field parts").exits(2).says("hidden value").never_says("ab1");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_list_that_holds_a_part_of_a_credential_is_not_written() {
    let lab = Lab::new("keep-values-listed");
    lab.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    lab.write("web/values.yaml", "dbs: [{word: Zq7Xw2Lp, timeout: 30}]");
    lab.write(
        "web/templates/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n{{- range .Values.dbs }}\n  \
         db: url=postgres://app:{{ .word }}-prod@db timeout={{ .timeout }}\n{{- end }}\n",
    );
    lab.helm(4, "install web ./web").exits(0);
    lab.kubectl(r#"patch cm/web -p '{"data": {"db": "url=postgres://app:Zq7Xw2Lp-prod@db timeout=3"}}'"#);

    lab.owners("fix --keep cm/web").exits(2).says("hidden value").never_says("Zq7Xw2Lp");
    lab.owners("fix --keep cm/web --show-secrets").exits(0).says("Zq7Xw2Lp");
}
