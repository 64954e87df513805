//! `-o csv`: one table for a spreadsheet, as RFC 4180 has it. The command's summary supplies the rows.
//!
//! A spreadsheet runs a cell that looks like a formula, rewrites one that looks like a number or a date, and cannot
//! hold a long one. [`cell`] prevents all three. Whoever is handed the file sees no standard error, so the run's
//! warnings and errors are rows too.

use std::borrow::Cow;

use super::escape::escape;
use super::report::Report;
use super::{Chunk, Footer, Format, RunEnd};

/// Without it, Excel reads the file in the system's code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's limit is 32,767 UTF-16 units. This leaves room for the remark that a cell was cut.
const MOST_UNITS: usize = 32_000;
/// Some spreadsheets take the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// A spreadsheet rounds a longer number, or shows it with an exponent.
const MOST_DIGITS: usize = 11;

pub struct Csv;

impl Format for Csv {
    fn render(&self, _: &Report) -> Chunk {
        Chunk::default()
    }

    fn footer(&self, end: &RunEnd) -> Footer {
        let Some(summary) = end.summary else { return Footer::default() };
        let warnings = end.notices.iter().map(|notice| ("warning", notice.trim_start_matches("Warning: ")));
        let errors = end.problems.iter().map(|problem| ("error", problem.message.as_str()));
        let remarks: Vec<_> = warnings.chain(errors).collect();

        // Writing to memory fails only for rows of different lengths, which `flexible` allows.
        let mut builder = csv::WriterBuilder::new();
        let mut table =
            builder.terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::from(BYTE_ORDER_MARK));
        summary.write_rows(&mut |row| _ = table.write_record(row.iter().map(|text| cell(text))), &remarks);
        String::from_utf8(table.into_inner().unwrap_or_default()).unwrap_or_default().into()
    }

    fn is_machine_readable(&self) -> bool {
        true
    }

    fn includes_notices(&self) -> bool {
        true
    }
}

/// Line breaks stay. An apostrophe marks as text what would be taken for something else.
fn cell(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(escape).collect();
    let text = lines.join("\n");

    let starts_formula = text.trim_start().starts_with(FORMULA_STARTS);
    let mut cell =
        String::from(if starts_formula || text.starts_with('\'') || would_be_converted(&text) { "'" } else { "" });

    // Where the separator is a semicolon, Excel starts a new cell at each of these, even inside quotes.
    for (position, part) in text.split_inclusive([';', '\n']).enumerate() {
        if position > 0 && can_call_something(part) {
            cell.push('\'');
        }
        cell.push_str(part);
    }
    cut_to_fit(cell)
}

/// An item of a YAML list starts as a formula does, but can do nothing without a function or a link to a program.
fn can_call_something(text: &str) -> bool {
    let text = text.trim_start().trim_start_matches('"');
    text.starts_with('=') || (text.starts_with(FORMULA_STARTS) && text.contains(['(', '|']))
}

/// Such as `1.10`, `007`, `1e5`, `50%` or `1-2`. A short whole number comes out as it went in.
fn would_be_converted(text: &str) -> bool {
    let is_whole = text.len() <= MOST_DIGITS && text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    let is_numeric = |c: char| c.is_ascii_digit() || " .,:/-+%$()eE".contains(c);
    !is_whole && text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(is_numeric)
}

fn cut_to_fit(mut text: String) -> String {
    let mut units = 0;
    let first_beyond = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > MOST_UNITS
    });
    if let Some((end, _)) = first_beyond {
        let rest = text.split_off(end).chars().count();
        text += &format!("[{rest} more characters; -o json has them]");
    }
    text
}

/// Two values that are too long for their cells lose the start that they share, so that the cut spares the change.
pub fn from_first_difference<'t>(before: &'t str, after: &'t str) -> [Cow<'t, str>; 2] {
    const CONTEXT: usize = 200;
    let shared = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    if before.len().max(after.len()) <= MOST_UNITS || shared <= CONTEXT {
        return [before.into(), after.into()];
    }

    let skipped = shared - CONTEXT;
    [before, after]
        .map(|text| format!("[{skipped} equal characters]{}", String::from_iter(text.chars().skip(skipped))).into())
}

#[test]
fn a_cell_is_text_to_a_spreadsheet() {
    let table = [
        ("=1+1", "'=1+1"),
        (" \n@SUM(A1)", "' \n'@SUM(A1)"),
        ("\t=1", "\\t=1"),
        ("\r=1", "\\r=1"),
        ("＝1", "'＝1"),
        ("--debug", "'--debug"),
        ("'quoted'", "''quoted'"),
        ("a;=1+1;-2+cmd|x", "a;'=1+1;'-2+cmd|x"),
        ("hosts:\n- a\n- b\n", "hosts:\n- a\n- b\n"),
        ("1.10", "'1.10"),
        ("007", "'007"),
        ("123456789012", "'123456789012"),
        ("60", "60"),
        ("500m", "500m"),
        ("2026-10-01T12:00:00Z", "2026-10-01T12:00:00Z"),
        ("café\u{1b}[2J", "café\\u001b[2J"),
    ];
    for (text, expected) in table {
        assert_eq!(cell(text), expected);
    }

    let long = cell(&"😀".repeat(20_000));
    assert!(long.encode_utf16().count() < 32_767 && long.ends_with("[4000 more characters; -o json has them]"));
}
