//! What a user sees: both streams and the exit code of every command and format, piped and on a terminal.
//!
//! After a change that is meant, run `INSTA_UPDATE=always cargo test snapshots` and read the diff.

use crate::support::scenes::{SCENES, Scene, Screen};

fn pin(scene: &Scene, name: &str, flags: &str, screen: Screen) {
    let outcome = scene.play(flags, screen);

    // An object's JSON is one line, which no diff could explain.
    let stdout = outcome.stdout.replace("{\"path\"", "\n  {\"path\"").replace('\x1b', "␛");
    let transcript = format!(
        "$ kubectl owners {} {flags}\nexit code: {}\n----- stdout\n{stdout}----- stderr\n{}",
        scene.arguments, outcome.code, outcome.stderr
    );

    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(format!("{}.{name}", scene.name), transcript);
    });
}

#[test]
fn in_a_pipe() {
    for scene in SCENES {
        for format in scene.formats.iter().chain(&["json"]) {
            pin(scene, format, &format!("-o {format}"), Screen::Pipe);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_terminal() {
    for scene in SCENES {
        pin(scene, "terminal", "--color never", Screen::Terminal);
        if scene.formats.contains(&"table") {
            pin(scene, "terminal-120", "--color never", Screen::WideTerminal);
        }
    }
}

/// Only the default format is laid out for a terminal.
#[test]
#[cfg(target_os = "linux")]
fn other_formats_are_the_same_on_a_terminal_as_in_a_pipe() {
    for scene in SCENES {
        for format in scene.formats.iter().skip(1).chain(&["json"]) {
            let flags = format!("-o {format} --color never");
            let [piped, on_terminal] = [Screen::Pipe, Screen::Terminal].map(|screen| scene.play(&flags, screen));
            assert_eq!((piped.code, piped.stdout), (on_terminal.code, on_terminal.stdout), "{} {flags}", scene.name);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn in_colour() {
    let one_of_each = ["show-narrowed", "drift-file", "plan", "why-audited", "scan-manager", "watch"];
    for scene in SCENES.iter().filter(|scene| one_of_each.contains(&scene.name)) {
        pin(scene, "colour", "--color auto", Screen::Terminal);
    }
}
