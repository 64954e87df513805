//! The table of fields and their owners.

use super::outline::outline;
use super::page::{Cell, Look, Page, Tone, cut};
use super::words;
use crate::analysis::ownership::Node;
use crate::analysis::show::Show;
use crate::model::entry::Owner;
use crate::model::object::LAST_APPLIED_PATH;
use crate::model::path::{Path, text_of};
use crate::render::Privacy;

const LEAST_VALUE_ROOM: usize = 14;

struct Row {
    path: Path,
    owners: Cell,
    value: String,
    /// Such as `(uncertain)`. It is never cut.
    mark: String,
}

pub fn write(page: &mut Page, show: &Show, privacy: &Privacy) {
    let look = page.look;
    let tree = show.tree;
    let mut lines = vec![match look.wide {
        true => look.header(&["FIELD", "MANAGER", "OPERATION", "LAST WRITE", "API VERSION", "VALUE"]),
        false => look.header(&["FIELD", "MANAGER", "VALUE"]),
    }];
    let mut rows = Vec::new();
    let mut folded: Option<Path> = None;
    let mut cells: Vec<(&[u32], Cell)> = Vec::new();
    show.fields(|path, node| {
        let is_brief = look.width.is_some() && !show.is_filtered();
        let folds = is_brief && path.is_status() && node.element.is_item() && has_one_set_of_owners(node);
        if folded.as_ref().is_some_and(|item| path.starts_with(item))
            || (!folds && node.is_implied())
            || (is_brief && repeats_its_key(path, node, show))
        {
            return;
        }
        folded = folds.then(|| path.clone());
        let owners = || node.owners.iter().map(|&index| tree.owner(index)).collect::<Vec<_>>();
        let known = cells.iter().find(|(indexes, _)| *indexes == &node.owners[..]).map(|(_, cell)| cell.clone());
        let cell = match known {
            _ if node.owners.is_empty() && (node.uncertain || !tree.knows_owners_of(node)) => look.faint("<unknown>"),
            Some(cell) => cell,
            None => {
                let cell = owners_cell(&look, &owners());
                cells.push((&node.owners, cell.clone()));
                cell
            }
        };
        let (value, mark) = (value(&look, privacy, path, node, folds), mark(node));
        if look.width.is_some() {
            return rows.push(Row { path: path.clone(), owners: cell, value, mark });
        }
        let mut line = vec![look.plain(text_of(path)), cell];
        if look.wide {
            line.extend(details(&look, &owners()));
        }
        line.push(look.plain(value).and(look.cell(Tone::Caution, mark)));
        lines.push(line);
    });
    match look.width {
        _ if rows.is_empty() && lines.len() == 1 => {
            page.line(
                0,
                look.faint(if show.is_filtered() { "No field matches." } else { "It has no tracked fields." }),
            );
        }
        Some(width) => write_fitted(page, &lines[0], &rows, width),
        None => page.columns(0, &lines),
    }
}

/// A terminal is short of room, and the table of managers has already said who writes status.
fn owners_cell(look: &Look, owners: &[&Owner]) -> Cell {
    let brief = |owner: &&Owner| {
        let subresource = owner.subresource.clone().filter(|name| look.width.is_none() || name != "status");
        Box::new(Owner { subresource, ..(*owner).clone() })
    };
    words::owners(look, &owners.iter().map(brief).collect::<Vec<_>>())
}

fn has_one_set_of_owners(item: &Node) -> bool {
    !item.any(&|node| node.owners != item.owners || node.uncertain || node.value.is_none())
}

/// `[name="app"].name` is left out on a terminal, where its owners own something else in the item too.
fn repeats_its_key(path: &Path, node: &Node, show: &Show) -> bool {
    let item = path.is_key_field().then(|| show.tree.node(&path[..path.len() - 1])).flatten();
    item.is_some_and(|item| {
        let is_key = |child: &Node| Path(vec![item.element.clone(), child.element.clone()]).is_key_field();
        let others = || item.children.iter().filter(|child| !is_key(child));
        let owns_more = |owner: &u32| others().any(|child| child.any(&|below| below.owners.contains(owner)));
        others().next().is_some() && node.owners.iter().all(owns_more)
    })
}

fn value(look: &Look, privacy: &Privacy, path: &Path, node: &Node, folds: bool) -> String {
    match node.value.as_deref() {
        None if node.uncertain => "<not in this version>".into(),
        None => "<absent>".into(),
        Some(value) if node.is_container() && !folds => match value {
            _ if node.element.is_item() => "<item itself>".into(),
            serde_json::Value::Array(_) => "<list itself>".into(),
            _ => "<map itself>".into(),
        },
        // It repeats the whole object, so every search of the output would find it.
        Some(value) if !look.wide && path.is(&LAST_APPLIED_PATH) && privacy.show(path, value).is_some() => {
            format!("<{} bytes>", value.as_str().map_or(0, str::len))
        }
        Some(value) if folds && value["status"].is_string() => {
            format!("{{status: {}, …}}", words::value(privacy, path, &value["status"]))
        }
        Some(value) => words::value(privacy, path, value),
    }
}

fn mark(node: &Node) -> String {
    match node.api_version {
        _ if node.uncertain => " (uncertain)".into(),
        Some(version) => format!(" (in {version})"),
        None => String::new(),
    }
}

fn details(look: &Look, owners: &[&Owner]) -> [Cell; 3] {
    let column = |of: &dyn Fn(&Owner) -> String| match owners {
        [] => look.faint("-"),
        _ => look.plain(owners.iter().map(|owner| of(owner)).collect::<Vec<_>>().join(",")),
    };
    [
        column(&|owner| owner.operation.name().into()),
        column(&|owner| owner.time.map_or("-".into(), |time| time.to_string())),
        column(&|owner| owner.api_version.clone()),
    ]
}

fn write_fitted(page: &mut Page, header: &[Cell], rows: &[Row], width: usize) {
    let look = page.look;
    let owners_width =
        rows.iter().map(|row| row.owners.width).filter(|w| *w <= width * 2 / 5).chain([7]).max().unwrap_or(0);
    let path_room = width.saturating_sub(owners_width + 4 + LEAST_VALUE_ROOM).min(width * 9 / 20).max(12);
    let lines = outline(&rows.iter().map(|row| &row.path).collect::<Vec<_>>(), path_room);
    let paths: Vec<_> = lines.iter().map(|line| look.plain(&line.text)).collect();
    let fitting = paths.iter().zip(&lines).filter(|(path, line)| line.row.is_some() && path.width <= path_room);
    let path_width = fitting.map(|(path, _)| path.width).chain([5]).max().unwrap_or(0);
    let widths = [path_width, owners_width];
    page.row(0, header, &widths);
    for (line, mut path) in lines.iter().zip(paths) {
        let Some(row) = line.row.map(|row| &rows[row]) else {
            page.line(0, look.cell(Tone::Strong, &line.text));
            continue;
        };
        if path.width > path_width {
            page.line(0, std::mem::take(&mut path));
        }
        let room = width.saturating_sub(path_width + owners_width.max(row.owners.width) + 4 + row.mark.len()).max(4);
        let tone = if row.value.starts_with('<') { Tone::Faint } else { Tone::Plain };
        let value = look.cell(tone, cut(&row.value, room)).and(look.cell(Tone::Caution, &row.mark));
        page.row(0, &[path, row.owners.clone(), value], &widths);
    }
}
