//! Recognises a value in a live object that the API server would have put there by default.

use serde_json::Value;

use crate::model::lookup::PathIndex;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value;

/// One field of a live object.
pub struct LiveField<'a, 'l> {
    pub object: &'a Object,
    /// The type of the whole object.
    pub ty: Type<'a>,
    pub lookup: &'l PathIndex<'a>,
    pub path: &'l Path,
    pub value: &'l Value,
}

impl LiveField<'_, '_> {
    /// Whether the field would have this value if nobody had set it.
    pub fn is_default(&self) -> bool {
        let is_blank = self.ty.is_native() && self.is_blank();
        is_blank || self.is_inside_default() || self.is_request_from_limit() || self.is_default_of_kind()
    }

    /// The value at the first `length` elements of the field's path.
    pub fn ancestor(&self, length: usize) -> Option<&Value> {
        self.lookup.find(&self.object.body, self.path.get(..length)?)
    }

    /// For a resource of a Pod's container: `requests` or `limits`, and the resource's name.
    pub fn container_resource(&self) -> Option<(&str, &str)> {
        let is_in_resources = self.object.id.is_core("Pod") && self.path.name_at(3) == Some("resources");
        self.path.name_at(4).zip(self.path.name_at(5)).filter(|_| is_in_resources)
    }

    /// Go writes an empty struct, and a null time, where nothing was set. It writes no `false` or `0`.
    fn is_blank(&self) -> bool {
        self.value.is_null() || (self.value.is_object() && value::is_zero(self.value))
    }

    /// Whether the field, or a map that it is in, equals its default.
    fn is_inside_default(&self) -> bool {
        let is_default_at = |length: usize| {
            let parent = self.ancestor(length - 1)?;
            let name = self.path.name_at(length - 1)?;
            Some(super::is_default(self.ty.at(&self.path[..length - 1]), parent, name, parent.get(name)?))
        };
        (1..=self.path.len()).rev().any(|length| is_default_at(length) == Some(true))
    }

    /// A Pod's resource request defaults to its limit.
    fn is_request_from_limit(&self) -> bool {
        let Some(("requests", resource)) = self.container_resource() else { return false };
        self.ancestor(4).is_some_and(|resources| resources["limits"][resource] == *self.value)
    }

    /// Removes the field, and checks whether defaulting puts it back. That copies the object, so it is tried only
    /// for the few fields directly in `spec`, where all the defaults that depend on the kind are.
    fn is_default_of_kind(&self) -> bool {
        let (Some("spec"), Some(name), 2) = (self.path.name_at(0), self.path.name_at(1), self.path.len()) else {
            return false;
        };
        if !self.ty.is_native() {
            return false;
        }

        let mut without = self.object.clone();
        if let Some(spec) = without.body["spec"].as_object_mut() {
            spec.remove(name);
            // A Job's completions are defaulted only together with its parallelism.
            spec.retain(|field, value| field != "parallelism" || *value != 1);
        }
        let mut settled = without.clone();
        super::apply_defaults(&mut settled, &without, self.ty);
        settled.body["spec"].get(name) == Some(self.value)
    }
}
