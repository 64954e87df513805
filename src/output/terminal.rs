//! What the program asks of its surroundings: whether it has a terminal, how wide that is, and the time. It also
//! writes to standard error.

use std::io::{self, BufRead, IsTerminal, Write};

use clap::ValueEnum;
use jiff::Timestamp;

use super::escape::escape;
use super::printer::TextOptions;

const DEFAULT_WIDTH: usize = 80;
const MIN_WIDTH: usize = 40;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ColorChoice {
    Auto,
    Always,
    Never,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The time, unless `KUBECTL_OWNERS_NOW` fixes it so that output can be reproduced.
pub fn now() -> Timestamp {
    variable("KUBECTL_OWNERS_NOW").and_then(|time| time.parse().ok()).unwrap_or_else(Timestamp::now)
}

pub fn text_options(choice: ColorChoice) -> TextOptions {
    let is_terminal = io::stdout().is_terminal();
    let color = match choice {
        ColorChoice::Auto => {
            is_terminal && variable("NO_COLOR").is_none() && variable("TERM").as_deref() != Some("dumb")
        }
        ColorChoice::Always => true,
        ColorChoice::Never => false,
    };

    // Colour that is forced into a pipe usually goes to a pager, so the screen's width still applies.
    let is_paged = choice == ColorChoice::Always && terminal_size::terminal_size().is_some();
    TextOptions { color, width: (is_terminal || is_paged).then(width), wide: false, absolute_times: false, now: now() }
}

fn width() -> usize {
    let measured = terminal_size::terminal_size().map(|(width, _)| width.0.into());
    measured.or_else(|| variable("COLUMNS")?.parse().ok()).unwrap_or(DEFAULT_WIDTH).max(MIN_WIDTH)
}

/// Whether something is being piped in. An empty pipe, as in CI, is not input.
pub fn has_piped_input() -> bool {
    let stdin = io::stdin();
    !stdin.is_terminal() && stdin.lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty())
}

#[cfg(unix)]
pub fn is_input_a_pipe() -> bool {
    use std::os::unix::fs::FileTypeExt;
    std::fs::metadata("/dev/stdin").is_ok_and(|metadata| metadata.file_type().is_fifo())
}

#[cfg(not(unix))]
pub fn is_input_a_pipe() -> bool {
    !io::stdin().is_terminal()
}

/// Writes a line to standard error. A failure is ignored, since there is nowhere left to report it.
pub fn print_stderr(line: &str) {
    _ = writeln!(io::stderr(), "{}", escape(line));
}

/// Rewrites the last line of a terminal. An empty text clears it.
pub fn show_progress(text: &str) {
    if io::stderr().is_terminal() {
        _ = write!(io::stderr(), "\r{text:60}\r");
    }
}
