//! Adds up what the trial did and what we got wrong.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::revisions::Twist;
use crate::support::tools::Tool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Deleted,
    Edited,
    Added,
    /// After a failed sync, a deleted object was named as absent, with no verdict on whether it ever existed.
    UndecidedDeletion,
    MissedDeletion,
    FalseDrift,
    MissedAddition,
    FalseFinding,
    /// `plan` and the deploy disagree on whether it succeeds, or on whether Helm refuses it whole.
    WrongVerdict,
    WrongDeletions,
}

const ACTIONS: [Mark; 3] = [Mark::Deleted, Mark::Edited, Mark::Added];
const FAULTS: [Mark; 6] = [
    Mark::MissedDeletion,
    Mark::FalseDrift,
    Mark::MissedAddition,
    Mark::FalseFinding,
    Mark::WrongVerdict,
    Mark::WrongDeletions,
];

#[derive(Default)]
pub struct Tally {
    marks: RefCell<BTreeMap<(Mark, Tool), usize>>,
    /// Each deploy, and whether it succeeded.
    deploys: RefCell<Vec<(Tool, Twist, bool)>>,
}

impl Tally {
    pub fn add(&self, tool: Tool, mark: Mark, count: usize) {
        *self.marks.borrow_mut().entry((mark, tool)).or_default() += count;
    }

    pub fn count_deploy(&self, tool: Tool, twist: Twist, has_succeeded: bool) {
        self.deploys.borrow_mut().push((tool, twist, has_succeeded));
    }

    fn total(&self, mark: Mark) -> usize {
        self.marks.borrow().iter().filter(|((own, _), _)| *own == mark).map(|(_, count)| count).sum()
    }

    pub fn in_short(&self) -> String {
        let deploys = self.deploys.borrow();
        let failed = deploys.iter().filter(|(_, _, has_succeeded)| !has_succeeded).count();
        let [deleted, edited, added] = ACTIONS.map(|mark| self.total(mark));
        let faults: usize = FAULTS.into_iter().map(|mark| self.total(mark)).sum();
        format!(
            "{deleted} deleted, {edited} edited, {added} added, {} deploys ({failed} failed), {faults} wrong",
            deploys.len()
        )
    }

    pub fn print(&self, tools: &[Tool]) {
        let print_row = |title: String, cell: &dyn Fn(Tool) -> String| {
            println!("{title:<20}{}", tools.iter().map(|tool| format!("{:>16}", cell(*tool))).collect::<String>());
        };
        print_row(String::new(), &|tool| tool.to_string());
        for mark in ACTIONS.into_iter().chain([Mark::UndecidedDeletion]).chain(FAULTS) {
            print_row(format!("{mark:?}"), &|tool| self.marks.borrow().get(&(mark, tool)).unwrap_or(&0).to_string());
        }

        let deploys = self.deploys.borrow();
        let mut twists: Vec<_> = deploys.iter().map(|(_, twist, _)| *twist).collect();
        twists.sort();
        twists.dedup();

        println!("\nDeploys that succeeded / failed");
        for twist in twists {
            let count = |tool, result| deploys.iter().filter(|deploy| **deploy == (tool, twist, result)).count();
            print_row(format!("{twist:?}"), &|tool| format!("{} / {}", count(tool, true), count(tool, false)));
        }
    }

    pub fn assert_no_fault(&self) {
        assert!(self.total(Mark::Deleted) > 0, "nothing was deleted");
        for mark in FAULTS {
            assert_eq!(self.total(mark), 0, "{mark:?}");
        }
    }
}
