//! Prints a manifest as one YAML document. One with a hidden value gets a kind that no server has, so that it cannot
//! be applied.

use serde_json::Value;

use crate::model::object::Identity;
use crate::output::notice::Notice;
use crate::output::printer::{Cell, Page};
use crate::output::report::{Body, Report};
use crate::output::{block, json};
use crate::redact::{Redacted, Secrets};
use crate::report::ReportBuilder;
use crate::run::filter::Filter;

const PART_OF_MANAGER: &str = "# Only a part of the object. Apply it with --server-side, and under its manager's name.";
const PART_OF_FIELDS: &str = "# Only a part of the object. An apply by its deployer would delete the rest.";

pub(super) struct ManifestReport {
    manifest: Redacted<Value>,
    has_hidden_values: bool,
    /// A warning against applying it as if it were whole.
    comment: Option<&'static str>,
}

impl ManifestReport {
    pub fn new(builder: &ReportBuilder, manifest: &Value, filter: &Filter) -> Self {
        let redacted = builder.redactor.manifest(manifest);
        let comment = match (filter.managers.is_empty(), filter.fields.is_empty()) {
            (true, true) => None,
            (false, true) => Some(PART_OF_MANAGER),
            (_, false) => Some(PART_OF_FIELDS),
        };
        Self { has_hidden_values: redacted.value() != Some(manifest), manifest: redacted, comment }
    }

    /// The output usually goes to a file, so this is said on standard error too.
    pub fn warning(&self, id: &Identity) -> Option<Notice> {
        let text = format!("{id} has hidden values, so its manifest cannot be applied. --show-secrets prints them.");
        self.has_hidden_values.then_some(Notice::Warning(text))
    }
}

impl Body for ManifestReport {
    fn write_yaml(&self, page: &mut Page, report: &Report, _: Secrets) {
        page.line(0, Cell::plain("---"));
        self.comment.into_iter().for_each(|comment| page.line(0, Cell::detail(comment)));

        for line in block::lines(&self.manifest) {
            if self.has_hidden_values && line.starts_with("kind: ") {
                let kind = Cell::plain(block::redacted_kind(&report.id.kind));
                page.row(0, &[kind, Cell::detail(block::REDACTED_COMMENT)], &[0]);
            } else {
                page.line(0, Cell::plain(line));
            }
        }
    }

    fn to_json(&self, _: &Report) -> String {
        json::line(&self.manifest.value())
    }
}
