//! What a run says about the side reads that it could not make. The objects' own notes say which were affected.

use super::memo::lock;
use super::run::Run;
use crate::analysis::surroundings::Gap;
use crate::model::reading::Miss;
use crate::report::{Notice, gap};

impl Run {
    /// A failed read is an error. A forbidden one is a warning, since one that a verdict needs does not come here.
    pub(super) fn tell(&self, Gap { sought, miss }: &Gap) {
        let (Miss::Forbidden(cause) | Miss::Failed(cause)) = miss else { return };
        let problem = gap::problem(sought, cause);

        let is_forbidden = matches!(miss, Miss::Forbidden(_));
        let topic = if is_forbidden { gap::loss(sought) } else { problem.message.clone() };
        if !lock(&self.gaps_told).insert(topic) {
            return;
        }

        if is_forbidden {
            self.audience.notice(Notice::Warning(problem.message));
        } else {
            self.problem(problem);
        }
    }
}
