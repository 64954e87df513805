//! EKS's events in CloudWatch Logs: from `filter-log-events` or `get-log-events`, a subscription, or Logs Insights.

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};
use super::stored_line::read_stored_line;

/// Each of Insights' `results` is itself a list, of fields.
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
