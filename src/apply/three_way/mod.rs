//! Client-side apply. The client computes a patch from its previous manifest, its new manifest and the live object, and
//! the server applies that patch. This folder does both halves locally. Neither half looks at managedFields.
//!
//! Built-in kinds take a strategic merge patch (`strategic/`), and custom resources a JSON merge patch
//! (`json_merge.rs`).

mod json;
mod json_merge;
mod strategic;

use serde_json::{Map, Value};

use super::foresee::{Fault, Rule};
use crate::model::schema::Type;

/// The two patch formats that a client-side apply can send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// Lists merge according to the tags on their Go types. Only built-in kinds accept this format.
    Strategic,
    /// RFC 7386: maps merge by key, and every list is replaced, in the metadata too.
    Merge,
}

impl PatchKind {
    /// The format that kubectl uses for an object of this type.
    pub fn taken_by(ty: Type) -> Self {
        if ty.is_native() { Self::Strategic } else { Self::Merge }
    }
}

/// A patch as the client would send it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientPatch {
    pub kind: PatchKind,
    pub body: Value,
}

impl ClientPatch {
    /// The patch deletes what is in `original` and not in `modified`, and overwrites every live value that differs from
    /// `modified`. `original` is null if there was no previous manifest.
    pub fn three_way(
        kind: PatchKind,
        original: &Value,
        modified: &Value,
        live: &Value,
        ty: Type,
    ) -> Result<Self, Fault> {
        let empty = Map::new();
        let [original, modified, live] = [original, modified, live].map(|side| side.as_object().unwrap_or(&empty));

        let body = match kind {
            PatchKind::Strategic => strategic::three_way(original, modified, live, ty)?,
            PatchKind::Merge => json_merge::three_way(original, modified, live),
        };
        Ok(Self { kind, body: body.into() })
    }

    /// The patch holds only what changed between the two manifests, so it leaves drift alone.
    pub fn two_way_merge(original: &Value, modified: &Value) -> Self {
        let empty = Map::new();
        let [original, modified] = [original, modified].map(|side| side.as_object().unwrap_or(&empty));

        Self { kind: PatchKind::Merge, body: json_merge::two_way(original, modified).into() }
    }

    /// The client does not send an empty patch.
    pub fn is_empty(&self) -> bool {
        self.body.as_object().is_none_or(Map::is_empty)
    }

    /// Applies the patch as the server does, but without the defaulting that follows.
    pub fn apply_to(&self, live: &Value, ty: Type) -> Result<Value, Fault> {
        let mut result = self.merged_into(live, ty)?;
        strategic::remove_stray_directives(&mut result, ty);
        Ok(result)
    }

    /// Like [`Self::apply_to`], under `fieldValidation=Strict`. The server then refuses a patch that has a directive
    /// inside a list item or map that the live object no longer has.
    pub fn apply_strictly_to(&self, live: &Value, ty: Type) -> Result<Value, Fault> {
        let mut result = self.merged_into(live, ty)?;
        match strategic::remove_stray_directives(&mut result, ty) {
            Some(path) => Err(Fault { path, rule: Rule::StrayDirective }),
            None => Ok(result),
        }
    }

    fn merged_into(&self, live: &Value, ty: Type) -> Result<Value, Fault> {
        let mut result = live.as_object().cloned().unwrap_or_default();

        match (self.kind, self.body.as_object()) {
            (PatchKind::Strategic, Some(patch)) => strategic::apply(&mut result, patch, ty)?,
            (PatchKind::Merge, Some(patch)) => json_merge::apply(&mut result, patch),
            (_, None) => {}
        }
        Ok(result.into())
    }
}
