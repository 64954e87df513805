//! Breaks sentences, values and commands into lines. A command is broken so that it can still be pasted into a shell.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const CONTINUATION: &str = " \\";
const CONTINUED_INDENT: &str = "  ";

/// The words of a sentence. Text in backquotes is a command, and counts as one word.
pub fn sentence_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |c| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    })
}

/// Breaks a sentence between words. A command in it stays on one line if it fits, and so does a count with its noun.
pub fn wrap(text: &str, max_width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut words = sentence_words(text).peekable();
    while let Some(word) = words.next() {
        let is_count = word.parse::<u64>().is_ok();
        let noun_width = words.peek().filter(|_| is_count).map_or(0, |noun| 1 + noun.width());

        match lines.last_mut().filter(|line| line.width() + 1 + word.width() + noun_width <= max_width) {
            Some(line) => line.extend([" ", word]),
            None if word.starts_with('`') && word[1..].contains('`') => lines.extend(wrap_command(word, max_width)),
            None => lines.push(word.into()),
        }
    }
    lines
}

/// Breaks a value after spaces and commas, and inside a word only if no line can hold it. Later lines are indented.
pub fn wrap_value(text: &str, max_width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut line, mut width) = (String::new(), 0);

    for word in text.split_inclusive([' ', ',']) {
        let word_width = word.trim_end().width();
        let mut needs_new_line = width + word_width > max_width && CONTINUED_INDENT.len() + word_width <= max_width;

        for c in word.chars() {
            let char_width = c.width().unwrap_or(0);
            if c != ' ' && (needs_new_line || width + char_width > max_width) {
                lines.push(line.trim_end().into());
                (line, width, needs_new_line) = (CONTINUED_INDENT.into(), CONTINUED_INDENT.len(), false);
            }
            line.push(c);
            width += char_width;
        }
    }
    lines.push(line);
    lines
}

/// Breaks a command with backslashes, so that a shell reads the lines as the same words.
pub fn wrap_command(command: &str, max_width: usize) -> Vec<String> {
    if command.width() <= max_width {
        return vec![command.into()];
    }

    let mut lines: Vec<String> = Vec::new();
    for part in flags_and_words(command) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + part.width() + CONTINUATION.len() <= max_width => {
                line.extend([" ", &part])
            }
            Some(line) => {
                line.push_str(CONTINUATION);
                lines.push(format!("{CONTINUED_INDENT}{part}"));
            }
            None => lines.push(part),
        }
    }
    lines
}

/// The words of a command, with each flag and its value as one.
fn flags_and_words(command: &str) -> Vec<String> {
    let mut flags_and_words: Vec<String> = Vec::new();
    let mut awaits_value = false;

    for word in shell_words(command) {
        match flags_and_words.last_mut().filter(|_| awaits_value && !word.starts_with('-')) {
            Some(flag) => flag.extend([" ", word]),
            None => flags_and_words.push(word.into()),
        }
        awaits_value = word.starts_with('-') && !word.contains('=');
    }
    flags_and_words
}

fn shell_words(command: &str) -> impl Iterator<Item = &str> {
    let (mut open_quote, mut is_escaped) = (None, false);
    command.split(move |c| {
        match (c, open_quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => open_quote = Some(c),
            (' ', None) => return true,
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => {}
        }
        false
    })
}

#[test]
#[cfg(unix)]
fn a_shell_reads_a_continued_command_as_the_same_words() {
    let command = r#"printf '<%s>' --field '.a[name="b c"]' --to 'it'\''s a name' --token="${HOME:+a b}" -n shop"#;
    let run = |script: &str| std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout;

    for max_width in [10, 30, 50] {
        let lines = wrap_command(command, max_width);
        assert!(lines.len() > 1 && (max_width < 50 || lines.iter().all(|line| line.len() <= max_width)), "{lines:#?}");
        assert_eq!(run(&lines.join("\n    ")), run(command));
    }
    assert!(run(command).starts_with(br#"<--field><.a[name="b c"]><--to><it's a name>"#));
}
