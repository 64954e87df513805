//! Into a release's chart and values, with the real Helm.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::*;

/// Several share a value, so that equal values cannot pass for evidence.
const SETTINGS: [&str; 32] = [
    "image.repository=example.com/shop",
    "image.tag=two",
    "image.pullPolicy=Always",
    "imagePullSecrets[0].name=two",
    "nameOverride=store",
    "fullnameOverride=front",
    "serviceAccount.name=two",
    "serviceAccount.automount=false",
    "serviceAccount.annotations.team=two",
    r"podAnnotations.example\.com/team=two",
    "podLabels.team=two",
    "podSecurityContext.fsGroup=2",
    "securityContext.runAsUser=2",
    "service.type=NodePort",
    "service.port=2",
    "ingress.className=two",
    "ingress.hosts[0].host=shop.example.com",
    "ingress.hosts[0].paths[0].path=/two",
    "ingress.hosts[0].paths[0].pathType=Prefix",
    "ingress.tls[0].secretName=two",
    "ingress.tls[0].hosts[0]=shop.example.com",
    "resources.limits.cpu=2",
    "resources.requests.memory=1024Mi",
    "livenessProbe.httpGet.path=/two",
    "volumes[0].name=two",
    "volumes[0].secret.secretName=two",
    "volumeMounts[0].name=two",
    "volumeMounts[0].mountPath=/two",
    "nodeSelector.pool=two",
    "tolerations[0].key=two",
    "tolerations[0].operator=Exists",
    "replicaCount=2",
];

fn flags(settings: &[&str]) -> String {
    settings.iter().map(|setting| format!(" --set '{setting}'")).collect()
}

/// The kind and the path in the release's manifest of each field that is said to come from a key.
type Claims = BTreeMap<String, BTreeSet<(String, String)>>;

/// Also returns the keys that are said to be the user's.
fn claims(lab: &Lab, targets: &[&str]) -> (Claims, BTreeSet<String>) {
    let (mut claims, mut given) = (Claims::new(), BTreeSet::new());
    for target in targets {
        let object = lab.owners(&format!("why {target} . -o json")).exits(0).object();
        for field in items(&object["fields"]) {
            // Only the server spells this alias.
            if text(&field["path"]).ends_with(".serviceAccount") {
                continue;
            }
            let holder = items(&field["origin"]).iter().rfind(|step| step["via"] == "object");
            let place = match holder {
                Some(step) => (text(&step["object"]["kind"]), text(&step["path"])),
                None => (text(&object["kind"]), text(&field["path"])),
            };

            for key in step(field, "helm")["valuesKeys"].as_array().into_iter().flatten() {
                claims.entry(text(&key["key"])).or_default().insert(place.clone());
                given.extend((key["setBy"] == "user").then(|| text(&key["key"])));
            }
        }
    }
    (claims, given)
}

/// Every field of what Helm renders with these flags.
fn rendered(lab: &Lab, major: u8, flags: &str) -> BTreeMap<(String, String), Value> {
    let manifest = lab.helm(major, &format!("template web ./web {flags}")).exits(0).stdout;
    let document = lab.piping(manifest, "show -i - -o json").json();

    let mut values = BTreeMap::new();
    for object in items(&document["objects"]) {
        for field in items(&object["fields"]) {
            values.insert((text(&object["kind"]), text(&field["path"])), field["value"].clone());
        }
    }
    values
}

