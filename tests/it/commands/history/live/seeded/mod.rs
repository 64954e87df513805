//! Several users write at random, and `history` is compared with what each live object held after each write.
//!
//! `rollouts` is about who made each rollout of a workload. The other files are one test, over every kind and deployer:
//! `world` makes the writes and records the truth, and `judge` scores a history against that.
//!
//! `OWNERS_TEST_WRITES` sets how many commands are run, and `OWNERS_TEST_FIRST_SEED` the seed.

mod judge;
mod rollouts;
mod values;
mod world;

use self::judge::{Mode, Score};
use self::world::World;
use super::*;
use crate::support::audit_log::{Level, save_log};
use crate::support::workers::setting;

#[test]
#[ignore = "live: run scripts/test"]
fn edits_scalings_deletions_and_deploys_of_any_kind_are_told_truly_with_any_log() {
    let (writes, seed) = (setting("OWNERS_TEST_WRITES").unwrap_or(40), setting("OWNERS_TEST_FIRST_SEED").unwrap_or(0));
    let lab = Lab::new("full-4");
    let mut world = World::new(&lab, seed);
    (0..writes).for_each(|_| world.act());

    let modes = [
        (Mode::NoLog, String::new()),
        (Mode::Metadata, save_log(&lab, Level::Metadata)),
        (Mode::Full, save_log(&lab, Level::RequestResponse)),
    ];
    let history = |flags: &str| lab.owners(&format!("history --since 24h {flags} -o json")).exits(0).json();

    let mut faults = Vec::new();
    for (mode, log) in &modes {
        let mut score = Score::default();
        score.judge(&world, &history(log), *mode);
        // Asked for one user, it keeps few of the others' writes, and must be no less right.
        for user in ["alice", "dana"].into_iter().filter(|_| *mode != Mode::NoLog) {
            score.judge_user(&world, &history(&format!("{log} --by {user}")), *mode, user);
        }

        println!("seed {seed}, {writes} commands, {mode:?}: {score}");
        assert!(score.values > 0 && (*mode == Mode::Metadata || score.expected > 0), "{score}");
        faults.extend(score.faults.into_iter().map(|fault| format!("{mode:?}: {fault}")));
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
