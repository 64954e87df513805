//! Reads an audit event that a log store keeps as a string inside its own record, as CloudWatch, AKS and Loki do.

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};
use super::{event, skim};

/// A store may also hold lines from other programs. Those are skipped, and not counted as damage.
pub fn read_stored_line(line: &str, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    if skim::passes_over(line.as_bytes(), collector) {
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
