//! The manifest of an object with hand edits in it. Every form of `--keep` but the ignore rule starts from that.

use serde_json::{Value, json};

use crate::apply::defaults::{self, string_data};
use crate::apply::typed;
use crate::commands::drift::baseline::{Baseline, BaselineSource};
use crate::commands::drift::changes::DriftChange;
use crate::commands::drift::revert::{reorder, restored};
use crate::deployers::predict::Predictor;
use crate::deployers::{Deployer, KnownManager, StoredIn};
use crate::model::change::ChangeKind;
use crate::model::edit;
use crate::model::entry::{Owner, fields_of};
use crate::model::field_set::FieldSet;
use crate::model::object::{LAST_APPLIED_PATH, Object, is_declarable};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::{from_base64, has_contents};
use crate::run::context::ObjectContext;

/// The manifest as the user wrote it, without what its deployer adds. Where no copy is known, it is rebuilt from the
/// fields that the deployer owns, and so lacks those that others have taken.
pub fn declared(context: &ObjectContext, baseline: &Baseline, ty: Type) -> Value {
    let deployer = baseline.deployer.as_deref();
    match (&baseline.source, context.manifest, stored(baseline)) {
        (BaselineSource::File(_), Some(file), _) => file.body.clone(),
        (BaselineSource::Stored(StoredIn::Helm { .. }), _, Some(stored)) => stored,
        (BaselineSource::Stored(StoredIn::LastApplied), ..) => {
            without_marks(baseline.declared.as_deref().cloned().unwrap_or_default(), deployer, ty)
        }
        _ => without_marks(rebuilt(&context.object, deployer, ty), deployer, ty),
    }
}

/// The copy that the deployer keeps.
pub fn stored(baseline: &Baseline) -> Option<Value> {
    Some(Value::clone(&baseline.deployer.as_ref()?.stored_manifest()?.ok()?.manifest))
}

fn rebuilt(live: &Object, deployer: Option<&dyn Deployer>, ty: Type) -> Value {
    let is_own = |owner: &Owner| deployer.map_or(owner.deploys(), |deployer| deployer.wrote(owner));
    let entries = live.entries_where(is_own);

    // A Secret's applier owns `stringData.KEY`, and the value is in `data.KEY`.
    let owned = fields_of(entries.iter().copied()).members().into_iter().filter(is_declarable);
    let owned: Vec<_> = owned.map(|path| string_data::stored_as(&live.id, &path).unwrap_or(path)).collect();
    let body = Predictor::new(live, ty).manifest_with(&FieldSet::from_paths(&owned));

    let applied = fields_of(entries.into_iter().filter(|entry| entry.owner.applies()));
    without_defaults(live.with_state(body, Vec::new()), &applied, ty)
}

fn without_defaults(mut object: Object, written: &FieldSet, ty: Type) -> Value {
    let identity = [Path::of(&["apiVersion"]), Path::of(&["kind"])];
    defaults::strip_defaults(&mut object, ty, &written.union(&FieldSet::from_paths(&identity)));
    object.body
}

/// The labels and annotations that the deployer adds to every manifest.
pub fn marks(deployer: Option<&dyn Deployer>, ty: Type) -> Vec<Path> {
    let marks = deployer.map(|deployer| typed::field_set(&deployer.request(json!({"metadata": {}})), ty));
    marks.iter().flat_map(FieldSet::leaves).filter(|path| path.len() > 2).collect()
}

fn without_marks(mut manifest: Value, deployer: Option<&dyn Deployer>, ty: Type) -> Value {
    for path in marks(deployer, ty).into_iter().chain([Path::of(&LAST_APPLIED_PATH)]) {
        edit::put(&mut manifest, &path, None);
    }

    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|name, value| !["labels", "annotations"].contains(&name.as_str()) || has_contents(value));
    }
    manifest
}

/// `declared` with the live value of each change. What an edit added comes without what the server gave it.
pub fn with_edits(declared: &Value, live: &Object, changes: &[&DriftChange], ty: Type) -> Value {
    let edited = FieldSet::from_paths(changes.iter().map(|change| change.path()));
    let mut source = without_defaults(live.clone(), &edited, ty);
    for path in allocations(live, ty).filter(|path| !edited.contains(path)) {
        edit::put(&mut source, &path, None);
    }
    with_values_of(declared, &source, live, changes, ty)
}

/// The server allocates after it has recorded the owners, so a node port that somebody chose has an owner.
fn allocations(live: &Object, ty: Type) -> impl Iterator<Item = Path> {
    let paths = typed::field_set(&live.body, ty).leaves().into_iter();
    paths.filter(|path| defaults::is_allocated(&live.id, path) && live.owners_of(path).is_empty())
}

/// `declared` with the value that `source` has for each change.
pub fn with_values_of(declared: &Value, source: &Value, live: &Object, changes: &[&DriftChange], ty: Type) -> Value {
    let (orders, fields): (Vec<&DriftChange>, _) = changes.iter().partition(|one| one.kind() == ChangeKind::Reordered);
    let paths: Vec<_> = fields.iter().map(|change| change.path().clone()).collect();

    let mut manifest = restored(&string_data::folded(&live.id, declared), source, &paths, ty);
    orders.iter().for_each(|change| reorder(&mut manifest, source, change.path(), ty));

    if live.id.is_core("Secret") && string_data::is_used_by(declared) {
        unfold(&mut manifest, declared);
    }
    manifest
}

/// Moves back to `stringData` the keys that `declared` has there, and any new key that is text.
fn unfold(secret: &mut Value, declared: &Value) {
    let Some(Value::Object(mut data)) = secret.as_object_mut().and_then(|fields| fields.remove("data")) else { return };

    data.retain(|key, value| {
        let is_binary = declared["data"].get(key).is_some() && declared["stringData"].get(key).is_none();
        let text = value.as_str().and_then(from_base64).and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(text) = text.filter(|_| !is_binary) else { return true };
        secret["stringData"][key] = text.into();
        false
    });
    if !data.is_empty() {
        secret["data"] = data.into();
    }
}
