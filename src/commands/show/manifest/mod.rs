//! `show -o manifest`: the object as one would write it. Applying it changes nothing, and it creates an equal object
//! in another namespace.
//!
//! `cluster_fields` finds what the cluster put into the object, and `apply::defaults` takes out the defaults. What a
//! manifest of the object declares always stays, because an apply without it would delete it.

mod cluster_fields;
mod report;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value, json};

use self::cluster_fields::ClusterFields;
use self::report::ManifestReport;
use crate::apply::defaults::{self, string_data};
use crate::apply::typed;
use crate::deployers::{Detection, KnownManager};
use crate::model::entry::{Class, Entry, Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::lookup::PathIndex;
use crate::model::object::Object;
use crate::model::ownership::{Node, Ownership};
use crate::model::path::{Element, Path};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::run::filter::Filter;
use crate::run::{Run, Verdict};

pub(super) fn run(run: &Run, filter: &Filter) -> Result<Verdict, Problem> {
    let (has_printed, has_skipped) = (AtomicBool::new(false), AtomicBool::new(false));

    run.for_each_object(&|context| {
        let typed = context.typed_object();
        let Some(manifest) = narrowed(&Ownership::of(&typed), context.initial_detection(), filter) else {
            has_skipped.store(true, Ordering::Relaxed);
            return Ok(None);
        };
        has_printed.store(true, Ordering::Relaxed);

        let builder = context.builder();
        let report = ManifestReport::new(&builder, &manifest, filter);
        report.warning(&context.object.id).into_iter().for_each(|warning| run.reporter.final_notice(warning));
        Ok(Some(builder.report(&[], report)))
    })?;

    if has_skipped.into_inner() && !has_printed.into_inner() {
        run.reporter.final_notice(Notice::NoFieldMatches);
    }
    run.warn_about_typos();
    Ok(Verdict::Clean)
}

/// The whole object as one would write it.
fn as_written(tree: &Ownership, detection: &Detection) -> Value {
    let written = written_fields(tree, detection);
    let cluster_fields = ClusterFields::new(tree, detection, &written);
    without_defaults(tree, &written, &|path, node| !cluster_fields.contains(path, node))
}

/// The part of the manifest that `--manager` and `--field` select. `None` if that is nothing.
fn narrowed(tree: &Ownership, detection: &Detection, filter: &Filter) -> Option<Value> {
    if filter.is_empty() {
        return Some(as_written(tree, detection));
    }

    // A manager's part has all that it wrote, even if it is a controller.
    let whole = if filter.managers.is_empty() {
        as_written(tree, detection)
    } else {
        without_defaults(tree, &written_fields(tree, detection), &|path, node| {
            !cluster_fields::is_never_written(path, node, tree)
        })
    };

    let is_selected = |path: &Path, node: &Node| {
        let appliers = string_data::appliers_of(tree.object, path);
        let owners = node.owners.iter().map(|&index| tree.owner(index)).chain(appliers.iter().map(|owner| &**owner));
        filter.matches(tree.candidate(path, node), owners)
    };
    let part = Selection::new(&is_selected).copy(&tree.root, &whole)?;
    Some(with_identity(part, tree.object))
}

fn without_defaults(tree: &Ownership, written: &FieldSet, is_wanted: IsWanted) -> Value {
    let wanted = Selection::new(is_wanted).copy(&tree.root, &tree.object.body).unwrap_or_default();
    let mut object = tree.object.with_state(with_identity(wanted, tree.object), Vec::new());
    defaults::strip_defaults(&mut object, tree.ty, written);
    // A claim's `apiVersion` and `kind` pass for defaults, as they are in a StatefulSet's template.
    with_identity(object.body, tree.object)
}

/// The fields that someone is known to have written, whatever their value. An Update entry does not show that, since
/// it also has the defaults of its write.
fn written_fields(tree: &Ownership, detection: &Detection) -> FieldSet {
    let object = tree.object;
    let applied = fields_of(object.entries_where(|owner| owner.applies() && owner.class() != Class::Controller));
    let mut sets = vec![applied.difference(&cluster_fields::tracking_fields(detection, tree))];

    let stored = detection.deployer.iter().filter_map(|deployer| Some(&deployer.stored_manifest()?.ok()?.manifest));
    for manifest in stored.chain(detection.last_applied.iter().map(|last_applied| &last_applied.manifest)) {
        sets.push(typed::field_set(&string_data::folded(&object.id, manifest), tree.ty));
    }

    if !object.entries_where(Owner::deploys).is_empty() {
        let edits = object.entries_where(|owner| owner.class() == Class::Manual && !owner.creates());
        sets.extend(edits.into_iter().map(edited_in_place));
    }
    FieldSet::union_of(&sets)
}

/// The fields that a person changed in a map or item that was there already, and whose defaults were too.
fn edited_in_place(edit: &Entry) -> FieldSet {
    edit.fields.filter(|path, below| {
        let is_in_new_parent = (1..path.len()).any(|length| edit.fields.contains(&path[..length]));
        below.children().is_empty() && !is_in_new_parent
    })
}

/// Adds what names the object, which no entry owns.
fn with_identity(mut manifest: Value, object: &Object) -> Value {
    manifest["apiVersion"] = json!(object.id.api_version);
    manifest["kind"] = json!(object.id.kind);
    for name in ["name", "namespace"] {
        if let Some(text) = object.metadata(name) {
            manifest["metadata"][name] = text.into();
        }
    }
    manifest
}

type IsWanted<'w> = &'w dyn Fn(&Path, &Node) -> bool;

/// Copies the wanted fields out of a state of the object. It walks the ownership tree, so it needs no schema.
struct Selection<'w, 'v> {
    is_wanted: IsWanted<'w>,
    path: Path,
    lookup: PathIndex<'v>,
}

impl<'w, 'v> Selection<'w, 'v> {
    fn new(is_wanted: IsWanted<'w>) -> Self {
        Self { is_wanted, path: Path::default(), lookup: PathIndex::default() }
    }

    /// `None` if nothing at or below `node` is wanted. `value` is the state's value there.
    fn copy(&mut self, node: &Node, value: &'v Value) -> Option<Value> {
        if node.children.is_empty() {
            let whole = node.value.as_deref().filter(|_| node.duplicated).unwrap_or(value);
            return (!self.path.is_empty() && (self.is_wanted)(&self.path, node)).then(|| whole.clone());
        }

        let (mut fields, mut items) = (Map::new(), Vec::new());
        for child in node.in_order().into_iter().filter(|child| child.value.is_some() && child.api_version.is_none()) {
            self.path.push(child.element.clone());
            let copy = self.lookup.step(value, &child.element).and_then(|value| self.copy(child, value));
            self.path.pop();

            match (child.element.name(), copy) {
                (Some(name), Some(copy)) => _ = fields.insert(name.into(), copy),
                (None, Some(Value::Array(duplicates))) if child.duplicated => items.extend(duplicates),
                (None, Some(copy)) => items.push(copy),
                (_, None) => {}
            }
        }

        if value.is_array() {
            return (!items.is_empty()).then(|| items.into());
        }
        // A map that has lost only its defaults still says something, as `downwardAPI: {}` does.
        let is_bare = value.as_object().is_some_and(Map::is_empty);
        if fields.is_empty() && !(is_bare && (self.is_wanted)(&self.path, node)) {
            return None;
        }
        if let Element::Key(key) = &node.element {
            fields
                .extend(key.iter().filter_map(|(name, _)| Some((name.to_string(), value.get(name.as_str())?.clone()))));
        }
        Some(fields.into())
    }
}
