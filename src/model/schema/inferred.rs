//! Infers a schema from an object's managedFields, for a kind whose real schema is not available. The recorded paths
//! show which maps are granular, and by which keys the items of each list are identified.

use super::naming::Naming;
use super::place::{ANY_OBJECT, Type};
use super::shape::{ListShape, MapShape, Shape};
use super::table::BUILT_IN;
use crate::model::entry::Entry;
use crate::model::field_set::FieldSet;

/// An inferred schema. It knows only the fields that some entry mentions.
pub struct Inferred(Shape);

impl Inferred {
    pub fn from<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut root = ANY_OBJECT.clone();
        entries.into_iter().for_each(|entry| extend_shape(&mut root, &entry.fields));
        Self(root)
    }

    /// Returns `known` if that is a real schema, and otherwise the inferred one.
    pub fn unless<'a>(&'a self, known: Type<'a>) -> Type<'a> {
        if known.is_unknown() { Type::root(&BUILT_IN, &self.0) } else { known }
    }
}

fn extend_shape(shape: &mut Shape, set: &FieldSet) {
    if matches!(shape, Shape::Unknown) && !set.children().is_empty() {
        *shape = infer_collection(set);
    }

    for (step, below) in set.children() {
        match (&mut *shape, step.name()) {
            (Shape::Map(map), Some(name)) => extend_shape(map.fields.entry(name.into()).or_default(), below),
            (Shape::List(list), None) => extend_shape(&mut list.item, below),
            _ => {}
        }
    }
}

/// The shape of the map or list whose children are in `set`. The children's own shapes are left unknown.
fn infer_collection(set: &FieldSet) -> Shape {
    let steps = set.children().iter().map(|(step, _)| step);
    let Some(naming) = Naming::shown_by(steps, None) else {
        return Shape::Map(Box::new(MapShape { values: Some(Shape::Unknown), ..MapShape::default() }));
    };

    let mut list = ListShape::default();
    match naming {
        Naming::Key(keys) => list.keys = keys.into_iter().map(String::from).collect(),
        Naming::Value => list.set = true,
        Naming::Index => {}
    }
    Shape::List(Box::new(list))
}
