//! A stand-in schema for a kind that has none: what the object's own entries reveal.

use super::naming::Naming;
use super::place::{ANY_OBJECT, Type};
use super::shape::{ListShape, MapShape, Shape};
use super::table::BUILT_IN;
use crate::model::entry::Entry;
use crate::model::field_set::FieldSet;

pub struct Inferred(Shape);

impl Inferred {
    pub fn from<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut root = ANY_OBJECT.clone();
        entries.into_iter().for_each(|entry| learn(&mut root, &entry.fields));
        Self(root)
    }

    /// `known` if it is a real schema, else this one.
    pub fn unless<'a>(&'a self, known: Type<'a>) -> Type<'a> {
        if known.is_unknown() { Type::root(&BUILT_IN, &self.0) } else { known }
    }
}

fn learn(shape: &mut Shape, set: &FieldSet) {
    if matches!(shape, Shape::Unknown) && !set.children().is_empty() {
        *shape = collection_shown_by(set);
    }

    for (step, below) in set.children() {
        match (&mut *shape, step.name()) {
            (Shape::Map(map), Some(name)) => learn(map.fields.entry(name.into()).or_default(), below),
            (Shape::List(list), None) => learn(&mut list.item, below),
            _ => {}
        }
    }
}

/// The map or list whose parts `set` names, with nothing known of those parts.
fn collection_shown_by(set: &FieldSet) -> Shape {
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
