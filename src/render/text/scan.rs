//! An object's findings, and a scan's closing summary.

use super::page::{Page, Tone};
use super::words;
use crate::analysis::census::Census;
use crate::analysis::findings::{Code, Finding};
use crate::model::entry::Owner;
use crate::model::object::Identity;
use crate::model::problem::counted;

/// On a terminal. A pipe and `-o wide` get every path.
const MOST_PATHS: usize = 5;

pub fn findings(page: &mut Page, id: &Identity, findings: &[Finding]) {
    let look = page.look;
    page.heading(id);
    for finding in findings {
        let tone = if finding.code == Code::Holds { Tone::Plain } else { Tone::Caution };
        page.paragraph(2, "", tone, &format!("{}: {}", finding.code.name(), finding.message));
        let shown =
            if look.width.is_some() && finding.paths.len() > MOST_PATHS + 1 { MOST_PATHS } else { finding.paths.len() };
        finding.paths[..shown].iter().for_each(|path| page.line(4, look.plain(path.to_string())));
        if shown < finding.paths.len() {
            page.line(4, look.faint(format!("and {} more", finding.paths.len() - shown)));
        }
        page.line(4, look.faint(format!("Next: {}", finding.next)));
    }
}

pub fn summary(page: &mut Page, census: &Census, faults: usize, unseen: &[String]) {
    let look = page.look;
    let mut rows = vec![look.header(&["MANAGER", "OBJECTS", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
    rows.extend(census.managers().into_iter().map(|holdings| {
        vec![
            words::owner(&look, &Owner { subresource: None, ..holdings.owner.clone() }),
            look.plain(holdings.objects.to_string()),
            look.plain(holdings.fields.to_string()),
            look.plain(words::when(&look, holdings.owner.time)),
            look.plain(holdings.owner.role.description),
        ]
    }));
    if rows.len() > 1 {
        page.table(&rows);
    }
    page.blank();
    let found = if faults == 0 { "No findings".into() } else { counted(faults, "finding") };
    page.heading(format!("{found} in {}.", counted(census.objects, "object")));
    if !unseen.is_empty() {
        page.paragraph(0, "", Tone::Caution, "What it could not see:");
        unseen.iter().for_each(|gap| page.paragraph(2, "- ", Tone::Plain, gap));
    }
}
