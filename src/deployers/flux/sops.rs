//! Manifests that SOPS has encrypted. A Kustomization with `spec.decryption` decrypts them before it applies them, and
//! we have no key.
//!
//! A value that Flux still owns is what Flux last decrypted, so it stands in for the encrypted one.

use serde_json::Value;

use super::pointer::path_at;
use crate::model::object::Object;
use crate::model::schema::Type;
use crate::model::value::{from_base64, to_base64};

/// The key under which SOPS keeps its own data in a file.
const METADATA: &str = "sops";

/// How an encrypted value starts, and the mask that `flux build` puts in its place.
const MARKS: [&str; 2] = ["ENC[AES256_GCM,", "**SOPS**"];

/// Stands for a value that cannot be known.
const PLACEHOLDER: &str = "(encrypted)";

pub fn is_encrypted(manifest: &Value) -> bool {
    !encrypted_values(manifest).is_empty()
}

/// Whether the manifest asks to be applied as it is.
pub fn opts_out(manifest: &Value) -> bool {
    manifest["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/decrypt"] == "disabled"
}

/// Whether the manifest fails the whole reconciliation, unless it is decrypted first.
pub fn is_refused_undecrypted(manifest: &Value) -> bool {
    manifest["kind"] == "Secret" && manifest.get(METADATA).is_some() && !opts_out(manifest)
}

/// The manifest with a stand-in for each encrypted value. `live` is its object, if that exists.
pub fn with_stand_ins(mut manifest: Value, live: Option<&Object>, manager: &str) -> Value {
    let pointers = encrypted_values(&manifest);
    if pointers.is_empty() {
        return manifest;
    }
    let is_secret = manifest["kind"] == "Secret";

    for pointer in pointers {
        let is_base64 = is_secret && pointer.starts_with("/data/");
        let stand_in = match pointer.strip_prefix("/stringData/").filter(|_| is_secret) {
            Some(key) => last_decrypted(live, &format!("/data/{key}"), manager).and_then(as_text),
            None => last_decrypted(live, &pointer, manager).cloned(),
        };
        let placeholder = if is_base64 { to_base64(PLACEHOLDER) } else { PLACEHOLDER.into() };

        if let Some(slot) = manifest.pointer_mut(&pointer) {
            // No text can stand for a number or a boolean.
            let is_text = !["type:int]", "type:float]", "type:bool]"].iter().any(|end| ends_with(slot, end));
            *slot = stand_in.unwrap_or(if is_text { placeholder.into() } else { Value::Null });
        }
    }
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove(METADATA);
    }
    manifest
}

fn ends_with(value: &Value, end: &str) -> bool {
    value.as_str().is_some_and(|text| text.ends_with(end))
}

fn as_text(base64: &Value) -> Option<Value> {
    String::from_utf8(from_base64(base64.as_str()?)?).ok().map(Value::from)
}

/// The live value at `pointer`, unless another manager has taken it from Flux.
fn last_decrypted<'o>(live: Option<&'o Object>, pointer: &str, manager: &str) -> Option<&'o Value> {
    let live = live?;
    let path = path_at(pointer, &live.body, Type::built_in(&live.id.api_version, &live.id.kind))?;

    // Inside a list that is owned whole, or whose keys we do not know, the nearest owners count.
    let mut nearest = (1..=path.len()).rev().map(|length| live.owners_of(&path[..length]));
    let owners = nearest.find(|owners| !owners.is_empty()).unwrap_or_default();
    let is_taken = !owners.is_empty() && !owners.iter().any(|owner| owner.is_named(manager));
    live.body.pointer(pointer).filter(|_| !is_taken)
}

/// A JSON pointer to each encrypted value. A Secret's value may also be a whole encrypted file.
fn encrypted_values(manifest: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    let is_secret = manifest["kind"] == "Secret";
    if !is_secret && manifest.get(METADATA).is_none() {
        return pointers;
    }

    visit_texts(manifest, &mut String::new(), &mut |pointer, text| {
        let is_value_of_secret = is_secret && (pointer.starts_with("/data/") || pointer.starts_with("/stringData/"));
        let holds_file = || {
            let decoded = from_base64(text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            MARKS.iter().any(|mark| decoded.as_deref().unwrap_or(text).contains(mark))
        };
        if (text.starts_with(MARKS[0]) && !pointer.starts_with("/sops/")) || (is_value_of_secret && holds_file()) {
            pointers.push(pointer.into());
        }
    });
    pointers
}

fn visit_texts(value: &Value, pointer: &mut String, visit: &mut impl FnMut(&str, &str)) {
    let mut descend = |token: &str, child: &Value, visit: &mut _| {
        let length = pointer.len();
        pointer.push('/');
        pointer.push_str(&token.replace('~', "~0").replace('/', "~1"));
        visit_texts(child, pointer, visit);
        pointer.truncate(length);
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, child)| descend(name, child, visit)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| descend(&at.to_string(), item, visit)),
        Value::String(text) => visit(pointer, text),
        _ => {}
    }
}
