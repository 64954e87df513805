//! The body of a logged request or response. It is kept as text, which takes a fraction of the memory of a parsed
//! value, and is parsed while its object's history is worked out.

use std::sync::OnceLock;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::value::parse_json;

/// The default stands for a body that was not logged.
#[derive(Clone, Debug, Default)]
pub struct LoggedBody {
    text: Option<Box<str>>,
    parsed: OnceLock<Option<Box<Value>>>,
}

impl LoggedBody {
    /// Ignores a string, which AKS puts in place of a large body.
    pub fn new(raw: Option<&RawValue>) -> Self {
        let text = raw.map(RawValue::get).filter(|text| text.starts_with(['{', '[']));
        Self { text: text.map(Box::from), parsed: OnceLock::new() }
    }

    pub fn of_value(value: &Value) -> Self {
        Self { text: Some(value.to_string().into()), parsed: OnceLock::new() }
    }

    pub fn is_logged(&self) -> bool {
        self.text.is_some()
    }

    pub fn value(&self) -> Option<&Value> {
        self.parsed.get_or_init(|| self.parse().map(Box::new)).as_deref()
    }

    /// Like [`Self::value`], but keeps nothing.
    pub fn parse(&self) -> Option<Value> {
        parse_json(self.text.as_ref()?.as_bytes()).ok()
    }

    pub fn forget_parsed(&mut self) {
        self.parsed.take();
    }
}
