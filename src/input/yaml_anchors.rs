//! The values that YAML aliases may copy, within a limit.

use std::collections::HashMap;

use serde_json::Value;

use super::limits;
use crate::model::problem::Problem;

/// Anchors by name. They outlive one parse, because a list's items are parsed one at a time.
#[derive(Default)]
pub struct YamlAnchors {
    values: HashMap<String, (Value, CopyCost)>,
    held_bytes: usize,
}

/// Roughly the memory that a copy of a value takes, and how deep it goes.
#[derive(Clone, Copy)]
pub struct CopyCost {
    pub bytes: usize,
    pub height: usize,
}

impl YamlAnchors {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&(Value, CopyCost)> {
        self.values.get(name)
    }

    pub fn define(&mut self, name: &str, value: &Value) -> Result<(), Problem> {
        let cost = CopyCost::of(value);
        self.held_bytes += cost.bytes;
        if self.held_bytes > limits::MAX_ALIAS_BYTES {
            return Err(limits::too_many_aliases());
        }

        if let Some((_, replaced)) = self.values.insert(name.into(), (value.clone(), cost)) {
            self.held_bytes -= replaced.bytes;
        }
        Ok(())
    }
}

impl CopyCost {
    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::flat(48 + text.len()),
            Value::Array(items) => items.iter().fold(Self::flat(32), Self::with_child),
            Value::Object(fields) => {
                let key_bytes: usize = fields.keys().map(|key| 32 + key.len()).sum();
                fields.values().fold(Self::flat(640 + key_bytes), Self::with_child)
            }
            _ => Self::flat(32),
        }
    }

    fn flat(bytes: usize) -> Self {
        Self { bytes, height: 0 }
    }

    fn with_child(self, child: &Value) -> Self {
        let child = Self::of(child);
        Self { bytes: self.bytes + child.bytes, height: self.height.max(child.height + 1) }
    }
}
