//! Plays the stories of `tests/stories` on the apply engine and the tools, with no cluster.

pub mod stage;

use self::stage::EngineStage;
use self::stories::Story;

/// Plays each story, and then lets `examine` add faults of its own.
#[track_caller]
pub fn assert_true(table: &str, examine: impl Fn(&Story, &EngineStage) -> Vec<String>) {
    let mut faults = Vec::new();
    for story in stories::read(table) {
        let mut stage = EngineStage::default();
        faults.extend(story.play(&mut stage));
        faults.extend(examine(&story, &stage));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn server_side_applies_and_updates_leave_the_servers_owners_and_values() {
    assert_true(stories::SERVER_SIDE, |_, _| Vec::new());
}

#[test]
fn client_side_applies_and_the_move_from_them_do_what_kubectl_does() {
    assert_true(stories::CLIENT_SIDE, |_, _| Vec::new());
}

#[test]
fn each_tool_deploys_as_the_real_one_does() {
    assert_true(stories::TOOLS, |_, _| Vec::new());
}

#[path = "../../../tests/stories/mod.rs"]
pub mod stories;
