//! A value together with its place in the object.

use serde_json::Value;

use super::fault::{Fault, Rule, below};
use crate::model::path::Path;
use crate::model::schema::Type;

#[derive(Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    pub ty: Type<'a>,
    pub path: Path,
}

impl<'a> Located<'a> {
    /// Its value is null if the field is absent.
    pub fn field(&self, name: &str) -> Self {
        Self { value: &self.value[name], ty: self.ty.field(name), path: below(&self.path, &[name]) }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.value[name].is_null()
    }

    pub fn items(&self) -> Vec<Self> {
        let mut items = Vec::new();

        for (position, value) in self.value.as_array().into_iter().flatten().enumerate() {
            let mut path = self.path.clone();
            path.push(self.ty.element_of(value, position));
            items.push(Self { value, ty: self.ty.item(), path });
        }

        items
    }

    pub fn fault(&self, rule: Rule) -> Fault {
        Fault { path: self.path.clone(), rule }
    }
}
