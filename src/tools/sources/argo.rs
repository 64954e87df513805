//! The sources of an Argo CD Application.

use serde_json::Value;

use super::address::RepositoryAddress;
use super::chain::{CarrierTool, SourceStep, text};
use crate::model::object::Object;

pub fn installs_chart(application: &Object) -> bool {
    steps(application).iter().all(|step| step.chart.is_some())
}

/// One for each source that gives manifests, and always at least one.
pub fn steps(application: &Object) -> Vec<SourceStep> {
    let mut steps: Vec<_> = synced_sources(&application.body)
        .into_iter()
        .filter(|(source, _)| source.is_object() && !only_lends_files(source))
        .map(|(source, revision)| SourceStep {
            repository: source["repoURL"].as_str().map(RepositoryAddress::new),
            directory: text(&source["path"]),
            chart: text(&source["chart"]),
            revision: text(revision),
            ..SourceStep::named(CarrierTool::ArgoCd, &application.id)
        })
        .collect();

    match steps.len() {
        0 => steps.push(SourceStep::named(CarrierTool::ArgoCd, &application.id)),
        1 => {}
        _ => steps.iter_mut().for_each(|step| step.is_guess = true),
    }
    steps
}

fn only_lends_files(source: &Value) -> bool {
    source["ref"].is_string() && text(&source["path"]).is_none() && text(&source["chart"]).is_none()
}

/// Each source with the revision that is deployed.
fn synced_sources(application: &Value) -> Vec<(&Value, &Value)> {
    let (spec, status) = (&application["spec"], &application["status"]);
    if let Some(hydrator) = spec.get("sourceHydrator") {
        return vec![(&hydrator["drySource"], &Value::Null)];
    }

    // An application that is out of sync was compared with a revision that it does not run.
    let last_sync = status["history"].as_array().and_then(|history| history.last());
    let synced = if status["sync"]["status"] == "Synced" { Some(&status["sync"]) } else { last_sync };
    let synced = synced.unwrap_or(&Value::Null);

    match spec["sources"].as_array().filter(|sources| !sources.is_empty()) {
        Some(sources) => sources.iter().zip(0..).map(|(source, at)| (source, &synced["revisions"][at])).collect(),
        None => vec![(&spec["source"], &synced["revision"])],
    }
}
