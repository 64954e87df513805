//! The text of one object, cut out of a stream and not yet parsed.

use std::sync::Arc;

use serde_json::Value;

use super::unparsed::DocumentContent;
use super::{lists, wholeness};
use crate::model::object::{ItemType, Object};
use crate::model::problem::Problem;

pub struct Document {
    pub(super) file: Arc<str>,
    pub(super) line: usize,
    /// Counts the file's documents from 1. The items of a list share their list's number.
    pub(super) number: usize,
    pub(super) content: DocumentContent,
    pub(super) item_type: Option<ItemType>,
}

impl Document {
    pub fn fault(file: &str, problem: Problem) -> Self {
        Self { file: file.into(), line: 0, number: 0, content: DocumentContent::Fault(problem), item_type: None }
    }

    pub fn value(&self) -> Result<Value, Problem> {
        self.content.parse(self.line).map_err(|problem| self.content.explain(problem))
    }

    pub fn parse(self) -> Vec<Result<Object, Problem>> {
        match self.value() {
            Ok(value) => {
                let objects = lists::objects_in(value, self.item_type.as_ref());
                objects.into_iter().map(|object| self.checked_and_located(object)).collect()
            }
            Err(problem) => vec![Err(problem.about(&self.file))],
        }
    }

    /// A quick test, which spares most documents their parsing.
    pub(super) fn may_hold(&self, kind: &str) -> bool {
        self.item_type.as_ref().is_some_and(|item_type| item_type.kind == kind) || self.content.may_mention(kind)
    }

    /// False for an empty List, and for anything that cannot be read.
    pub(super) fn holds_an_object(&self) -> bool {
        let objects = self.value().map(|value| lists::objects_in(value, self.item_type.as_ref()));
        objects.is_ok_and(|objects| objects.iter().any(Result::is_ok))
    }

    fn checked_and_located(&self, object: Result<Object, Problem>) -> Result<Object, Problem> {
        let origin = format!("{}, document {} (line {})", self.file, self.number, self.line);
        match object.and_then(|object| wholeness::checked(object, self.content.ends_mid_line())) {
            Ok(object) => Ok(Object { origin: Some(origin), ..object }),
            Err(problem) => Err(self.content.explain(problem).about(origin)),
        }
    }
}
