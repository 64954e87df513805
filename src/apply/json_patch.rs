//! Builds the JSON patch (RFC 6902) that turns a live object into a state that we computed. Sending it as a dry run
//! lets the server default and validate that state.
//!
//! The patch of [`between`] replaces whole fields, and is not a minimal diff such as the `json-patch` crate makes. The server refuses
//! a patch of more than 10,000 operations. It also applies the patch to its current object, so an operation on a list
//! index could hit another item if the object has changed since we read it.
//!
//! The patch of [`field_by_field`] is for people to read, and must be guarded by a resourceVersion.

use std::collections::{BTreeSet, VecDeque};

use serde_json::{Map, Value, json};

use super::server_side::is_writable;
use super::typed;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

/// A map or list with more changes than this is replaced whole.
const MAX_OPERATIONS_IN_VALUE: usize = 1000;

/// Has one operation for each changed top-level field, and one for each changed field of the metadata.
pub fn between(live: &Value, target: &Value) -> Value {
    let mut operations = diff_fields(&[], live, target);
    operations.extend(diff_fields(&["metadata"], &live["metadata"], &target["metadata"]));
    operations.into()
}

fn diff_fields(parents: &[&str], old: &Value, new: &Value) -> Vec<Value> {
    let names: BTreeSet<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();

    let mut operations = Vec::new();
    for name in names.into_iter().filter(|name| old[name] != new[name]) {
        let steps = [parents, &[name]].concat();
        if !is_writable(&Path::of(&steps)) {
            continue;
        }
        let pointer: String = steps.iter().map(|step| format!("/{}", escaped(step))).collect();
        operations.push(match &new[name] {
            Value::Null => json!({"op": "remove", "path": pointer}),
            value => json!({"op": "add", "path": pointer, "value": value}),
        });
    }
    operations
}

fn escaped(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// One operation of a patch, and the field that it writes.
pub struct PatchOperation {
    pub path: Path,
    pub json: Value,
}

/// Holds only the values that differ. Items are paired by their keys, so one that merely shifts is not repeated: it may
/// hold a credential.
pub fn field_by_field(live: &Value, target: &Value, ty: Type) -> Vec<PatchOperation> {
    let mut differ = Differ::default();
    differ.diff_values("", live, target, ty);
    differ.operations
}

#[derive(Default)]
struct Differ {
    path: Path,
    operations: Vec<PatchOperation>,
}

impl Differ {
    fn diff_values(&mut self, pointer: &str, old: &Value, new: &Value, ty: Type) {
        if old == new {
            return;
        }
        let start = self.operations.len();

        let is_compared = match (old, new) {
            (Value::Object(old), Value::Object(new)) => {
                self.diff_maps(pointer, old, new, ty);
                true
            }
            (Value::Array(_), Value::Array(_)) => {
                let lists = items_by_key(old, ty).zip(items_by_key(new, ty));
                lists.map(|(old, new)| self.diff_lists(pointer, old, &new, ty)).is_some()
            }
            _ => false,
        };

        // Our copy of the metadata lacks managedFields, so it can never replace the server's.
        let can_be_replaced = !self.path.is_empty() && !self.path.is(&["metadata"]);
        if can_be_replaced && (!is_compared || self.operations.len() - start > MAX_OPERATIONS_IN_VALUE) {
            self.operations.truncate(start);
            self.push(None, json!({"op": "replace", "path": pointer, "value": new}));
        }
    }

    fn diff_maps(&mut self, pointer: &str, old: &Map<String, Value>, new: &Map<String, Value>, ty: Type) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (element, pointer) = (Element::field(name), format!("{pointer}/{}", escaped(name)));
            match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => self.descend(element, &pointer, [old, new], ty),
                (_, Some(value)) => self.push(Some(element), json!({"op": "add", "path": pointer, "value": value})),
                (_, None) => self.push(Some(element), json!({"op": "remove", "path": pointer})),
            }
        }
    }

    fn diff_lists(&mut self, pointer: &str, old: Vec<(Element, &Value)>, new: &[(Element, &Value)], ty: Type) {
        let wanted: BTreeSet<_> = new.iter().map(|(element, _)| element).collect();
        for (index, (element, _)) in old.iter().enumerate().rev().filter(|(_, (element, _))| !wanted.contains(element))
        {
            self.push(Some(element.clone()), json!({"op": "remove", "path": format!("{pointer}/{index}")}));
        }

        // The items that have not reached their place yet. They follow those that have.
        let mut waiting: VecDeque<_> = old.into_iter().filter(|(element, _)| wanted.contains(element)).collect();
        let kept: BTreeSet<_> = waiting.iter().map(|(element, _)| element.clone()).collect();

        for (index, (element, item)) in new.iter().enumerate() {
            let place = format!("{pointer}/{index}");
            let offset = kept.contains(element).then(|| waiting.iter().position(|(own, _)| own == element)).flatten();
            let Some((offset, (_, old_item))) = offset.and_then(|offset| Some((offset, waiting.remove(offset)?)))
            else {
                self.push(Some(element.clone()), json!({"op": "add", "path": place, "value": item}));
                continue;
            };

            if offset > 0 {
                let from = format!("{pointer}/{}", index + offset);
                self.push(Some(element.clone()), json!({"op": "move", "from": from, "path": place}));
            }
            self.descend(element.clone(), &place, [old_item, item], ty);
        }
    }

    fn descend(&mut self, element: Element, pointer: &str, [old, new]: [&Value; 2], parent: Type) {
        let ty = parent.child(&element);
        self.path.push(element);
        self.diff_values(pointer, old, new, ty);
        self.path.pop();
    }

    fn push(&mut self, child: Option<Element>, json: Value) {
        self.operations.push(PatchOperation { path: Path(self.path.iter().cloned().chain(child).collect()), json });
    }
}

