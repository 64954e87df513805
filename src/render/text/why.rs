//! The answer for each field.

use super::page::{Cell, Look, Page, Tone};
use super::{drift, words};
use crate::analysis::attribution::Request;
use crate::analysis::drift::{Cause, Drift};
use crate::analysis::why::Answer;
use crate::render::Privacy;

const LABEL_WIDTH: [usize; 1] = [8];

pub fn write(page: &mut Page, answer: &Answer, drift: &Drift, privacy: &Privacy) {
    let look = page.look;
    let text = |value| words::value(privacy, &answer.path, value);
    page.blank();
    page.heading(&answer.path);
    let mut row = |label: &str, cell: Cell| page.row(2, &[look.faint(label), cell], &LABEL_WIDTH);
    let value = answer.node.and_then(|node| node.value.as_deref().filter(|_| !node.is_container()));
    let is_container = answer.node.is_some_and(|node| node.is_container());
    row(
        "Value",
        value
            .map_or(look.faint(if is_container { "<container>" } else { "<absent>" }), |value| look.plain(text(value))),
    );
    for owner in &answer.owners {
        row("Owner", words::introduced(&look, owner));
        row(
            "",
            look.faint(match owner.time {
                Some(time) => format!(
                    "this manager last wrote at {time} ({})",
                    words::when(&Look { wide: false, ..look }, owner.time)
                ),
                None => "the time of this manager's last write is not recorded".into(),
            }),
        );
    }
    if answer.owners.is_empty() {
        row("Owner", look.faint(if answer.is_owner_unknown { "<unknown>" } else { words::NOBODY }));
    }
    if let Some((source, title)) = &drift.baseline {
        let declared = match &answer.declared {
            Some(declared) => format!("{} in {title}", text(declared)),
            None if *source == crate::analysis::drift::Source::Applier => {
                format!("unknown: only the {title} has the manifest")
            }
            None => format!("not in {title}"),
        };
        row("Declared", look.plain(declared));
    }
    if let Some(change) = answer.change {
        let cause = if change.cause == Some(Cause::Admission) { ", probably by admission" } else { "" };
        row("Drift", look.cell(Tone::Caution, format!("{}{cause}; {}", change.kind.name(), drift::next_apply(change))));
    }
    match answer.requests.as_deref() {
        None => {}
        Some([]) => row("User", look.faint("no request in the audit log fits")),
        Some(requests) => {
            if requests.len() > 1 {
                row("Users", look.cell(Tone::Caution, format!("{} requests fit, newest first", requests.len())));
            }
            for request in requests {
                let [who, detail] = request_lines(&look, request);
                row(if requests.len() == 1 { "User" } else { "" }, who);
                row("", detail);
            }
        }
    }
    answer.advice.iter().for_each(|advice| page.paragraph(2, "- ", Tone::Plain, advice));
}

fn request_lines(look: &Look, request: &Request) -> [Cell; 2] {
    let write = &request.write;
    let acting = write.impersonated.as_ref().map(|user| format!(", impersonating {user}")).unwrap_or_default();
    let evidence = match (request.sets_value, request.is_last_write) {
        (true, _) => " (its body sets this value)",
        (false, true) => " (at the manager's last write)",
        (false, false) => "",
    };
    let when = format!("  {} at {:.0}{evidence}", write.verb, write.received);
    [
        look.cell(Tone::Strong, format!("{}{acting}", write.user)).and(look.plain(when)),
        look.faint(format!("  with {}", write.user_agent)),
    ]
}
