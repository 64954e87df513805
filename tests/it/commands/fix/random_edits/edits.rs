//! Random hand edits, made with the real kubectl.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::api::target;
use crate::support::text;
use crate::support::tools::{Pipeline, Tool};

/// Makes one edit, and returns its command. `None` if kubectl or the server refused it.
pub fn edit(pipeline: &Pipeline, manifest: &Value, rng: &mut Rng) -> Option<String> {
    let (lab, target) = (pipeline.lab, target(manifest));
    let mut commands = commands_for(&text(&manifest["kind"]), rng);

    let line = if rng.bool() {
        format!("kubectl {}", commands.swap_remove(rng.usize(..commands.len())).replace("OBJECT", &target))
    } else {
        let file = format!("edits/{}.json", pipeline.name);
        let (line, content, what) = whole_object_edit(pipeline, manifest, &file, rng)?;
        lab.write(&file, content.to_string());
        format!("{line} # {what}")
    };
    (lab.sh(&line).code == 0).then_some(line)
}

/// The commands that make one particular change.
fn commands_for(kind: &str, rng: &mut Rng) -> Vec<String> {
    let n = rng.u8(3..9);
    let patch = |body: Value| format!("patch OBJECT -p '{body}'");
    let merge = |body: Value| format!("patch OBJECT --type merge -p '{body}'");

    let mut commands = vec![
        format!("label OBJECT --overwrite team=hot{n}"),
        format!("label OBJECT --overwrite debug=d{n}"),
        "label OBJECT team-".into(),
        format!("annotate OBJECT --overwrite note=n{n}"),
    ];
    if matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet" | "CronJob") {
        commands.extend([
            format!("set image OBJECT app=app:hot{n}"),
            format!("set env OBJECT -c app HOST=h{n}"),
            format!("set env OBJECT DEBUG={n}"),
            format!("set env OBJECT -c app DB_PASSWORD=edited-{n}-Qw7"),
            "set env OBJECT HOST-".into(),
            "set env OBJECT DB_PASSWORD-".into(),
            format!("set resources OBJECT -c app --limits memory={n}Gi --requests cpu={n}00m"),
            format!("set serviceaccount OBJECT account{n}"),
        ]);
    }
    if matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet") {
        let pod = |spec: Value| patch(json!({"spec": {"template": {"spec": spec}}}));
        commands.extend([
            "rollout restart OBJECT".into(),
            "rollout undo OBJECT".into(),
            pod(json!({"containers": [{"name": "debug", "image": "busybox"}]})),
            pod(json!({"nodeSelector": {"pool": format!("p{n}")}})),
            pod(
                json!({"containers": [{"name": "app", "readinessProbe": {"httpGet": null, "tcpSocket": {"port": n}}}]}),
            ),
        ]);
    }
    if matches!(kind, "Deployment" | "StatefulSet" | "Widget") {
        commands.extend([0, n, n].map(|replicas| format!("scale OBJECT --replicas {replicas}")));
    }

    commands.extend(match kind {
        "Deployment" => vec![
            "rollout pause OBJECT".into(),
            patch(json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}})),
            patch(json!({"spec": {"strategy": {"type": "RollingUpdate"}}})),
        ],
        "CronJob" => vec![patch(json!({"spec": {"suspend": true}}))],
        "Service" => vec![
            format!("set selector OBJECT app=other{n}"),
            patch(json!({"spec": {"type": "NodePort"}})),
            patch(json!({"spec": {"sessionAffinity": "ClientIP"}})),
            patch(json!({"spec": {"ports": [{"name": "debug", "port": 6060}]}})),
        ],
        "ConfigMap" => {
            vec![merge(json!({"data": {"ttl": n.to_string()}})), merge(json!({"data": {"mode": null, "x": "1"}}))]
        }
        "Secret" => vec![
            merge(json!({"stringData": {"password": format!("edited-{n}")}})),
            merge(json!({"stringData": {"extra": "1"}})),
            merge(json!({"data": {"password": null}})),
        ],
        "NetworkPolicy" => vec![merge(json!({"spec": {"egress": [{}], "policyTypes": ["Ingress", "Egress"]}}))],
        "Widget" => vec![merge(json!({"spec": {"mode": "manual", "defaulted": {}}}))],
        _ => Vec::new(),
    });
    commands
}

