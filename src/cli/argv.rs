//! Rewrites the command line before clap parses it, so that it accepts what kubectl users type: flags before the
//! command, no command at all, and a bare `-v`.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::commands::plan::CONFLICTS;
use crate::deployers::DEFAULT_CLIENT;
use crate::model::spelling;

/// Whether `word` is a flag whose value is the next word. `cli` must be built.
pub fn takes_next_word(cli: &Command, word: &str) -> bool {
    let with_value = || cli.get_subcommands().flat_map(Command::get_arguments).filter(|flag| needs_value(flag));
    if let Some(long) = word.strip_prefix("--") {
        return with_value().any(|flag| flag.get_long() == Some(long));
    }

    // In a bundle such as -Ao, the first letter that takes a value takes the rest of the word.
    let mut letters = word.strip_prefix('-').unwrap_or_default().chars();
    letters.any(|letter| with_value().any(|flag| flag.get_short() == Some(letter))) && letters.next().is_none()
}

fn needs_value(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

/// Moves the command to the front, so that any flag may come before it. No command means `show`.
pub fn command_first(cli: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    if matches!(&words[..], [only] if ["-h", "--help", "-V", "--version"].iter().any(|flag| only == flag)) {
        return words;
    }

    let first_operand = scan_flags(cli, &mut words);
    match first_operand.filter(|&index| words[index] == "help" || cli.find_subcommand(&words[index]).is_some()) {
        Some(index) => words[..=index].rotate_right(1),
        None => words.insert(0, "show".into()),
    }
    words
}

/// The command of which the first operand may be a misspelling. It is taken for a type, and so fails as one.
pub fn meant_command(cli: &Command, mut words: Vec<OsString>) -> Option<String> {
    let typed = scan_flags(cli, &mut words).and_then(|index| words[index].to_str())?;
    let meant = spelling::nearest(typed, cli.get_subcommands().map(Command::get_name))?;
    (meant != typed).then(|| meant.into())
}

/// `conflicts` is `plan` with kubectl as its default client. A `--client` that the user gives comes later, and wins.
pub fn expand_alias(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.first().is_some_and(|command| command == CONFLICTS) {
        words.insert(1, format!("--client={}", DEFAULT_CLIENT.client).into());
    }
    words
}

/// Returns where the first operand is. On the way, a bare `-v` gets the level at which kubectl logs requests.
fn scan_flags(cli: &Command, words: &mut [OsString]) -> Option<usize> {
    let is_verbosity = |word: &OsString| word == "-v" || word == "--v";
    let starts_with_operand = words.first().is_some_and(|word| !word.as_encoded_bytes().starts_with(b"-"));
    if starts_with_operand && !words.iter().any(is_verbosity) {
        return Some(0);
    }
    // The commands have no flags until they are built.
    let mut cli = cli.clone();
    cli.build();

    let (mut index, mut first_operand) = (0, None);
    while index < words.len() && words[index] != "--" {
        let has_level = words.get(index + 1).and_then(|next| next.to_str()?.parse::<u8>().ok()).is_some();
        if is_verbosity(&words[index]) && !has_level {
            words[index] = "-v=6".into();
        }

        let word = words[index].to_string_lossy();
        if !word.starts_with('-') {
            first_operand = first_operand.or(Some(index));
        }
        index += if takes_next_word(&cli, &word) { 2 } else { 1 };
    }
    first_operand
}

#[test]
fn the_command_moves_to_the_front_unless_it_is_a_flags_value() {
    let drift = Command::new("drift").args([Arg::new("namespace").short('n'), Arg::new("level").short('v')]);
    let cli = Command::new("owners").subcommand(drift);
    let rewritten =
        |line: &str| command_first(&cli, line.split(' ').map(OsString::from).collect()).join(std::ffi::OsStr::new(" "));

    assert_eq!(rewritten("-n shop drift cm"), "drift -n shop cm");
    assert_eq!(rewritten("-n drift cm"), "show -n drift cm");
    assert_eq!(rewritten("-v drift"), "drift -v=6");
}
