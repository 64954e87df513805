//! Where a reader puts what it cuts out: numbers the documents, and gives the items of a list their type.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value;

use super::document::{Document, DocumentContent, at_line, item_type_of, list_fault, unreadable};
use crate::model::object::ItemType;
use crate::model::problem::Problem;

pub type DocumentReceiver<'a> = &'a mut dyn FnMut(Document) -> ControlFlow<()>;

/// Why a reader ended early.
pub enum ReadingStop {
    Cancelled,
    Failed(Problem),
}

impl From<std::io::Error> for ReadingStop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(unreadable(error))
    }
}

pub struct DocumentSink<'a> {
    file: Arc<str>,
    emit: DocumentReceiver<'a>,
    number: usize,
    item_type: Option<ItemType>,
    list_length: usize,
    delivery: ItemDelivery,
}

/// When the items of the current list can be passed on.
enum ItemDelivery {
    /// The list has not named its type, so its first item decides.
    Undecided,
    AtOnce,
    /// They lack a type that only the list's end will give. Each waits with its line.
    AtTheEnd(Vec<(usize, DocumentContent)>),
}

impl<'a> DocumentSink<'a> {
    pub fn new(file: &str, emit: DocumentReceiver<'a>) -> Self {
        Self { file: file.into(), emit, number: 0, item_type: None, list_length: 0, delivery: ItemDelivery::AtOnce }
    }

    pub fn documents(&self) -> usize {
        self.number
    }

    pub fn document(&mut self, line: usize, content: DocumentContent) -> Result<(), ReadingStop> {
        self.number += 1;
        self.item_type = None;
        self.send(line, content)
    }

    pub fn fault(&mut self, problem: Problem) -> Result<(), ReadingStop> {
        self.document(0, DocumentContent::Fault(problem))
    }

    /// `head` is what the list says before its items. A bare array has none.
    pub fn begin_list(&mut self, head: Option<&Value>) {
        self.number += 1;
        self.item_type = head.and_then(item_type_of);
        self.list_length = 0;

        let type_may_follow = head.is_some_and(|head| head.get("kind").is_none() || head.get("apiVersion").is_none());
        self.delivery = if type_may_follow { ItemDelivery::Undecided } else { ItemDelivery::AtOnce };
    }

    pub fn item(&mut self, line: usize, content: DocumentContent) -> Result<(), ReadingStop> {
        self.list_length += 1;
        if matches!(self.delivery, ItemDelivery::Undecided) {
            let lacks_kind = content.parse(line).is_ok_and(|item| item["kind"].is_null());
            self.delivery = if lacks_kind { ItemDelivery::AtTheEnd(Vec::new()) } else { ItemDelivery::AtOnce };
        }

        if let ItemDelivery::AtTheEnd(waiting) = &mut self.delivery {
            waiting.push((line, content));
            return Ok(());
        }
        self.send(line, content)
    }

    /// `list` is the whole list without its items.
    pub fn end_list(&mut self, line: usize, list: Result<Value, Problem>) -> Result<(), ReadingStop> {
        self.item_type = list.as_ref().ok().and_then(item_type_of);
        if let ItemDelivery::AtTheEnd(waiting) = std::mem::replace(&mut self.delivery, ItemDelivery::AtOnce) {
            for (line, content) in waiting {
                self.send(line, content)?;
            }
        }

        let fault = match list {
            Ok(list) => list_fault(&list, self.list_length).map(|problem| at_line(line, problem)),
            Err(problem) => Some(problem),
        };
        match fault {
            Some(problem) => self.send(line, DocumentContent::Fault(problem)),
            None => Ok(()),
        }
    }

    fn send(&mut self, line: usize, content: DocumentContent) -> Result<(), ReadingStop> {
        let document =
            Document { file: self.file.clone(), line, number: self.number, content, item_type: self.item_type.clone() };
        match (self.emit)(document) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(ReadingStop::Cancelled),
        }
    }
}