/// A command that sends a changed copy of the object or of its manifest, the content of its `file`, and what changed.
fn whole_object_edit(
    pipeline: &Pipeline,
    manifest: &Value,
    file: &str,
    rng: &mut Rng,
) -> Option<(String, Value, String)> {
    let target = target(manifest);
    // Where kubectl deploys, an apply is a deploy, and no hand edit.
    let can_apply = !matches!(pipeline.tool, Tool::KubectlClientSide | Tool::KubectlServerSide);
    let way = rng.u8(..if can_apply { 10 } else { 8 });

    let mut content = if way >= 8 { manifest.clone() } else { pipeline.api.get(manifest)? };
    content["metadata"].as_object_mut()?.remove("managedFields");
    let (pointer, what) = mutate(&mut content, rng)?;

    let line = match way {
        0..=3 => format!("KUBE_EDITOR='cp {file}' kubectl edit {target} -o json"),
        4..=6 => {
            content = json!([{"op": "replace", "path": pointer, "value": content.pointer(&pointer)}]);
            format!("kubectl patch {target} --type json --patch-file {file}")
        }
        7 => format!("kubectl replace -f {file}"),
        8 => format!("kubectl apply -f {file}"),
        _ => format!("kubectl apply --server-side --force-conflicts -f {file}"),
    };
    Some((line, content, what))
}

/// Changes one map or list anywhere in the object's content. Returns its pointer, and what was done.
fn mutate(object: &mut Value, rng: &mut Rng) -> Option<(String, String)> {
    let mut pointers = Vec::new();
    for root in ["/spec", "/data", "/stringData", "/rules"] {
        collect_collections(object.pointer(root), root.into(), &mut pointers);
    }
    let pointer = rng.choice(pointers)?;

    let what = match object.pointer_mut(&pointer)? {
        Value::Array(items) => {
            let index = rng.usize(..items.len());
            match rng.u8(..4) {
                0 => format!("removed {}", items.remove(index)),
                1 => {
                    items.reverse();
                    "reversed".into()
                }
                _ => {
                    let copy = renamed(&items[index], rng);
                    items.insert(rng.usize(..=items.len()), copy.clone());
                    format!("inserted {copy}")
                }
            }
        }
        Value::Object(fields) => {
            let name = rng.choice(fields.keys())?.clone();
            match rng.u8(..6) {
                0 | 1 => format!("removed {name}: {}", fields.remove(&name)?),
                2 => {
                    fields.insert("extra".into(), fields[&name].clone());
                    format!("copied {name} to extra")
                }
                _ => {
                    fields[&name] = changed(&fields[&name], rng);
                    format!("set {name} to {}", fields[&name])
                }
            }
        }
        _ => return None,
    };
    Some((pointer.clone(), format!("{pointer}: {what}")))
}

fn collect_collections(value: Option<&Value>, pointer: String, pointers: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Some(Value::Object(fields)) => fields.iter().map(|(name, child)| (name.replace('/', "~1"), child)).collect(),
        Some(Value::Array(items)) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    pointers.extend((!children.is_empty()).then(|| pointer.clone()));
    for (step, child) in children {
        collect_collections(Some(child), format!("{pointer}/{step}"), pointers);
    }
}

/// Four letters keep base64 valid.
fn changed(value: &Value, rng: &mut Rng) -> Value {
    match value {
        Value::String(text) => format!("{}hot{}", text.trim_end_matches('='), rng.u8(..10)).into(),
        Value::Number(number) => (number.as_u64().unwrap_or(0) + rng.u64(1..4)).into(),
        Value::Bool(flag) => (!flag).into(),
        other => other.clone(),
    }
}

/// A copy of an item under another key. Now and then the key stays, which some lists allow.
fn renamed(item: &Value, rng: &mut Rng) -> Value {
    let mut copy = changed(item, rng);
    let keys: &[&str] =
        if rng.u8(..6) == 0 { &[] } else { &["name", "id", "port", "containerPort", "mountPath", "key"] };
    for key in keys.iter().chain(&["value"]).filter(|key| item.get(key).is_some()) {
        copy[key] = changed(&item[key], rng);
    }
    copy
}
