//! Reads audit records from YAML documents, which is what `gcloud logging read` prints by default. Each record is
//! converted to JSON, and goes to the same readers as the records of a JSON log.

use std::io::Read;
use std::ops::ControlFlow;

use serde_json::Value;

use super::collector::WriteCollector;
use super::wrappers;
use crate::input::split::split;
use crate::input::unparsed::DocumentContent;
use crate::model::problem::Problem;

const TYPICAL_KEYS: [&[u8]; 3] = [b"insertId:", b"protoPayload:", b"auditID:"];
const LINES_TO_INSPECT: usize = 200;

/// Looks for a typical key at the start of an early line. The first line alone is not enough, because a fragment of a
/// JSON log can start with anything.
pub fn is_yaml(start: &[u8]) -> bool {
    let lines = start.split(|&byte| byte == b'\n').take(LINES_TO_INSPECT).map(<[u8]>::trim_ascii_start);
    let mut contents = lines.take_while(|line| !line.starts_with(b"{")).map(without_dash);
    contents.any(|line| TYPICAL_KEYS.iter().any(|key| line.starts_with(key)))
}

fn without_dash(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"- ").unwrap_or(line)
}

pub fn read(text: impl Read, collector: &mut WriteCollector) -> Result<(), Problem> {
    let mut outcome = Ok(());
    _ = split("", text, &mut |document| {
        match (&document.content, document.value()) {
            (DocumentContent::Fault(problem), _) => outcome = Err(problem.clone()),
            (_, Ok(Value::Array(records))) => records.iter().for_each(|record| read_record(record, collector)),
            (_, Ok(record)) => read_record(&record, collector),
            (_, Err(_)) => collector.count_damage(),
        }
        ControlFlow::Continue(())
    });
    outcome
}

fn read_record(record: &Value, collector: &mut WriteCollector) {
    if wrappers::read_record(record.to_string().as_bytes(), collector).is_err() {
        collector.count_damage();
    }
}
