//! A release as an item of the JSON document's `releases`, and as the start of a heading.

use crate::deployers::release::{Release, ReleaseId, ReleaseRevision};
use crate::deployers::release_kind::ReleaseKind;
use crate::output::report::ReleaseReport;

/// As many characters of a commit as git prints.
const SHORT_HASH: usize = 7;
const FULL_HASH: usize = 40;

impl ReleaseReport {
    pub fn of(release: &dyn Release) -> Self {
        let ReleaseId { namespace, name, .. } = release.id().clone();
        let state = release.state().ok();
        let revision = state.as_ref().and_then(|state| state.revision.as_ref());

        let title = release.id().title();
        Self {
            tool: release.tool().name,
            kind: ReleaseKind::of(release.id()).names[0],
            namespace,
            name,
            title: revision.map_or(title.clone(), |revision| format!("{title}, revision {}", shortened(revision))),
            revision: revision.map(|revision| match revision {
                ReleaseRevision::Number(number) => (*number).into(),
                ReleaseRevision::Source(text) => text.as_str().into(),
            }),
            status: state.and_then(|state| state.status),
            refusal: None,
        }
    }
}

fn shortened(revision: &ReleaseRevision) -> String {
    match revision {
        ReleaseRevision::Number(number) => number.to_string(),
        ReleaseRevision::Source(text) => short_revision(text),
    }
}

/// A hash ends the revision, as in `main@sha1:HASH`.
pub fn short_revision(text: &str) -> String {
    let start = text.trim_end_matches(|c: char| c.is_ascii_hexdigit()).len();
    if text.len() - start >= FULL_HASH { text[..start + SHORT_HASH].into() } else { text.into() }
}

#[test]
fn only_a_whole_hash_is_shortened() {
    let short = |text: &str| shortened(&ReleaseRevision::Source(text.into()));
    let hash = "0123456789abcdef0123456789abcdef01234567";

    assert_eq!(short(hash), "0123456");
    assert_eq!(short(&format!("main@sha1:{hash}")), "main@sha1:0123456");
    assert_eq!(short("1.20.300"), "1.20.300");
}
