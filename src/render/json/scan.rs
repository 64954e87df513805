//! The `findings` key, and a scan's top-level `summary`.

use serde_json::{Value, json};

use super::parts::texts;
use crate::model::named::Named;
use crate::report::scan::{CensusRow, FindingReport, ScanSummary};

pub fn keys(findings: &[FindingReport]) -> Value {
    json!({"findings": findings.iter().map(finding).collect::<Value>()})
}

fn finding(finding: &FindingReport) -> Value {
    let mut managers: Vec<_> = finding.managers.iter().map(|owner| &owner.manager).collect();
    managers.dedup();

    json!({
        "code": finding.code.name(),
        "message": finding.message,
        "managers": managers,
        "paths": texts(&finding.paths),
        "next": finding.next,
    })
}

pub fn summary(summary: &ScanSummary) -> Value {
    let managers: Value = summary.managers.iter().map(census_row).collect();
    json!({"objects": summary.objects, "managers": managers, "unseen": summary.unseen})
}

fn census_row(CensusRow { manager, objects, fields }: &CensusRow) -> Value {
    let mut row =
        json!({"manager": manager.manager, "class": manager.class.name(), "objects": objects, "fields": fields});
    if let Some(time) = manager.time {
        row["time"] = time.to_string().into();
    }
    row
}
