//! Brings what kubectl users type into the order that the parser expects.

use std::ffi::OsString;

use clap::Command;

/// Whether `word` is a flag whose value is the next word.
pub fn takes_next_word(grammar: &Command, word: &str) -> bool {
    let flags = || grammar.get_subcommands().flat_map(Command::get_arguments);
    let needs_value = |flag: &clap::Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => flags().any(|flag| flag.get_long() == Some(long) && needs_value(flag)),
        // In a bundle such as -Ao, the first letter that takes a value takes the rest of the word.
        (_, Some(letters)) => letters
            .chars()
            .position(|letter| flags().any(|flag| flag.get_short() == Some(letter) && needs_value(flag)))
            .is_some_and(|position| position + 1 == letters.chars().count()),
        _ => false,
    }
}

/// Moves the command to the front, so that any flag may come before it. No command means `show`.
pub fn command_first(grammar: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let text = |words: &[OsString], index: usize| words.get(index).map(|word| word.to_string_lossy().into_owned());
    let (mut index, mut first_operand) = (0, None);
    while let Some(mut word) = text(&words, index).filter(|word| word != "--") {
        // kubectl's -v takes a level. Alone, it means the level that logs requests.
        if (word == "-v" || word == "--v") && text(&words, index + 1).is_none_or(|next| next.parse::<u8>().is_err()) {
            word = "-v=6".into();
            words[index] = word.clone().into();
        }
        if !word.starts_with('-') {
            first_operand = first_operand.or(Some(index));
        }
        index += if takes_next_word(grammar, &word) { 2 } else { 1 };
    }
    let is_command = |index: &usize| words[*index] == "help" || grammar.find_subcommand(&words[*index]).is_some();
    let asks_about_program =
        matches!(&words[..], [only] if ["-h", "--help", "-V", "--version"].iter().any(|flag| only == flag));
    match first_operand.filter(is_command) {
        Some(index) => words[..=index].rotate_right(1),
        None if asks_about_program => {}
        None => words.insert(0, "show".into()),
    }
    words
}
