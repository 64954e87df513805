//! Client-side apply: the patch that a client computes from its last manifest, its new one and the live object,
//! and what the server makes of that patch. Ownership plays no part in either.

mod json;
mod json_merge;
mod strategic;

use serde_json::{Map, Value};

use super::foresee::{Fault, Rule};
use crate::model::schema::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// Lists merge as their Go types say. Only built-in kinds take it.
    Strategic,
    /// RFC 7386: maps merge by key, and every list is replaced, in the metadata too.
    Merge,
}

impl PatchKind {
    pub fn taken_by(ty: Type) -> Self {
        if ty.is_native() { Self::Strategic } else { Self::Merge }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientPatch {
    pub kind: PatchKind,
    pub body: Value,
}

impl ClientPatch {
    /// Deletes what left the manifest since `original`, which is null if there was none, and overwrites
    /// whatever in `live` differs from `modified`.
    pub fn three_way(
        kind: PatchKind,
        original: &Value,
        modified: &Value,
        live: &Value,
        ty: Type,
    ) -> Result<Self, Fault> {
        let nothing = Map::new();
        let [original, modified, live] = [original, modified, live].map(|side| side.as_object().unwrap_or(&nothing));

        let body = match kind {
            PatchKind::Strategic => strategic::three_way(original, modified, live, ty)?,
            PatchKind::Merge => json_merge::three_way(original, modified, live),
        };
        Ok(Self { kind, body: body.into() })
    }

    /// Sends only what changed between two manifests, and so leaves drift alone.
    pub fn two_way_merge(original: &Value, modified: &Value) -> Self {
        let nothing = Map::new();
        let [original, modified] = [original, modified].map(|side| side.as_object().unwrap_or(&nothing));

        Self { kind: PatchKind::Merge, body: json_merge::two_way(original, modified).into() }
    }

    /// An empty patch is not sent.
    pub fn is_empty(&self) -> bool {
        self.body.as_object().is_none_or(Map::is_empty)
    }

    /// What the server makes of the patch, before it decodes and defaults the result.
    pub fn apply_to(&self, live: &Value, ty: Type) -> Result<Value, Fault> {
        let mut result = self.merged_into(live, ty)?;
        strategic::remove_stray_directives(&mut result, ty);
        Ok(result)
    }

    /// The same under `fieldValidation=Strict`. That refuses a patch whose directives reach into
    /// a list item or a map that the live object no longer has.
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
