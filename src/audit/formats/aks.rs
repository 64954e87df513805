//! Reads the three forms in which Azure keeps the audit log of AKS.
//!
//! A diagnostic record, alone or in a batch from an Event Hub, has the audit event as a string in `properties.log`. A
//! row of the Log Analytics tables AKSAudit and AKSAuditAdmin spreads the event over columns, so we put it back
//! together and pass it to the ordinary reader. A row of the older table AzureDiagnostics has the event in `log_s`.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::event;
use super::log_stores::read_stored_line;
use crate::audit::collector::WriteCollector;
use crate::audit::record::{DamagedRecord, LogRecord};

pub const LISTS: [&str; 1] = ["records"];

pub fn fits(record: &LogRecord) -> bool {
    record.has("properties")
}

pub fn read(record: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    if !is_audit_category(&record.text("category")?) {
        return Ok(());
    }
    let line = record.child("properties")?.owned_text("log")?.ok_or(DamagedRecord)?;
    read_stored_line(&line, collector)
}

pub fn fits_diagnostics_table(row: &LogRecord) -> bool {
    row.has("log_s") || (row.has("Category") && row.has("TimeGenerated"))
}

/// The table holds the logs of all of a workspace's resources.
pub fn read_diagnostics_table(row: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    if !is_audit_category(&row.text("Category")?) {
        return Ok(());
    }
    read_stored_line(&row.owned_text("log_s")?.ok_or(DamagedRecord)?, collector)
}

/// A query can leave the category out.
fn is_audit_category(category: &str) -> bool {
    matches!(category, "kube-audit" | "kube-audit-admin" | "")
}

/// The query API returns tables, in which each row is a list of cells without names.
pub const TABLE_LISTS: [&str; 2] = ["tables", ROWS];
pub const ROWS: &str = "rows";

/// Each column, and its key in an event.
const TEXT_COLUMNS: [(&str, &str); 6] = [
    ("AuditId", "auditID"),
    ("Verb", "verb"),
    ("RequestUri", "requestURI"),
    ("UserAgent", "userAgent"),
    ("RequestReceivedTime", "requestReceivedTimestamp"),
    ("StageReceivedTime", "stageTimestamp"),
];
const JSON_COLUMNS: [(&str, &str); 6] = [
    ("User", "user"),
    ("ObjectRef", "objectRef"),
    ("ResponseStatus", "responseStatus"),
    ("RequestObject", "requestObject"),
    ("ResponseObject", "responseObject"),
    ("Annotations", "annotations"),
];

pub fn fits_table(record: &LogRecord) -> bool {
    record.has("Verb") && record.has("RequestReceivedTime")
}

pub fn read_table(row: &LogRecord, collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    let mut cells = Vec::new();
    for (column, key) in JSON_COLUMNS {
        cells.extend(json_cell(row, column)?.map(|cell| (key, cell)));
    }

    let texts = TEXT_COLUMNS.iter().filter_map(|&(column, key)| Some((key.into(), row.raw(column)?)));
    let structures = cells.iter().map(|(key, cell)| ((*key).into(), &**cell));
    let event = LogRecord(texts.chain(structures).collect());

    // A query can leave out any column. Such a row counts as damaged: without the URI, a dry run would look like a
    // write.
    let lacks_status = !event.has("responseStatus") && row.text("Stage")? != "RequestReceived";
    if lacks_status || !event.has("requestURI") || !event.has("user") {
        return Err(DamagedRecord);
    }
    event::read(&event, collector)
}

/// Exports give a structured cell either as JSON or as a string of JSON. Other text, such as `None`, means no value.
fn json_cell<'a>(row: &LogRecord<'a>, column: &str) -> Result<Option<Cow<'a, RawValue>>, DamagedRecord> {
    let Some(cell) = row.raw(column) else { return Ok(None) };
    if !cell.get().starts_with('"') {
        return Ok(Some(Cow::Borrowed(cell)));
    }

    let text = row.text(column)?;
    if !text.starts_with(['{', '[']) {
        return Ok(None);
    }
    Ok(Some(Cow::Owned(RawValue::from_string(text.into())?)))
}

#[derive(Deserialize)]
pub struct AksColumn {
    name: String,
}

/// Reads a table's columns from `head`, which is the table's text up to the bracket that opens its rows.
pub fn columns(head: &[u8]) -> Vec<AksColumn> {
    let table = [head, b"]}"].concat();
    LogRecord::parse(&table).and_then(|table| table.optional("columns")).ok().flatten().unwrap_or_default()
}

pub fn read_cells(text: &[u8], columns: &[AksColumn], collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    let cells: Vec<&RawValue> = serde_json::from_slice(text)?;
    let names = columns.iter().map(|column| column.name.as_str().into());
    let row = LogRecord(names.zip(cells).collect());

    if fits_diagnostics_table(&row) && !fits_table(&row) {
        return read_diagnostics_table(&row, collector);
    }
    if fits_table(&row) { read_table(&row, collector) } else { Err(DamagedRecord) }
}
