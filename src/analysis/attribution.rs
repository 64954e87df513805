//! Turns a field's manager into the requests, and so the users, that can have written it.

use jiff::Timestamp;
use serde_json::Value;

use crate::apply::stored::likeness::{Likeness, likeness};
use crate::model::audit::Write;
use crate::model::entry::Entry;
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;

pub struct Request {
    pub write: Write,
    /// It is the write that the entry's time records.
    pub is_last_write: bool,
    /// Its logged body sets the field to its present value.
    pub sets_value: bool,
}

/// The logged writes to this object, oldest first. Those to an earlier object of its name are left out.
pub fn history<'w>(object: &Object, plural: Option<&str>, writes: &'w [Write]) -> Vec<&'w Write> {
    let id = &object.id;
    let created = object.metadata("creationTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
    let is_about = |write: &&Write| {
        (&write.name, write.group.as_str()) == (&id.name, id.group())
            && plural.map_or_else(|| id.has_plural(&write.resource), |plural| plural == write.resource)
            && (id.namespace.is_none() || id.namespace == write.namespace)
            && Some(write.finished) >= created
    };
    let mut history: Vec<_> = writes.iter().filter(is_about).collect();
    history.sort_by_key(|write| write.received);
    // Rotated logs can overlap.
    history.dedup_by(|a, b| (a.received, &a.user, &a.verb) == (b.received, &b.user, &b.verb));
    history
}

/// The requests that can have given `path` its `value` under `entry`, or with none by scaling, newest first.
///
/// An entry's time is that of its manager's last write to any field, so every earlier write under
/// the same name fits too, unless a body or the rest of the history rules it out.
pub fn requests(
    history: &[&Write],
    entry: Option<&Entry>,
    path: &Path,
    value: Option<&Value>,
    ty: Type,
) -> Vec<Request> {
    let time = entry.and_then(|entry| entry.owner.time).map(Timestamp::as_second);
    let is_theirs = |write: &Write| match entry {
        Some(entry) => write.manager == entry.owner.manager && write.subresource == entry.owner.subresource,
        None => write.subresource.as_deref() == Some("scale"),
    };
    let request = |write: &&Write| Request {
        write: (*write).clone(),
        is_last_write: time
            .is_some_and(|time| (write.received.as_second()..=write.finished.as_second()).contains(&time)),
        sets_value: false,
    };
    let in_time =
        history.iter().filter(|write| is_theirs(write) && time.is_none_or(|time| write.received.as_second() <= time));
    let mut fitting: Vec<Request> = Vec::new();
    for mut request in in_time.map(request) {
        match value.map_or(Said::Unknown, |value| said(&request.write, path, value, ty)) {
            Said::Same => request.sets_value = true,
            // Whatever came before was overwritten by this.
            Said::Other => {
                fitting.clear();
                continue;
            }
            Said::Nothing if request.write.verb != "create" => continue,
            Said::Nothing | Said::Unknown => {}
        }
        fitting.push(request);
    }
    // A create that omits the field can only have brought about its default.
    if fitting.iter().any(|request| request.sets_value) {
        fitting.retain(|request| request.sets_value || request.write.request.is_none());
    }
    // If the entry holds only this field, and nobody has taken anything from it since, its last write was to this field.
    let last = fitting.iter().find(|request| request.is_last_write).map(|request| request.write.received);
    let by_others_since =
        |last| history.iter().any(|w| w.received > last && !is_theirs(w) && w.subresource.as_deref() != Some("status"));
    if entry.is_some_and(|entry| entry.fields.leaf_count() == 1) && last.is_some_and(|last| !by_others_since(last)) {
        fitting.retain(|request| request.is_last_write);
    }
    fitting.reverse();
    fitting
}

/// What a request's body says about one field.
enum Said {
    Same,
    Other,
    Nothing,
    Unknown,
}

fn said(write: &Write, path: &Path, value: &Value, ty: Type) -> Said {
    let compare = |sent: Option<&Value>| match sent {
        None => Said::Nothing,
        Some(sent) if likeness(sent, value, ty) < Likeness::Different => Said::Same,
        // A patch can merge into a map or list, and admission can rewrite what was sent.
        Some(_) if value.is_object() || value.is_array() => Said::Unknown,
        Some(_) => Said::Other,
    };
    let scaled = Path::of(&["spec", "replicas"]);
    let path = if write.subresource.as_deref() == Some("scale") { &scaled } else { path };
    let stored = write
        .response
        .as_ref()
        .filter(|response| response["kind"] != "Status")
        .and_then(|response| path.find(response));
    let sent = match &write.request {
        None => Said::Unknown,
        Some(Value::Array(operations)) => {
            let of_operation = |operation: &Value| match below_pointer(operation["path"].as_str()?, path)? {
                _ if operation["op"] == "test" => None,
                (rest, is_exact) => match compare(Path(rest.to_vec()).find(&operation["value"])) {
                    Said::Same => Some(Said::Same),
                    Said::Other if is_exact => Some(Said::Other),
                    _ => Some(Said::Unknown),
                },
            };
            operations.iter().rev().find_map(of_operation).unwrap_or(Said::Nothing)
        }
        Some(body) if body.get("stringData").is_some() => Said::Unknown,
        Some(body) => compare(path.find(body)),
    };
    match (sent, stored.map(|stored| compare(Some(stored)))) {
        (_, Some(Said::Other)) => Said::Other,
        (Said::Other, Some(Said::Same)) => Said::Unknown,
        (sent, _) => sent,
    }
}

/// What is left of `path` below a JSON pointer, if the pointer can lead into it. A list index may
/// have meant any item at the time, so a pointer with one is not exact.
fn below_pointer<'p>(pointer: &str, path: &'p [Element]) -> Option<(&'p [Element], bool)> {
    let tokens: Vec<_> = pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~")).collect();
    let leads_there = tokens.iter().zip(path).all(|(token, element)| element.name().is_none_or(|name| name == token));
    let (passed, rest) = path.split_at(tokens.len().min(path.len()));
    leads_there.then(|| (rest, tokens.len() <= path.len() && !passed.iter().any(Element::is_item)))
}
