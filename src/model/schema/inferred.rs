//! A stand-in schema for a kind that has none: what the object's own entries reveal.

use super::shape::{ListShape, MapShape, Shape};
use super::{ANY_OBJECT, BUILT_IN, Naming, Type};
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
        *shape = match Naming::shown_by(set.children().iter().map(|(step, _)| step), None) {
            Some(Naming::Key(keys)) => Shape::List(Box::new(ListShape {
                keys: keys.into_iter().map(String::from).collect(),
                ..ListShape::default()
            })),
            Some(naming) => Shape::List(Box::new(ListShape { set: naming == Naming::Value, ..ListShape::default() })),
            None => Shape::Map(Box::new(MapShape { values: Some(Shape::Unknown), ..MapShape::default() })),
        };
    }
    for (step, below) in set.children() {
        match (&mut *shape, step.name()) {
            (Shape::Map(map), Some(name)) => learn(map.fields.entry(name.into()).or_default(), below),
            (Shape::List(list), None) => learn(&mut list.item, below),
            _ => {}
        }
    }
}
