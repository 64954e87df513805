//! Puts declared values into a copy of a live object. Everything that is not selected stays as it is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::apply::defaults::{self, alias_of};
use crate::model::edit;
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::path::{Element, Path};
use crate::model::schema::{ListType, Type};
use crate::model::value::has_contents;

/// `live` with the declared value at each of `paths`, or with no value where none is declared.
pub fn restored(live: &Value, declared: &Value, paths: &[Path], ty: Type) -> Value {
    // The server copies a field back from its alias, so both have to go.
    let alias = |path: &Path| {
        let parent = path.split_last()?.1.iter().cloned();
        Some(Path(parent.chain([Element::field(alias_of(ty, path)?)]).collect()))
    };
    let aliases: Vec<_> = paths.iter().filter_map(alias).collect();

    let selected = FieldSet::from_paths(paths.iter().chain(&aliases));
    restore(Some(live), Some(declared), &selected, ty).unwrap_or_else(|| live.clone())
}

fn restore(live: Option<&Value>, declared: Option<&Value>, selected: &FieldSet, ty: Type) -> Option<Value> {
    let declared = declared.filter(|value| !value.is_null());
    if selected.is_member() {
        return declared.map(|value| without_unset(value, ty));
    }

    let is_list = selected.children().iter().any(|(element, _)| element.is_item());
    let result =
        if is_list { restore_list(live, declared, selected, ty) } else { restore_map(live, declared, selected, ty) };

    // A map or list that only held hand additions goes with them.
    (declared.is_some() || has_contents(&result)).then_some(result)
}

fn without_unset(declared: &Value, ty: Type) -> Value {
    let mut value = declared.clone();
    defaults::drop_unset(&mut value, ty);
    value
}

fn restore_map(live: Option<&Value>, declared: Option<&Value>, selected: &FieldSet, ty: Type) -> Value {
    let mut fields = live.and_then(Value::as_object).cloned().unwrap_or_default();
    let mut emptied = Vec::new();

    for (element, below) in selected.children() {
        let Some(name) = element.name() else { continue };
        let [live, declared] = [live, declared].map(|parent| parent?.get(name));
        match restore(live, declared, below, ty.field(name)) {
            Some(value) => fields.insert(name.into(), value),
            None => {
                emptied.extend((!below.is_member() && live.is_some_and(Value::is_object)).then_some(name));
                fields.remove(name)
            }
        };
    }

    // A struct that came as a default is not always filled in again: a StatefulSet's `rollingUpdate` is not.
    let mut map = Value::from(fields);
    for name in emptied {
        let mut candidate = map.clone();
        candidate[name] = Value::Object(Default::default());
        defaults::normalise(&mut candidate[name], ty.field(name));
        if defaults::is_default(ty, &candidate, name, &candidate[name]) {
            map = candidate;
        }
    }
    map
}

/// An item that comes back takes its declared place: after the declared item before it.
fn restore_list(live: Option<&Value>, declared: Option<&Value>, selected: &FieldSet, ty: Type) -> Value {
    let elements = selected.children().iter().map(|(element, _)| element);
    let list_type = ListType::from_managed_fields(elements, ty.list_type()).unwrap_or(ListType::Index);
    let [live_items, declared_items] = [live, declared].map(|list| keyed_items(list, &list_type, ty));
    let declared_groups = list_type.group(declared.and_then(Value::as_array).map_or(&[], Vec::as_slice), ty.item());

    let present: BTreeSet<_> = live_items.iter().map(|(element, _)| element).collect();
    let mut returning = BTreeMap::<Option<&Element>, Vec<Value>>::new();
    let mut previous = None;
    for (element, item) in &declared_items {
        if present.contains(element) {
            previous = Some(element);
        } else if selected.child(element).is_member() {
            returning.entry(previous).or_default().push(without_unset(item, ty.item()));
        }
    }

    let lookup = PathIndex::default();
    let mut items = returning.remove(&None).unwrap_or_default();
    let mut replaced = BTreeSet::new();
    for (element, item) in &live_items {
        let below = selected.child(element);
        if below.is_empty() {
            items.push((*item).clone());
        } else if !below.is_member() {
            let declared_item = declared.and_then(|list| lookup.step(list, element));
            items.extend(restore(Some(item), declared_item, below, ty.item()));
        } else if let Some(group) = declared_groups.get(element).filter(|_| replaced.insert(element)) {
            // Items that share a key are one change.
            let group_items = [group.first].into_iter().chain(group.repeats.iter().copied());
            items.extend(group_items.map(|item| without_unset(item, ty.item())));
        }
        items.extend(returning.remove(&Some(element)).into_iter().flatten());
    }
    items.into()
}

