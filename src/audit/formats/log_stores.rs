//! Reads the log stores that keep each audit event as a line of text inside their own record:
//!
//! - CloudWatch Logs, for EKS: the output of `filter-log-events` or `get-log-events`, a subscription, or a Logs
//!   Insights query. The event is the record's message.
//! - CloudWatch's export to S3, which puts a time and a space before each message.
//! - Loki, as `logcli query -o jsonl` prints it. The event is in `line`.
//! - `oc adm node-logs`, which puts the node's name and a space before each event.

use jiff::Timestamp;

use super::event;
use crate::audit::collector::WriteCollector;
use crate::audit::record::{DamagedRecord, LogRecord};

/// A store may also hold lines from other programs. Those are skipped, and not counted as damage.
pub fn read_stored_line(line: &str, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    if event::skip_if_irrelevant(line.as_bytes(), collector) {
        return Ok(());
    }

    let is_part_of_event = || line.contains("\"auditID\"") || line.contains("\"stageTimestamp\"");
    match LogRecord::parse(line.as_bytes()) {
        Ok(record) if event::fits(&record) => event::read(&record, collector),
        Err(damage) if line.trim_start().starts_with('{') => Err(damage),
        _ if is_part_of_event() => Err(DamagedRecord),
        _ => Ok(()),
    }
}

/// The keys that hold lists of records. In Logs Insights, each of the `results` is itself a list of fields.
pub const CLOUDWATCH_LISTS: [&str; 3] = ["events", "logEvents", "results"];

pub fn fits_cloudwatch(record: &LogRecord) -> bool {
    record.has("message") || record.has("field")
}

pub fn read_cloudwatch(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    match &*record.text("field")? {
        "" => read_stored_line(&record.text("message")?, collector),
        "@message" => read_stored_line(&record.text("value")?, collector),
        _ => Ok(()),
    }
}

pub fn fits_loki(record: &LogRecord) -> bool {
    record.has("line")
}

pub fn read_loki(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    read_stored_line(&record.text("line")?, collector)
}

/// The message, if the line is from an export to S3.
pub fn exported_message(line: &[u8]) -> Option<&[u8]> {
    let length = line.iter().take_while(|byte| byte.is_ascii_digit() || b"-:.TZ".contains(byte)).count();
    let message = line[length..].strip_prefix(b" ")?;
    str::from_utf8(&line[..length]).ok()?.parse::<Timestamp>().ok().map(|_| message)
}

/// How many bytes come before the event, if the line starts with a node's name.
pub fn node_prefix(line: &[u8]) -> Option<usize> {
    let name = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte)).count();
    (name > 0 && line[name..].starts_with(b" {")).then_some(name + 1)
}
