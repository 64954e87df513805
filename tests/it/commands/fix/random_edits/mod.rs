//! Makes random hand edits to what a real tool deployed, follows our advice to the letter, and deploys again.
//!
//! `OWNERS_TEST_EDITS` sets how many cases; `OWNERS_TEST_FIRST_SEED` where to start.

mod case;
mod chart;
mod edits;
mod manifests;

use self::case::{Case, Ending, TOOLS};
use crate::support::lab::Lab;
use crate::support::tools::Tool;
use crate::support::workers::{on_two_threads, setting};

/// A map of defaults, a removed tracking id, a list that changes its length, a strategy, an empty key, a password
/// applied as `stringData`, and an apply by hand that was rolled back.
const HARD_SEEDS: [u64; 8] = [51, 52, 80, 107, 111, 140, 1130, 1132];

const ENDINGS: [&str; 5] = ["worked", "worked in part", "no drift", "refused", "FAILED"];

impl Ending {
    /// Its place in [`ENDINGS`].
    fn column(&self) -> usize {
        match self {
            Self::Worked => 0,
            Self::WorkedInPart => 1,
            Self::NoDrift => 2,
            Self::Refused(_) => 3,
            Self::Failed(_) => 4,
        }
    }
}

fn counts<'e>(endings: impl Iterator<Item = &'e (Tool, Ending)>) -> [usize; 5] {
    let mut counts = [0; 5];
    endings.for_each(|(_, ending)| counts[ending.column()] += 1);
    counts
}

/// Refusing is no success, so the advice must have worked in `least_percent` of the cases with drift.
fn run_cases(namespace: &str, least_percent: usize, follow: fn(&Case) -> Result<(), Ending>) {
    let lab = Lab::new(namespace);
    let group = lab.define_widgets(&["v1"]);

    let first: u64 = setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0);
    let seeds: Vec<_> = match setting::<u64>("OWNERS_TEST_EDITS") {
        Some(count) => (first..first + count).collect(),
        None => (first..first + 18).chain(HARD_SEEDS).collect(),
    };
    let endings = on_two_threads(&seeds, |seed| {
        let case = Case::build(&lab, &group, *seed);
        let ending = follow(&case).err().unwrap_or(Ending::Worked);
        case.clean_up();

        if let Ending::Refused(why) | Ending::Failed(why) = &ending {
            println!("seed {seed}, after:\n    {}\n{why}", case.steps.join("\n    "));
        }
        println!("seed {seed}, {}: {}", case.pipeline.tool, ENDINGS[ending.column()]);
        (case.pipeline.tool, ending)
    });

    println!("{:<16}{:>8}{:>9}{:>10}{:>9}{:>8}", "DEPLOYER", "WORKED", "IN PART", "NO DRIFT", "REFUSED", "FAILED");
    let print = |label: &str, [worked, in_part, no_drift, refused, failed]: [usize; 5]| {
        println!("{label:<16}{worked:>8}{in_part:>9}{no_drift:>10}{refused:>9}{failed:>8}");
    };
    for tool in TOOLS {
        print(&tool.to_string(), counts(endings.iter().filter(|(own, _)| *own == tool)));
    }
    let [worked, in_part, _, refused, failed] = counts(endings.iter());
    print("all", counts(endings.iter()));

    assert_eq!(failed, 0, "some advice failed");
    assert!(worked > 0 && worked * 100 >= (worked + in_part + refused) * least_percent, "too little advice was given");
}

#[test]
#[ignore = "live: run scripts/test"]
fn after_a_revert_kubectl_helm_and_argo_deploy_and_change_nothing() {
    run_cases("put-back", 90, |case| case.put_back());
}

/// A chart has no key for some fields, so fewer edits can be kept than put back.
#[test]
#[ignore = "live: run scripts/test"]
fn with_the_file_of_keep_kubectl_helm_and_argo_deploy_and_the_edits_stand() {
    run_cases("keep-edits", 70, |case| case.keep());
}
