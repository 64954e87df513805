//! The `findings` key, and a scan's top-level `summary`.

use serde_json::{Value, json};

use super::report::{CensusRow, FindingReport, ScanSummary};
use crate::model::Named;
use crate::output::json::{AcceptanceJson, texts};

pub fn keys(findings: &[FindingReport]) -> Value {
    json!({"findings": findings.iter().map(finding).collect::<Value>()})
}

fn finding(finding: &FindingReport) -> Value {
    let mut managers: Vec<_> = finding.managers.iter().map(|owner| &owner.manager).collect();
    managers.dedup();

    let mut record = json!({
        "code": finding.code.name(),
        "message": finding.message,
        "managers": managers,
        "paths": texts(&finding.paths),
        "next": finding.next,
    });
    let acceptance = json!(finding.accepted.as_ref().map(AcceptanceJson::of));
    for (key, value) in acceptance.as_object().into_iter().flatten() {
        record[key] = value.clone();
    }
    record
}

pub fn summary(summary: &ScanSummary) -> Value {
    let managers: Value = summary.managers.iter().map(census_row).collect();
    let mut record = json!({"objects": summary.objects, "managers": managers, "unseen": summary.unseen});
    if summary.accepted > 0 {
        record["accepted"] = summary.accepted.into();
    }
    record
}

fn census_row(CensusRow { manager, objects, fields }: &CensusRow) -> Value {
    let mut row =
        json!({"manager": manager.manager, "class": manager.class.name(), "objects": objects, "fields": fields});
    if let Some(time) = manager.time {
        row["time"] = time.to_string().into();
    }
    row
}
