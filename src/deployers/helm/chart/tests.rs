//! Templates beside what Helm prints for them.

use serde_json::{Value, json};

use super::ChartIndex;
use super::{Chart, RenderedObject};
use crate::model::object::Object;
use crate::model::path::Path;

const HELPERS: &str = r#"
{{- define "name" -}} {{ default .Chart.Name .Values.name | trunc 63 | trimSuffix "-" }} {{- end }}
{{- define "forever" }}{{ include "forever" . }}{{ end }}
{{- define "wide" }}{{ range .Values.list }}{{ include "wider" $ }}{{ end }}{{ end }}
{{- define "wider" }}{{ range .Values.list }}{{ range $.Values.list }}{{ range $.Values.list }}
{{ end }}{{ end }}{{ end }}{{ end }}"#;

/// The keys behind `.spec.x`, which `template` rendered as `rendered`. A key that was given ends in `!`.
fn keys(template: &str, rendered: Value) -> String {
    let body = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"x": rendered}});
    let object = Object::new(body, None).unwrap();
    let id = object.id.clone();

    let file = format!("kind: Thing\nspec:\n{template}\n");
    let index = ChartIndex::new(Chart {
        name: "chart".into(),
        version: "1.0.0".into(),
        app_version: "9".into(),
        schema: None,
        default_values: json!({
            "one": 1, "uno": 1, "off": false, "gone": 1, "image": {"repository": "app", "tag": ""},
            "env": [{"name": "A", "value": "1"}], "list": vec![0; 200],
        }),
        given_values: json!({"name": "web", "gone": null, "labels": {"a.b/c": "d"}, "trace": {"enabled": true},
            "ports": {"web": {"tls": {"insecure": true}}}}),
        templates: [("templates/a.yaml".into(), file), ("templates/_helpers.tpl".into(), HELPERS.into())].into(),
        release_name: "web".into(),
        release_namespace: "shop".into(),
        revision: 1,
        rendered: vec![RenderedObject { template: Some("chart/templates/a.yaml".into()), object }],
    });

    let keys = index.trace(&id).unwrap().keys(&Path::of(&["spec", "x"]));
    let names: Vec<_> = keys.iter().map(|key| format!("{}{}", key.name, if key.is_given { "!" } else { "" })).collect();
    names.join(" ")
}

#[test]
fn a_key_is_followed_through_scopes_functions_and_helpers() {
    let table = [
        ("  x: {{ .Values.one }} # a comment\n  y: {{ .Values.uno }}", json!(1), "one"),
        ("  x: {{ include \"name\" . | quote }}", json!("web"), "name!"),
        (
            "  {{- with .Values.image }}\n  x: \"{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}\"{{ end }}",
            json!("app:9"),
            "image.repository image.tag",
        ),
        ("  x: {{ if .Values.off }}{{ .Values.one }}{{ else }}{{ .Values.uno }}{{ end }}", json!(1), "uno"),
        ("  x: {{ .Values.gone | default .Values.uno }}", json!(1), "uno"),
        ("  {{- $n := .Values.one }}{{ $n = .Values.uno }}\n  x: {{ $n }}", json!(1), "uno"),
        ("  x: {{ .Values.name | b64enc }}", json!("d2Vi"), "name!"),
        ("  x:\n  {{- toYaml .Values.env | nindent 2 }}", json!([{"name": "A", "value": "1"}]), "env"),
        (
            "  x:\n    own: d\n    {{- range $k, $v := .Values.labels }}\n    {{ $k }}: {{ $v }}{{ end }}",
            json!({"own": "d", "a.b/c": "d"}),
            r"labels.a\.b/c!",
        ),
        ("  x: [a, \"--n={{ .Values.one }}\"]", json!(["a", "--n=1"]), "one"),
        ("  x: |\n    n: {{ .Values.one }}\n    at: {{ now }}\n  y: 2", json!("n: 1\nat: noon\n"), "one"),
        ("  {{- if lookup \"a\" }}\n  x: {{ .Values.one }}{{ else }}\n  x: 2{{ end }}", json!(1), "one"),
        ("  x: {{ include \"library\" (dict \"of\" .Values.image \"root\" $) }}", json!("app:9"), "image.repository"),
        ("  x: {{ include \"library\" .Values.env | nindent 2 }}", json!([{"name": "A", "value": "1"}]), "env"),
        (
            "  x: {{ merge (dict) .Values.labels | toYaml | nindent 4 }}",
            json!({"a.b/c": "d", "e": "d"}),
            r"labels.a\.b/c!",
        ),
    ];
    for (template, rendered, expected) in table {
        assert_eq!(keys(template, rendered), expected, "{template}");
    }
}

