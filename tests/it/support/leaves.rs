//! Paths into objects, written without the program's schema or code, so that they can judge it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// What a printed path names in an object.
pub fn value_at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    if path.is_empty() || path == "." {
        return Some(object);
    }
    if let Some(rest) = path.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return value_at(object.get(name)?, rest);
    }

    let inside = path.strip_prefix('[').unwrap_or_else(|| panic!("not a path: {path}"));
    if inside.starts_with(|first: char| first == '"' || first.is_ascii_digit()) {
        let (key, rest) = leading_json(inside);
        let child = match key.as_u64() {
            Some(index) => object.get(index as usize),
            None => object.get(key.as_str().unwrap()),
        };
        return value_at(child?, &rest[1..]);
    }

    let (keys, rest) = item_keys(inside);
    let has_key =
        |item: &Value, name: &str, value: &Value| if name.is_empty() { item == value } else { item[name] == *value };
    let item = object.as_array()?.iter().find(|item| keys.iter().all(|(name, value)| has_key(item, name, value)))?;
    value_at(item, rest)
}

/// Reads `a=1,b="x"]`. A set's item has one key, with no name.
fn item_keys(mut text: &str) -> (Vec<(&str, Value)>, &str) {
    let mut keys = Vec::new();
    loop {
        let (name, rest) = text.split_once('=').unwrap();
        let (value, rest) = leading_json(rest);
        keys.push((name, value));
        match rest.strip_prefix(',') {
            Some(more) => text = more,
            None => return (keys, &rest[1..]),
        }
    }
}

fn leading_json(text: &str) -> (Value, &str) {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap().unwrap();
    (value, &text[values.byte_offset()..])
}

/// The path as the server writes it in a conflict: no name is quoted, and a large number is a float.
pub fn in_server_syntax(path: &str) -> String {
    let mut parts = path.split("[\"");
    let start = parts.next().unwrap().to_string();
    let unquoted = parts.fold(start, |path, part| format!("{path}.{}", part.replacen("\"]", "", 1)));
    unquoted.replace("=20000000", "=2e+07")
}

pub fn is_below(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.starts_with(['.', '[']))
}

pub fn overlap(one: &str, other: &str) -> bool {
    one == other || is_below(one, other) || is_below(other, one)
}

/// The keys of the lists that the tests' manifests have. Any other list is one value.
fn list_keys(path: &str, name: &str) -> &'static [&'static str] {
    match name {
        "containers" | "initContainers" | "env" | "volumes" => &["name"],
        "volumeMounts" => &["mountPath"],
        "ports" if path.contains("containers") => &["containerPort", "protocol"],
        "ports" => &["port", "protocol"],
        "rules" => &["id", "weight"],
        _ => &[],
    }
}

fn flatten(value: &Value, path: &str, leaves: &mut BTreeMap<String, Value>) {
    let name = path.rsplit('.').next().unwrap();
    let is_atomic_map = matches!(name, "selector" | "nodeSelector" | "fieldRef" | "roleRef" | "atomicMap");
    let keys = list_keys(path, name);

    match value {
        Value::Object(fields) if !fields.is_empty() && !is_atomic_map => {
            for (name, value) in fields {
                let step = if name.contains(['.', '/']) { format!("[{}]", json!(name)) } else { format!(".{name}") };
                flatten(value, &format!("{path}{step}"), leaves);
            }
        }
        Value::Array(items) if !items.is_empty() && name == "tags" => {
            leaves.extend(items.iter().map(|item| (format!("{path}[={item}]"), item.clone())));
        }
        Value::Array(items) if !items.is_empty() && !keys.is_empty() => {
            for item in items {
                let keys: Vec<_> = keys.iter().map(|key| format!("{key}={}", item[key])).collect();
                flatten(item, &format!("{path}[{}]", keys.join(",")), leaves);
            }
        }
        _ => _ = leaves.insert(path.into(), value.clone()),
    }
}

/// The object without what the server, its controllers and kubectl note down for themselves.
pub fn content(object: &Value) -> Value {
    let mut content = object.clone();
    content.as_object_mut().unwrap().remove("status");

    let metadata = content["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !matches!(key.as_str(), "managedFields" | "generation" | "resourceVersion"));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        annotations.remove("deployment.kubernetes.io/revision");
        annotations.remove("deprecated.daemonset.template.generation");
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    content
}

/// `PATH: BEFORE -> AFTER`.
pub fn change(path: &str, before: Option<&Value>, after: Option<&Value>) -> String {
    let [before, after] = [before, after].map(|value| value.map_or("absent".into(), Value::to_string));
    format!("{path}: {before} -> {after}")
}

/// Each leaf that differs and each list that is reordered, as [`change`] writes them.
pub fn changes_between(before: &Value, after: &Value) -> BTreeSet<String> {
    let mut reorderings = Vec::new();
    find_reorderings(&before["spec"], &after["spec"], ".spec", &mut reorderings);

    let [before, after] = [before, after].map(|object| {
        let mut leaves = BTreeMap::new();
        flatten(&content(object), "", &mut leaves);
        leaves
    });
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();

    let differing = paths.iter().filter(|path| before.get(**path) != after.get(**path));
    // An empty map that is filled, or a full one that is emptied, is told by its contents.
    let leaves = differing.filter(|path| !paths.iter().any(|other| is_below(other, path)));
    leaves.map(|path| change(path, before.get(*path), after.get(*path))).chain(reorderings).collect()
}

/// Each list below `path` in which the items that both states have stand in another order.
fn find_reorderings(before: &Value, after: &Value, path: &str, found: &mut Vec<String>) {
    if let Some(fields) = before.as_object() {
        for (name, value) in fields {
            find_reorderings(value, &after[name], &format!("{path}.{name}"), found);
        }
    }
    let name = path.rsplit('.').next().unwrap();
    let keys = list_keys(path, name);
    let Some((old, new)) = before.as_array().zip(after.as_array()).filter(|_| !keys.is_empty() || name == "tags")
    else {
        return;
    };

    let label = |item: &Value| match keys {
        [] => super::text(item),
        _ => keys.iter().map(|key| super::text(&item[key])).collect::<Vec<_>>().join("/"),
    };
    let is_same = |a: &Value, b: &Value| if keys.is_empty() { a == b } else { keys.iter().all(|key| a[key] == b[key]) };
    let twin = |item: &Value, others: &[Value]| others.iter().find(|other| is_same(item, other)).cloned();
    let [old_order, new_order] = [(old, new), (new, old)]
        .map(|(own, others)| own.iter().filter(|item| twin(item, others).is_some()).map(label).collect::<Value>());
    if old_order != new_order {
        found.push(change(path, Some(&old_order), Some(&new_order)));
    }

    for item in old {
        let step: Vec<_> = keys.iter().map(|key| format!("{key}={}", item[key])).collect();
        find_reorderings(item, &twin(item, new).unwrap_or_default(), &format!("{path}[{}]", step.join(",")), found);
    }
}

/// The changes of a plan, as [`change`] writes them.
pub fn planned_changes(plan: &Value) -> BTreeSet<String> {
    let allocated = json!("allocated");
    let changes = plan["changes"].as_array().into_iter().flatten();
    changes
        .map(|planned| {
            let wanted = planned.get("wanted").or((planned["allocated"] == true).then_some(&allocated));
            change(&super::text(&planned["path"]), planned.get("live"), wanted)
        })
        .collect()
}
