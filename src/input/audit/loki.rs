//! Reads Loki's records, as `logcli query -o jsonl` prints them. The audit event is a string in `line`.

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};
use super::stored_line::read_stored_line;

pub fn fits(record: &LogRecord) -> bool {
    record.has("line")
}

pub fn read(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    read_stored_line(&record.text("line")?, collector)
}