#[test]
fn an_equal_value_is_no_evidence() {
    let table = [
        ("  x: 1\n  y: {{ .Values.one }}", json!(1)),
        ("  x: {{ .Release.Name }}\n  y: {{ .Values.name }}", json!("web")),
        ("  x: {{ .Values.one }}", json!(2)),
        ("  x: {{ mul .Values.one .Values.uno }}", json!(1)),
        ("  {{- if lookup \"a\" }}\n  x: {{ .Values.one }}{{ else }}\n  x: 1{{ end }}", json!(1)),
        ("  {{- if lookup \"a\" }}\n  x: {{ .Values.one }}{{ else }}\n  x: {{ .Values.uno }}{{ end }}", json!(1)),
        ("  {{- $n := 1 }}{{ if lookup \"a\" }}{{ $n = .Values.one }}{{ end }}\n  x: {{ $n }}", json!(1)),
        ("  x:\n  - 1\n  {{- if lookup \"a\" }}\n  - {{ .Values.one }}{{ end }}", json!([1])),
    ];
    for (template, rendered) in table {
        assert_eq!(keys(template, rendered), "", "{template}");
    }
}

#[test]
fn a_broken_or_endless_template_gives_no_key() {
    let deep = format!("{{{{ {} }}}}", "(".repeat(5000));
    for rest in ["{{ include \"forever\" . }}", "{{ include \"wide\" . }}", "{{ if 1 }}", "{{ \"", "{{ end }}", &deep] {
        assert_eq!(keys(&format!("  x: {{{{ .Values.one }}}}\n{rest}"), json!(1)), "", "{rest}");
    }
}

/// The keys behind `.spec.FIELD` of a subchart's object that has this `spec`.
fn keys_in_subchart(given: Value, spec: Value, field: &str) -> String {
    let body = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
    let object = Object::new(body, None).unwrap();
    let id = object.id.clone();

    let rendered = vec![RenderedObject { template: Some("chart/charts/db/templates/a.yaml".into()), object }];
    let index = ChartIndex::new(Chart { given_values: json!({"db": given}), rendered, ..Chart::default() });
    let keys = index.trace(&id).unwrap().keys(&Path::of(&["spec", field]));
    keys.into_iter().map(|key| key.name).collect::<Vec<_>>().join(" ")
}

#[test]
fn without_a_template_a_more_common_value_needs_more_evidence() {
    let table = [
        (json!({"host": "shop.example.com"}), json!({"x": "https://shop.example.com/"}), "x", "db.host"),
        (json!({"a": "shop.example.com", "b": "shop.example.com"}), json!({"x": "shop.example.com"}), "x", ""),
        (json!({"schedulerName": "gold"}), json!({"schedulerName": "gold"}), "schedulerName", "db.schedulerName"),
        (json!({"tier": "gold"}), json!({"schedulerName": "gold"}), "schedulerName", ""),
        (json!({"portName": "gold"}), json!({"name": "gold"}), "name", ""),
        (json!({"log": {"level": "debug"}}), json!({"args": ["--log.level=debug"]}), "args", "db.log.level"),
        (json!({"replicaCount": 3}), json!({"replicas": 3}), "replicas", "db.replicaCount"),
        (json!({"replicaCount": 3}), json!({"replicas": 3, "other": {"replicas": 3}}), "replicas", ""),
        (json!({"backup": {"enabled": false, "replicas": 3}}), json!({"replicas": 3}), "replicas", ""),
        (json!({"live": {"timeout": 3}}), json!({"ready": {"timeout": 3}}), "ready", "db.live.timeout"),
        (json!({"live": {"timeout": 3}, "ready": {"timeout": 2}}), json!({"ready": {"timeout": 3}}), "ready", ""),
        (
            json!({"cloud": {"enabled": true, "hub": {"image": "shop"}}}),
            json!({"image": "shop:1"}),
            "image",
            "db.cloud.hub.image",
        ),
        (json!({"cloud": {"enabled": false, "hub": {"image": "shop"}}}), json!({"image": "shop:1"}), "image", ""),
    ];
    for (given, spec, field, expected) in table {
        assert_eq!(keys_in_subchart(given.clone(), spec, field), expected, "{given}");
    }
}

#[test]
fn a_flag_that_is_on_comes_from_the_switch_of_its_name() {
    let table = [
        ("--trace", "trace.enabled!"),
        ("--trace=true", "trace.enabled!"),
        ("--trace.enabled=true", "trace.enabled!"),
        ("--entryPoints.web.tls.insecure", "ports.web.tls.insecure!"),
        ("--trace=false", ""),
        ("--tls.insecure", ""),
        ("--other", ""),
    ];
    for (flag, expected) in table {
        assert_eq!(keys(&format!("  x: {flag}"), json!(flag)), expected, "{flag}");
    }
}
