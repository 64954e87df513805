//! The lines that open a plan: what is deployed, what that comes to, and why a release is refused.

use super::refusal::sentence;
use crate::deployers::hook::ReleaseAction;
use crate::deployers::release::Release;
use crate::deployers::release::next_deploy::Refusal;
use crate::model::object::Identity;
use crate::model::problem::counted;
use crate::output::printer::Style;
use crate::output::report::{ReleaseReport, Summary};
use crate::output::writer::TextWriter;

/// How many refusals are spelled out. Each object's own report has its reason too.
const MAX_REASONS: usize = 3;

pub struct Heading {
    line: String,
    reasons: Vec<String>,
    /// The objects that `reasons` name.
    explained: Vec<Identity>,
}

impl Heading {
    pub fn of_objects(objects: &str, counts: &str) -> Self {
        Self { line: format!("{objects}: {counts}"), reasons: Vec::new(), explained: Vec::new() }
    }

    /// `counts` is what the deploy does if it is not refused.
    pub fn of_release(release: &dyn Release, action: ReleaseAction, refusals: &[Refusal], counts: &str) -> Self {
        let title = ReleaseReport::of(release).title;
        let revisions = match release.next_revision() {
            _ if action == ReleaseAction::Install => ", first install".into(),
            Some(number) => format!(" -> {number}"),
            None => String::new(),
        };
        let outcome = match refusals {
            [] => counts.into(),
            _ => format!("REFUSED, so {} writes nothing", release.tool().title),
        };

        let mut reasons: Vec<_> = refusals.iter().take(MAX_REASONS).map(|one| sentence(one, release)).collect();
        if refusals.len() > MAX_REASONS {
            reasons.push(format!("And {}.", counted(refusals.len() - MAX_REASONS, "more reason")));
        }
        let explained = refusals.iter().take(MAX_REASONS).filter_map(Refusal::object).cloned().collect();
        Self { line: format!("{title}{revisions}: {outcome}"), reasons, explained }
    }

    pub fn is_refusal(&self) -> bool {
        !self.reasons.is_empty()
    }

    pub fn explains(&self, id: &Identity) -> bool {
        self.explained.contains(id)
    }

    /// The value of `refusal` in JSON.
    pub fn refusal(&self) -> Option<String> {
        self.is_refusal().then(|| self.reasons.join(" "))
    }
}

impl Summary for Vec<Heading> {
    fn write_view(&self, out: &mut dyn TextWriter) {
        for Heading { line, reasons, .. } in self {
            out.heading(line);
            reasons.iter().for_each(|reason| out.paragraph(2, "- ", Style::Failure, reason));
        }
    }
}
