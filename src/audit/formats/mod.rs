//! The list of audit log formats. Each format has a `fits` function, which recognises a record by its keys, and a
//! `read` function. To support a new log store, add its module to the lists here.

pub mod aks;
pub mod event;
mod gke;
pub mod log_stores;

use super::collector::WriteCollector;
use super::record::{DamagedRecord, LogRecord};

type RecordTest = fn(&LogRecord) -> bool;
pub type RecordReader = fn(&LogRecord, &mut WriteCollector) -> Result<(), DamagedRecord>;

/// The reader of the first format that fits the record.
pub fn reader_for(record: &LogRecord) -> Option<RecordReader> {
    let readers: [(RecordTest, RecordReader); 7] = [
        (event::fits, event::read),
        (gke::fits, gke::read),
        (aks::fits_table, aks::read_table),
        (aks::fits_diagnostics_table, aks::read_diagnostics_table),
        (aks::fits, aks::read),
        (log_stores::fits_loki, log_stores::read_loki),
        (log_stores::fits_cloudwatch, log_stores::read_cloudwatch),
    ];
    readers.into_iter().find_map(|(fits, read)| fits(record).then_some(read))
}

/// Whether some format keeps a list of records under this key, as an EventList does under `items`.
pub fn holds_records(key: &str) -> bool {
    let lists: [&[&str]; 5] =
        [&event::LISTS, &log_stores::CLOUDWATCH_LISTS, &aks::LISTS, &aks::TABLE_LISTS, &gke::LISTS];
    lists.iter().any(|keys| keys.contains(&key))
}

pub fn read_record(text: &[u8], collector: &mut WriteCollector) -> Result<(), DamagedRecord> {
    let record = LogRecord::parse(text)?;
    reader_for(&record).ok_or(DamagedRecord)?(&record, collector)
}
