//! The commands that end the answer on a field that was edited by hand.

use serde::Serialize;

use crate::commands::drift::keep::KeepTrial;
use crate::commands::drift::{BUT, DriftChange, KEEP, PUT_BACK, WayBack, with_hand_edits};
use crate::model::selector::Selector;
use crate::output::printer::{Page, Style};
use crate::report::ReportBuilder;
use crate::report::next_step::NextStep;
use crate::run::context::ObjectContext;

const WITH_SAME_MANIFESTS: &str =
    "give the same manifests, and this path as --field, to `kubectl owners fix --revert`.";
const NEEDS_MANIFEST: &str = "`kubectl owners fix --revert` needs its manifest, given with -f or -k.";

#[derive(Clone, Default, Serialize)]
pub struct NextSteps {
    #[serde(skip_serializing_if = "Option::is_none")]
    revert: Option<String>,
    /// Why there is no such command.
    #[serde(skip)]
    no_revert: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keep: Option<String>,
    #[serde(skip)]
    keep_caution: Option<&'static str>,
    #[serde(skip)]
    no_keep: Option<String>,
}

impl NextSteps {
    /// The revert of this change alone is played, since it may need another to be valid.
    pub fn of(context: &ObjectContext, change: &DriftChange, builder: &ReportBuilder) -> Self {
        let path = change.path();
        let field = [Selector::new(&path.to_string())];
        let mut keep = KeepTrial::new(context.run);
        let (way_back, kept) = with_hand_edits(context, &field, |edits| (WayBack::of(edits), keep.add(edits)));

        // Our commands on one object do not name its manifests.
        let has_file = context.manifest.is_some();
        let mut steps = Self::default();
        match way_back {
            WayBack::Revert(_) if has_file => steps.no_revert = Some(WITH_SAME_MANIFESTS.into()),
            WayBack::Revert(_) => steps.revert = Some(builder.command(&NextStep::RevertFields(vec![path.clone()]))),
            WayBack::NeedsManifest => steps.no_revert = Some(NEEDS_MANIFEST.into()),
            WayBack::Refused { reason, .. } => {
                steps.no_revert = Some(format!("no command for this field alone, as {reason}."))
            }
            WayBack::NoHandEdits => {}
        }
        if let Some(obstacle) = kept.obstacle {
            steps.no_keep = Some(format!("{obstacle}."));
        } else if kept.has_any && !has_file {
            steps.keep = Some(builder.command(&NextStep::Keep(keep.flags(), Some(path.clone()))));
            steps.keep_caution = keep.caution();
        }
        steps
    }

    pub fn write(&self, page: &mut Page) {
        self.revert.iter().for_each(|command| page.command(2, PUT_BACK, command));
        self.no_revert.iter().for_each(|reason| page.paragraph(2, PUT_BACK, Style::Plain, reason));
        self.keep.iter().for_each(|command| page.command(2, KEEP, command));
        self.keep_caution.iter().for_each(|caution| page.paragraph(2, BUT, Style::Plain, caution));
        self.no_keep.iter().for_each(|reason| page.paragraph(2, KEEP, Style::Plain, reason));
    }
}
