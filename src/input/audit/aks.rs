//! Reads AKS diagnostic records, alone or in a batch from an Event Hub. The audit event is a string in
//! `properties.log`.

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};
use super::stored_line::read_stored_line;

pub const LISTS: [&str; 1] = ["records"];

pub fn fits(record: &LogRecord) -> bool {
    record.has("properties")
}

pub fn read(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    if !matches!(&*record.text("category")?, "kube-audit" | "kube-audit-admin" | "") {
        return Ok(());
    }
    let line = record.child("properties")?.owned_text("log")?.ok_or(DamagedRecord)?;
    read_stored_line(&line, collector)
}
