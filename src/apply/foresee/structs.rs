//! Checks every Go struct in an object against the rules for its type.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fault::{Fault, Rule, below};
use super::located::Located;
use super::relations;
use super::tables::{AT_LEAST_ONE, AT_MOST_ONE, TYPE_EXCLUDES, UNIQUE, Unique};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::is_collection;

/// Every rule is about a spec. Status is not written with the object.
pub fn faults(object: &Value, ty: Type) -> Vec<Fault> {
    faults_since(&Value::Null, object, ty)
}

/// A rule looks only downwards, so a part that is as it was `before` has no new fault, and is passed over.
pub fn faults_since(before: &Value, object: &Value, ty: Type) -> Vec<Fault> {
    let root = Located { value: object, ty, path: Path::default() };
    let mut faults = Vec::new();

    visit(&root.field("spec"), &before["spec"], &mut faults);
    faults
}

fn visit(here: &Located, before: &Value, faults: &mut Vec<Fault>) {
    if !here.ty.is_native() {
        return;
    }

    let Value::Object(fields) = here.value else {
        // What moved is in another item now, so only the same item at the same position is the same part.
        for (position, item) in here.items().iter().enumerate() {
            let is_same_item = item.path.last() == Some(&here.ty.element_of(&before[position], position));
            visit(item, if is_same_item { &before[position] } else { &Value::Null }, faults);
        }
        return;
    };

    if let Some(go_type) = here.ty.name() {
        check_choices(here, go_type, faults);
        check_type(here, go_type, faults);
        for rule in UNIQUE.iter().filter(|rule| rule.go_type == go_type) {
            check_unique(here, rule, faults);
        }
        faults.extend(relations::faults(here, go_type));
    }

    // A definition's schemas break no rule of ours, and nest without limit.
    for (name, value) in fields.iter().filter(|(name, value)| is_collection(value) && *name != "openAPIV3Schema") {
        if *value != before[name] {
            visit(&here.field(name), &before[name], faults);
        }
    }
}

fn check_choices(here: &Located, go_type: &str, faults: &mut Vec<Fault>) {
    for (_, choices) in AT_MOST_ONE.iter().filter(|(name, _)| *name == go_type) {
        let fields: Vec<_> = choices.iter().copied().filter(|name| here.has(name)).collect();
        if fields.len() > 1 {
            faults.push(here.fault(Rule::OneOf { fields }));
        }
    }

    for (_, choices) in AT_LEAST_ONE.iter().filter(|(name, _)| *name == go_type) {
        if !choices.iter().any(|name| here.has(name)) && !has_unknown_field(here) {
            faults.push(here.fault(Rule::Required { fields: choices.to_vec() }));
        }
    }
}

/// On a newer server, it may be one more choice.
fn has_unknown_field(here: &Located) -> bool {
    here.value.as_object().into_iter().flatten().any(|(name, _)| here.ty.rules_out(name))
}

fn check_type(here: &Located, go_type: &str, faults: &mut Vec<Fault>) {
    for rule in TYPE_EXCLUDES.iter().filter(|rule| rule.go_type == go_type) {
        if here.has(rule.field) && rule.types.iter().any(|name| here.value["type"] == *name) {
            let (field, by) = (below(&here.path, &[rule.field]), below(&here.path, &["type"]));
            faults.push(here.fault(Rule::RuledOut { field, by }));
        }
    }
}

fn check_unique(here: &Located, rule: &Unique, faults: &mut Vec<Fault>) {
    let mut alike = BTreeMap::<Vec<String>, Vec<Located>>::new();

    for item in rule.lists.iter().flat_map(|list| here.field(list).items()).filter(|item| item.has(rule.field)) {
        let identity = [rule.field].iter().chain(rule.within).map(|name| item.value[name].to_string()).collect();
        alike.entry(identity).or_default().push(item.field(rule.field));
    }

    for repeated in alike.into_values().filter(|fields| fields.len() > 1) {
        let name = repeated[0].value.as_str().filter(|_| rule.field == "name");
        let mut fields: Vec<_> = repeated.into_iter().map(|field| field.path).collect();
        fields.dedup();

        let broken = match name {
            Some(name) => Rule::DuplicateName { name: name.into(), fields },
            None => Rule::DuplicateValue { fields },
        };
        faults.push(match rule.lists {
            [list] => here.field(list).fault(broken),
            _ => here.fault(broken),
        });
    }
}
