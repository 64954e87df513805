//! Breaks sentences and commands into lines, so that a command can still be pasted.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const CONTINUATION: &str = " \\";
const CONTINUED_INDENT: &str = "  ";

/// Text in backquotes is a command, and counts as one word.
pub fn sentence_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |c| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    })
}

/// A command is kept on one line if it fits one.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence_words(text) {
        match lines.last_mut().filter(|line| line.width() + 1 + word.width() <= room) {
            Some(line) => line.extend([" ", word]),
            None if word.starts_with('`') && word[1..].contains('`') => lines.extend(continued(word, room)),
            None => lines.push(word.into()),
        }
    }
    lines
}

/// Breaks a value after spaces and commas, and inside a word only if no line can hold it. Later lines are indented.
pub fn fold(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut line, mut width) = (String::new(), 0);

    for word in text.split_inclusive([' ', ',']) {
        let word_width = word.trim_end().width();
        let mut needs_new_line = width + word_width > room && CONTINUED_INDENT.len() + word_width <= room;

        for c in word.chars() {
            let char_width = c.width().unwrap_or(0);
            if c != ' ' && (needs_new_line || width + char_width > room) {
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

/// A shell reads the lines as it reads the command.
pub fn continued(command: &str, room: usize) -> Vec<String> {
    if command.width() <= room {
        return vec![command.into()];
    }

    let mut lines: Vec<String> = Vec::new();
    for phrase in phrases(command) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + phrase.width() + CONTINUATION.len() <= room => line.extend([" ", &phrase]),
            Some(line) => {
                line.push_str(CONTINUATION);
                lines.push(format!("{CONTINUED_INDENT}{phrase}"));
            }
            None => lines.push(phrase),
        }
    }
    lines
}

/// Words, with each flag's value kept beside it.
fn phrases(command: &str) -> Vec<String> {
    let mut phrases: Vec<String> = Vec::new();
    let mut awaits_value = false;

    for word in shell_words(command) {
        match phrases.last_mut().filter(|_| awaits_value && !word.starts_with('-')) {
            Some(flag) => flag.extend([" ", word]),
            None => phrases.push(word.into()),
        }
        awaits_value = word.starts_with('-') && !word.contains('=');
    }
    phrases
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

    for room in [10, 30, 50] {
        let lines = continued(command, room);
        assert!(lines.len() > 1 && (room < 50 || lines.iter().all(|line| line.len() <= room)), "{lines:#?}");
        assert_eq!(run(&lines.join("\n    ")), run(command));
    }
    assert!(run(command).starts_with(br#"<--field><.a[name="b c"]><--to><it's a name>"#));
}
