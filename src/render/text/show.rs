//! The default view: an object's managers, its fields and its drift.

use super::page::{Page, Tone};
use super::{drift, fields, words};
use crate::analysis::show::Show;
use crate::render::Privacy;

pub fn write(page: &mut Page, show: &Show, privacy: &Privacy) {
    page.heading(&show.tree.object.id);
    page.notes(0, &show.notes);
    page.blank();
    managers(page, show);
    page.blank();
    if !show.tree.object.entries.is_empty() || show.tree.object.origin.is_none() {
        fields::write(page, show, privacy);
        page.blank();
    }
    drift::write(page, &show.drift, privacy);
}

fn managers(page: &mut Page, show: &Show) {
    let look = page.look;
    let mut rows = vec![look.header(&["MANAGER", "OPERATION", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
    for (owner, count) in show.managers() {
        rows.push(vec![
            words::owner(&look, owner),
            look.plain(owner.operation.name()),
            look.plain(count.to_string()),
            look.cell(if owner.time.is_some() { Tone::Plain } else { Tone::Faint }, words::when(&look, owner.time)),
            look.plain(owner.role.description),
        ]);
    }
    if rows.len() == 1 {
        return;
    }
    if !page.fits(0, &rows) {
        rows[0] = look.header(&["MANAGER", "OP", "FIELDS", "LAST WRITE", "WHAT IT IS"]);
    }
    if !page.fits(0, &rows) {
        rows.iter_mut().for_each(|row| _ = row.remove(2));
    }
    page.table(&rows);
}
