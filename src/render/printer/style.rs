//! The colour of each label.

use std::fmt::Write;

use owo_colors::{OwoColorize, Style, XtermColors};

use super::cell::{Cell, Label};
use crate::report::Class;

pub fn paint(cell: &Cell, has_color: bool, out: &mut String) {
    for span in &cell.spans {
        match style(span.label).filter(|_| has_color) {
            Some(style) => _ = write!(out, "{}", span.text.style(style)),
            None => out.push_str(&span.text),
        }
    }
}

fn style(label: Label) -> Option<Style> {
    let plain = Style::new();
    Some(match label {
        Label::Plain | Label::Code => return None,
        Label::Heading => plain.bold(),
        Label::Detail => plain.dimmed(),
        Label::Success | Label::Added => plain.green(),
        Label::Warning | Label::Changed => plain.yellow(),
        Label::Failure | Label::Removed => plain.red().bold(),
        Label::Manager { class, hash } => {
            let hues = hues(class);
            plain.color(XtermColors::from(hues[hash as usize % hues.len()]))
        }
    })
}

/// Warm colours are people, greens deploy, and muted blues are controllers.
fn hues(class: Class) -> &'static [u8] {
    match class {
        Class::Manual => &[208, 203, 178, 205, 166, 174, 167],
        Class::Deployer => &[35, 37, 70],
        Class::Controller | Class::Placeholder => &[103, 109, 67],
        Class::Unknown => &[33, 135, 39, 170, 99, 43, 141],
    }
}
