//! The default view: an object's managers, its fields and its drift.

use super::{drift, fields, words};
use crate::model::named::Named;
use crate::render::printer::{Cell, Label, Look, Page};
use crate::report::Report;
use crate::report::show::{Holder, ShowReport};

const FIELDS_COLUMN: usize = 2;

pub fn write(page: &mut Page, report: &Report, show: &ShowReport) {
    super::introduce(page, report);
    page.blank();

    managers(page, show);
    page.blank();

    if show.knows_owners {
        fields::write(page, show);
        page.blank();
    }
    drift::section(page, &show.drift);
}

fn managers(page: &mut Page, show: &ShowReport) {
    let mut rows = vec![Cell::header(&["MANAGER", "OPERATION", "FIELDS", "LAST WRITE", "WHAT IT IS"])];
    rows.extend(show.holders().map(|holder| manager_row(&page.look, holder)));
    if rows.len() == 1 {
        return;
    }

    if !page.fits(0, &rows) {
        rows[0][1] = Cell::new(Label::Heading, "OP");
    }
    if !page.fits(0, &rows) {
        rows.iter_mut().for_each(|row| _ = row.remove(FIELDS_COLUMN));
    }
    page.table(&rows);
}

fn manager_row(look: &Look, Holder { manager, fields, .. }: &Holder) -> Vec<Cell> {
    let time_label = if manager.time.is_some() { Label::Plain } else { Label::Detail };
    vec![
        words::owner(manager),
        Cell::plain(manager.operation.name()),
        Cell::plain(fields.to_string()),
        Cell::new(time_label, words::when(look, manager.time)),
        Cell::plain(&*manager.description),
    ]
}
