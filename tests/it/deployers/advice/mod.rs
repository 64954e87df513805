//! Each test does what our advice says, deploys again, and checks that what was promised happened, and nothing else.

mod conflicts;
mod findings;
mod scaling;
mod transfers;

use serde_json::Value;

use super::case::{Answer, Deployed};
use crate::support::leaves::changes_between;
use crate::support::tools::Tool::{self, *};

/// The tools that go by ownership, so that moving it changes what they do.
const APPLIERS: [Tool; 4] = [KubectlServerSide, Helm4ServerSide, Flux, ArgoServerSide];

impl Deployed<'_> {
    /// Runs the answer's command that has these words. By itself, it may not change the object's content.
    #[track_caller]
    fn follow(&self, answer: &Answer, words: &str) {
        if let Some(command) = answer.command_with(words) {
            self.run_harmless(&command);
        }
    }

    #[track_caller]
    fn run_harmless(&self, command: &str) {
        let before = self.live();
        self.case.follow(command);
        self.case.claim(
            &format!("what `{command}` changes"),
            Vec::from_iter(changes_between(&before, &self.live())),
            [""; 0],
        );
    }

    /// An unforced deploy of `manifest` must go through, and make exactly these changes.
    #[track_caller]
    fn then_deploying(&self, manifest: &Value, expected: &[&str]) {
        let changes =
            self.changes_by_applying(manifest).map(Vec::from_iter).unwrap_or_else(|complaint| vec![complaint]);
        self.case.claim(&format!("what the next deploy does to {}", self.target()), changes, expected);
    }
}
