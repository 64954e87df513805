//! Reads EKS audit events from CloudWatch Logs: the output of `filter-log-events` or `get-log-events`, a subscription,
//! or a Logs Insights query. Each event is a string in the record's message.

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};
use super::stored_line::read_stored_line;

/// The keys that hold lists of records. In Logs Insights, each of the `results` is itself a list of fields.
pub const LISTS: [&str; 3] = ["events", "logEvents", "results"];

pub fn fits(record: &LogRecord) -> bool {
    record.has("message") || record.has("field")
}

pub fn read(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    match &*record.text("field")? {
        "" => read_stored_line(&record.text("message")?, collector),
        "@message" => read_stored_line(&record.text("value")?, collector),
        _ => Ok(()),
    }
}
