//! The fast path: skips an irrelevant event without parsing it. Nearly all events in a log are reads, or writes to
//! other objects.
//!
//! This works only on a line in the API server's own key order, where the verb, user and object come before the bodies
//! and the times come after them. Quotes inside strings are escaped, so the first match of an early key, and the last
//! match of a late one, belong to the event itself. Any other line is left to the parser.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::{Finder, FinderRev};

use super::collector::WriteCollector;
use super::event;
use super::record::LogRecord;

const EVENT_PREFIX: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":""#;

static AUDIT_GROUP: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""audit.k8s.io/v1""#));
static VERB: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","verb":""#));
static OBJECT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","objectRef":"#));
static RECEIVED: LazyLock<FinderRev> = LazyLock::new(|| FinderRev::new(r#","requestReceivedTimestamp":""#));

/// Returns true if the line is an irrelevant event. It has then been counted, and needs no parsing.
pub fn passes_over(line: &[u8], collector: &mut WriteCollector) -> bool {
    let Some(received) = time_if_irrelevant(line, collector) else { return false };
    collector.count_event(received);
    true
}

fn time_if_irrelevant(line: &[u8], collector: &WriteCollector) -> Option<Timestamp> {
    let fields = line.trim_ascii_end().strip_prefix(EVENT_PREFIX)?.strip_suffix(b"}")?;
    // A truncated line can have the next event joined to it.
    if AUDIT_GROUP.find(fields).is_some() {
        return None;
    }

    let time_starts = RECEIVED.rfind(fields)? + RECEIVED.needle().len();
    let received = up_to_quote(&fields[time_starts..])?.parse().ok()?;
    if !event::is_write(up_to_quote(after(&VERB, fields)?)?) {
        return Some(received);
    }

    let reference = leading_record(after(&OBJECT, fields)?)?;
    let (object, subresource) = (event::object_of(&reference).ok()?, reference.owned_text("subresource").ok()?);
    let may_matter = object.name.is_empty() || collector.wants(&object, subresource.as_deref(), received);
    (!may_matter).then_some(received)
}

fn after<'a>(key: &Finder, text: &'a [u8]) -> Option<&'a [u8]> {
    Some(&text[key.find(text)? + key.needle().len()..])
}

fn up_to_quote(text: &[u8]) -> Option<&str> {
    str::from_utf8(&text[..memchr::memchr(b'"', text)?]).ok()
}

fn leading_record(text: &[u8]) -> Option<LogRecord<'_>> {
    serde_json::Deserializer::from_slice(text).into_iter().next()?.ok()
}