/// In order. `None` for an atomic list, and for one in which two items share a key.
fn items_by_key<'v>(list: &'v Value, ty: Type) -> Option<Vec<(Element, &'v Value)>> {
    let mut parts: Vec<_> = typed::parts(list, ty)?.into_iter().collect();
    parts.sort_by_key(|(_, group)| group.position);

    let has_no_repeats = parts.len() == list.as_array()?.len();
    has_no_repeats.then(|| parts.into_iter().map(|(element, group)| (element, group.first)).collect())
}

#[test]
fn a_patch_by_field_reaches_its_target_and_repeats_no_unchanged_item() {
    crate::model::arbitrary::check(300, |rng| {
        let mut pod = || {
            let mut names: Vec<_> = ('A'..='F').filter(|_| rng.bool()).collect();
            rng.shuffle(&mut names);
            let variable = |name: &char| json!({"name": name, "value": if *name == 'A' { rng.u8(..2) } else { 9 }});
            json!({"spec": {"containers": [{"name": "app", "env": names.iter().map(variable).collect::<Value>()}]}})
        };
        let (live, target) = (pod(), pod());
        let operations = field_by_field(&live, &target, Type::built_in("v1", "Pod"));
        let patch: Value = operations.into_iter().map(|operation| operation.json).collect();

        let mut patched = live.clone();
        for operation in patch.as_array().unwrap() {
            let pointer = operation["path"].as_str().unwrap();
            let index = |pointer: &str| pointer.rsplit('/').next().unwrap().parse::<usize>().unwrap();
            let env = patched["spec"]["containers"][0]["env"].as_array_mut().unwrap();
            match operation["op"].as_str().unwrap() {
                "add" => env.insert(index(pointer), operation["value"].clone()),
                "remove" => _ = env.remove(index(pointer)),
                "move" => env[index(pointer)..=index(operation["from"].as_str().unwrap())].rotate_right(1),
                _ => *patched.pointer_mut(pointer).unwrap() = operation["value"].clone(),
            }
        }
        assert_eq!(patched, target);
        for item in live["spec"]["containers"][0]["env"].as_array().unwrap() {
            assert!(!patch.to_string().contains(&item.to_string()), "{patch}");
        }
    });
}

#[test]
fn replaces_whole_fields_and_leaves_the_servers_alone() {
    let live =
        json!({"metadata": {"resourceVersion": "1", "labels": {"a": "b"}}, "a/b": 1, "spec": {"x": 1}, "status": 1});
    let target = json!({"metadata": {"resourceVersion": "2"}, "a/b": 2, "spec": {"x": 1}, "status": 2});

    let expected = json!([{"op": "add", "path": "/a~1b", "value": 2}, {"op": "remove", "path": "/metadata/labels"}]);
    assert_eq!(between(&live, &target), expected);
}
