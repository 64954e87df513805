//! The lines that open the plan of a release: its name, its revisions, what the deploy comes to, and why it is refused.

use super::refusal::sentence;
use crate::deployers::hook::ReleaseAction;
use crate::deployers::release::Release;
use crate::deployers::release::next_deploy::Refusal;
use crate::model::problem::counted;
use crate::output::printer::Style;
use crate::output::report::{ReleaseReport, Summary};
use crate::output::writer::TextWriter;

/// How many refusals are spelled out. Each object's own report has its reason too.
const MAX_REASONS: usize = 3;

pub struct Heading {
    line: String,
    reasons: Vec<String>,
}

impl Heading {
    /// `counts` is what the deploy does if it is not refused.
    pub fn new(release: &dyn Release, action: ReleaseAction, refusals: &[Refusal], counts: &str) -> Self {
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
        Self { line: format!("{title}{revisions}: {outcome}"), reasons }
    }

    /// The value of `refusal` in JSON.
    pub fn refusal(&self) -> Option<String> {
        (!self.reasons.is_empty()).then(|| self.reasons.join(" "))
    }
}

impl Summary for Heading {
    fn write_view(&self, out: &mut dyn TextWriter) {
        out.heading(&self.line);
        self.reasons.iter().for_each(|reason| out.paragraph(2, "- ", Style::Failure, reason));
    }
}