fn is_within(key: &str, outer: &str) -> bool {
    key.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Helm is the judge: a key is right for a field if changing it changes that field.
fn assert_keys_are_whole_and_right(lab: &Lab, major: u8, switches: &str, settings: &[&str], targets: &[&str]) {
    let flags = format!("{switches} {}", flags(settings));
    let (claims, given) = claims(lab, targets);
    let keys: Vec<_> = settings.iter().map(|setting| setting.rsplit_once('=').unwrap().0).collect();

    for key in &keys {
        assert!(given.iter().any(|traced| is_within(key, traced)), "{key} is not among {given:#?}");
    }
    for traced in &given {
        assert!(keys.iter().any(|key| is_within(key, traced)), "{traced} was not set");
    }

    let before = rendered(lab, major, &flags);
    for (key, fields) in claims {
        let leaf = keys.iter().find(|set| is_within(set, &key)).map_or(key.as_str(), |set| set);
        let after = rendered(lab, major, &format!("{flags} --set '{leaf}=other'"));
        for field in fields {
            assert!(before.contains_key(&field), "{field:?} is not in the manifest");
            assert_ne!(before.get(&field), after.get(&field), "{key} does not decide {field:?}");
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn every_value_of_the_starter_chart_is_traced_to_its_key_and_none_to_a_wrong_one() {
    let lab = Lab::new("origin-starter");
    lab.helm(4, "create web").exits(0);
    lab.helm(4, &format!("install web ./web --set ingress.enabled=true {}", flags(&SETTINGS))).exits(0);
    let pod = pod_running(&lab, "example.com/shop:two");

    let targets = [&pod, "deploy/front", "service/front", "ingress/front", "serviceaccount/two"];
    assert_keys_are_whole_and_right(&lab, 4, "--set ingress.enabled=true", &SETTINGS, &targets);

    assert_eq!(step(&why(&lab, "deploy/front spec.serviceAccount"), "helm")["valuesKey"], "serviceAccount.name");
    let tolerations = why(&lab, &format!("{pod} tolerations"));
    assert_eq!(trail(&tolerations), "default-tolerations ReplicaSet Deployment helm: declared");
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_3_gives_the_release_the_template_and_whose_value_it_is() {
    let lab = Lab::new("origin-helm3");
    lab.helm(3, "create web").exits(0);
    lab.helm(3, "install web ./web").exits(0);
    let (switch, settings) = ("--set autoscaling.enabled=true", ["image.tag=two", "autoscaling.maxReplicas=7"]);
    lab.helm(3, &format!("upgrade web ./web {switch} --set unused=hunter2 {}", flags(&settings))).exits(0);
    let pod = pod_running(&lab, "nginx:two");
    assert_keys_are_whole_and_right(&lab, 3, switch, &settings, &[&pod, "hpa/web"]);

    let image = why(&lab, &format!("{pod} image"));
    assert_eq!(trail(&image), "ReplicaSet Deployment helm: declared");
    let expected = json!({
        "via": "helm", "release": "web", "revision": 2, "chart": "web-0.1.0", "template": "web/templates/deployment.yaml",
        "valuesKey": "image.tag", "guess": true,
        "valuesKeys": [{"key": "image.tag", "setBy": "user"}, {"key": "image.repository", "setBy": "chart"}],
    });
    assert_eq!(*step(&image, "helm"), expected);
    lab.owners(&format!("why {pod} ."))
        .says("probably the values image.tag (set for this release) and image.repository (the chart's default)")
        .says("To change it for good, set image.pullPolicy in the values of Helm release web.")
        .never_says("hunter2");

    assert_eq!(trail(&why(&lab, "deploy/web revisionHistoryLimit")), "default: unwritten");
    assert_eq!(trail(&why(&lab, "deploy/web meta.helm.sh/release-name")), ": generated");
    // A Pod may hold a password of any revision, so the superseded records are listed too.
    assert_eq!(
        requests_of(&lab, &format!("why {pod} .spec")),
        ["deployments", "pods", "replicasets", "secrets", "secrets"]
    );
    assert_same_from_dump(&lab, "pod,rs,deploy,secret", &format!("{pod} image"));

    lab.grant("get", "deployments.apps");
    assert_eq!(trail(&why(&lab, "deploy/web image --context viewer")), "helm: forbidden");

    lab.kubectl("set image deploy/web web=nginx:three");
    let edited = why(&lab, "deploy/web image");
    assert_eq!(trail(&edited), ": hand-edit");
    assert!(closing(&edited).contains("image.tag or image.repository in the values of Helm release web"), "{edited}");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_variable_leads_to_its_config_map_or_secret_and_shows_no_secret() {
    let lab = Lab::new("origin-reference");
    lab.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    lab.write("chart/values.yaml", "{password: hunter2, ttl: 60}");
    let head = |kind| format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: settings}}\ndata:\n");
    lab.write("chart/templates/map.yaml", head("ConfigMap") + "  ttl: {{ .Values.ttl | quote }}");
    lab.write("chart/templates/secret.yaml", head("Secret") + "  word: {{ .Values.password | b64enc }}");
    lab.helm(4, "install app ./chart").exits(0);

    let from = |name, kind: &str, key| json!({"name": name, "valueFrom": {kind: {"name": "settings", "key": key}}});
    let env = [
        from("TTL", "configMapKeyRef", "ttl"),
        from("WORD", "secretKeyRef", "word"),
        from("NO", "configMapKeyRef", "no"),
    ];
    lab.csa(&lab::deployment("web", json!({}), json!({"env": env})));

    let ttl = why(&lab, "deploy/web TTL");
    assert_eq!(trail(&ttl), "ConfigMap helm: declared");
    assert_eq!(
        (text(&ttl["origin"][0]["path"]), column(&ttl["origin"][0]["owners"], "manager")),
        (".data.ttl".into(), vec!["helm".into()])
    );
    assert_eq!(step(&why(&lab, "deploy/web WORD"), "helm")["valuesKeys"], json!([{"key": "password"}]));
    assert_eq!(trail(&why(&lab, "deploy/web NO")), "ConfigMap: missing");
    assert_same_from_dump(&lab, "deploy,cm,secret", "deploy/web TTL");

    lab.kubectl(r#"patch secret settings -p '{"stringData":{"word":"swordfish"}}'"#);
    assert_eq!(trail(&why(&lab, "deploy/web WORD")), "Secret: hand-edit");
    for question in
        ["deploy/web WORD", "deploy/web WORD -o json", "secret/settings word", "secret/settings word -o json"]
    {
        lab.owners(&format!("why {question}")).exits(0).never_says("aHVudGVyMg").never_says("c3dvcmRmaXNo");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_has_left_its_release_is_not_traced_into_it() {
    let lab = Lab::new("origin-kept");
    let mut kept = lab::config_map("kept", json!({"ttl": "60"}));
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let helm = tools::Pipeline::new(&lab, tools::Tool::Helm4ServerSide, "web");
    helm.deploy(&[kept]);
    helm.deploy(&[lab::config_map("other", json!({}))]);

    assert_eq!(trail(&why(&lab, "cm/kept ttl")), "helm: missing");
    lab.owners("why cm/kept ttl").says("The deployed revision does not have configmap/kept.");
}
