//! Judges what `drift` said about one object, and adds the judgements up.

use std::collections::BTreeMap;

use serde_json::Value;

use super::edits::Edit;
use crate::support::aftermath::Aftermath;
use crate::support::leaves::value_at;
use crate::support::tools::Tool;
use crate::support::{column, items, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    WithFile,
    WithoutFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Edit,
    FalseAlarm,
    Missed,
    WrongManager,
    WrongNextApply,
    Unknown,
}

const COLUMNS: [(Mark, &str); 6] = [
    (Mark::Edit, "EDITS"),
    (Mark::FalseAlarm, "FALSE ALARMS"),
    (Mark::Missed, "MISSED"),
    (Mark::WrongManager, "WRONG MANAGER"),
    (Mark::WrongNextApply, "WRONG NEXT APPLY"),
    (Mark::Unknown, "UNKNOWN"),
];

/// An object gets each mark at most once in a round. The text says why.
pub type Marks = BTreeMap<Mark, String>;

/// One object at each stage of a round.
pub struct Evidence<'a> {
    pub deployed: &'a Value,
    pub edit: &'a Edit,
    pub edited: &'a Value,
    pub aftermath: &'a Aftermath,
}

fn summary(change: &Value) -> String {
    format!("{} {} by {:?}", text(&change["change"]), text(&change["path"]), column(&change["owners"], "manager"))
}

pub fn judge_untouched(drift: &Value) -> Marks {
    let alarms = items(&drift["changes"]).iter();
    alarms.map(|change| (Mark::FalseAlarm, format!("untouched, but we say {}", summary(change)))).collect()
}

pub fn judge_edited(drift: &Value, evidence: &Evidence) -> Marks {
    let Evidence { deployed, edit, edited, aftermath } = evidence;
    let story = format!("{} made {}", edit.manager, edit.description);
    let mut marks = Marks::from([(Mark::Edit, String::new())]);

    if items(&drift["changes"]).is_empty() {
        marks.insert(Mark::Missed, format!("{story}\n    we see no change from baseline {}", text(&drift["baseline"])));
    }
    for change in items(&drift["changes"]) {
        let path = text(&change["path"]);
        let said = format!("{story}\n    we say {}", summary(change));
        if value_at(deployed, &path) == value_at(edited, &path) {
            marks.insert(Mark::FalseAlarm, format!("{said}, which the edit did not touch"));
            continue;
        }

        if column(&change["owners"], "manager").iter().any(|manager| manager != edit.manager) {
            marks.insert(Mark::WrongManager, said.clone());
        }

        let fate = aftermath.fate(&path, deployed, edited);
        if change["nextApply"] == "unknown" {
            marks.insert(Mark::Unknown, String::new());
        } else if change["nextApply"] != fate {
            let reason = aftermath.refusal.as_deref().unwrap_or_default();
            marks.insert(
                Mark::WrongNextApply,
                format!("{said}: {}; really {fate} {reason:.300}", text(&change["nextApply"])),
            );
        }
    }
    marks
}

pub struct Judgement {
    pub tool: Tool,
    pub mode: Mode,
    /// Where to find the object, and in which round.
    pub subject: String,
    pub marks: Marks,
}

pub struct Tally(pub Vec<Judgement>);

impl Tally {
    /// Of one tool, or of all.
    pub fn count(&self, tool: Option<Tool>, mode: Mode, mark: Mark) -> usize {
        let own =
            self.0.iter().filter(|judgement| judgement.mode == mode && tool.is_none_or(|tool| tool == judgement.tool));
        own.filter(|judgement| judgement.marks.contains_key(&mark)).count()
    }

    pub fn print_details(&self) {
        for Judgement { tool, mode, subject, marks } in &self.0 {
            // With no manifest at all, a removal leaves nothing to see.
            let has_manifest = *mode == Mode::WithFile || tool.keeps_manifests();
            for (mark, detail) in marks {
                if !detail.is_empty() && (*mark != Mark::Missed || has_manifest) {
                    println!("{mark:?}: {tool}, {mode:?}, {subject}\n    {detail}");
                }
            }
        }
    }

    pub fn print_table(&self, tools: &[Tool]) {
        for (mode, title) in [(Mode::WithFile, "drift -f"), (Mode::WithoutFile, "drift")] {
            println!("\n{title:<16}{}", COLUMNS.map(|(_, heading)| heading).join("  "));
            for tool in tools.iter().copied().map(Some).chain([None]) {
                let cells =
                    COLUMNS.map(|(mark, heading)| format!("{:>1$}", self.count(tool, mode, mark), heading.len()));
                println!("{:<16}{}", tool.map_or("all".into(), |tool| tool.to_string()), cells.join("  "));
            }
        }
    }
}
