//! One JSON object from a log. Its keys are parsed, but each value stays as text until a reader asks for it. Most of an
//! event's bytes are request and response bodies, and most of those are never needed.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The error for a record that is truncated, or lacks what its format requires.
pub struct DamagedRecord;

impl From<serde_json::Error> for DamagedRecord {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

/// The keys of a JSON object, each with its unparsed value.
pub struct LogRecord<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

/// A string that is only copied if it has escapes.
#[derive(Deserialize)]
struct BorrowedText<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> LogRecord<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self, DamagedRecord> {
        Ok(serde_json::from_str(str::from_utf8(text).map_err(|_| DamagedRecord)?)?)
    }

    /// A null counts as absent.
    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        let (_, value) = self.0.iter().find(|(name, _)| name == key)?;
        (value.get() != "null").then_some(*value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn optional<T: Deserialize<'a>>(&self, key: &str) -> Result<Option<T>, DamagedRecord> {
        Ok(self.raw(key).map(|value| serde_json::from_str(value.get())).transpose()?)
    }

    /// Empty if the key is absent.
    pub fn child(&self, key: &str) -> Result<Self, DamagedRecord> {
        Ok(self.optional(key)?.unwrap_or(Self(Vec::new())))
    }

    /// Empty if the key is absent.
    pub fn text(&self, key: &str) -> Result<Cow<'a, str>, DamagedRecord> {
        Ok(self.optional::<BorrowedText>(key)?.map(|text| text.0).unwrap_or_default())
    }

    /// `None` if the key is absent or its text is empty.
    pub fn owned_text(&self, key: &str) -> Result<Option<String>, DamagedRecord> {
        Ok(self.optional::<String>(key)?.filter(|text| !text.is_empty()))
    }

    /// A time without a zone is read as UTC, because some log stores drop the zone.
    pub fn time(&self, key: &str) -> Result<Timestamp, DamagedRecord> {
        let text = self.text(key)?;
        let time = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
        time.map_err(|_| DamagedRecord)
    }
}

impl<'de> Deserialize<'de> for LogRecord<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(LogRecordVisitor)
    }
}

struct LogRecordVisitor;

impl<'de> Visitor<'de> for LogRecordVisitor {
    type Value = LogRecord<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(20);
        while let Some((BorrowedText(key), value)) = map.next_entry()? {
            fields.push((key, value));
        }
        Ok(LogRecord(fields))
    }
}