fn keyed_items<'v>(list: Option<&'v Value>, list_type: &ListType, ty: Type) -> Vec<(Element, &'v Value)> {
    let items = list.and_then(Value::as_array).into_iter().flatten().enumerate();
    items.map(|(position, item)| (list_type.element(item, position, ty.item()), item)).collect()
}

/// Gives the list at `path` the order that it has in `model`. An item that `model` lacks keeps its place.
pub fn reorder(body: &mut Value, model: &Value, path: &Path, root: Type) {
    let ty = root.at(path);
    let Some(list_type) = ty.list_type() else { return };
    let positions: BTreeMap<_, _> =
        keyed_items(path.find(model), &list_type, ty).into_iter().map(|(element, _)| element).zip(0..).collect();

    let items = keyed_items(path.find(body), &list_type, ty);
    let mut known: Vec<_> = items.iter().filter(|(element, _)| positions.contains_key(element)).collect();
    known.sort_by_key(|(element, _)| positions.get(element));

    let mut sorted = known.into_iter();
    let in_slot = |(element, own): &(Element, &Value)| {
        let moved = if positions.contains_key(element) { sorted.next() } else { None };
        moved.map_or(*own, |(_, item)| *item).clone()
    };
    let list: Vec<_> = items.iter().map(in_slot).collect();
    if !list.is_empty() {
        edit::put(body, path, Some(list.into()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(env: &[&str]) -> Value {
        let variable = |text: &&str| json!({"name": text[..1], "value": format!("v{}", &text[1..])});
        json!({"spec": {"containers": [{"name": "app", "env": env.iter().map(variable).collect::<Value>()}]}})
    }

    fn env_path(name: Option<&str>) -> Path {
        let key = |name: &str| Element::key([("name".into(), name.into())]);
        let list = [Element::field("spec"), Element::field("containers"), key("app"), Element::field("env")];
        Path(list.into_iter().chain(name.map(key)).collect())
    }

    fn restoring(live: &[&str], declared: &[&str], names: &[&str]) -> Value {
        let paths: Vec<_> = names.iter().map(|name| env_path(Some(name))).collect();
        restored(&pod(live), &pod(declared), &paths, Type::built_in("v1", "Pod"))
    }

    #[test]
    fn items_come_back_in_their_declared_places_and_others_stay() {
        assert_eq!(
            restoring(&["X", "B", "Y"], &["A", "B", "C", "D"], &["A", "C", "D", "Y"]),
            pod(&["A", "X", "B", "C", "D"])
        );
    }

    #[test]
    fn items_that_share_a_key_are_restored_as_one() {
        assert_eq!(restoring(&["A1", "B", "A2"], &["A1", "B"], &["A"]), pod(&["A1", "B"]));
        assert_eq!(restoring(&["A2", "B"], &["A1", "A2", "B"], &["A"]), pod(&["A1", "A2", "B"]));
    }

    #[test]
    fn a_map_goes_with_its_last_addition_and_returns_with_its_first_key() {
        let ty = Type::built_in("v1", "ConfigMap");
        let (empty, full) = (json!({"kind": "ConfigMap"}), json!({"kind": "ConfigMap", "data": {"a": "1"}}));
        let paths = [Path::of(&["data", "a"])];

        assert_eq!(restored(&full, &empty, &paths, ty), empty);
        assert_eq!(restored(&empty, &full, &paths, ty), full);
    }

    #[test]
    fn a_struct_that_was_a_default_gets_its_default_back() {
        let with = |partition| json!({"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}}});
        let paths = [Path::of(&["spec", "updateStrategy", "rollingUpdate", "partition"])];
        assert_eq!(restored(&with(1), &json!({"spec": {}}), &paths, Type::built_in("apps/v1", "StatefulSet")), with(0));
    }

    #[test]
    fn reordering_leaves_foreign_items_in_place() {
        let mut body = pod(&["B", "X", "A"]);
        reorder(&mut body, &pod(&["A", "B", "C"]), &env_path(None), Type::built_in("v1", "Pod"));
        assert_eq!(body, pod(&["A", "X", "B"]));
    }
}
