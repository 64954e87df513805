//! The object as valid YAML, with each line's owners in a comment.

use serde_json::Value;

use super::escape::escape;
use super::flow::{flow, key};
use super::privacy::{HIDDEN, Privacy};
use super::text::{self, Cell, Look, Page, words};
use crate::analysis::ownership::Node;
use crate::analysis::show::Show;
use crate::model::path::{Element, Path};
use crate::model::value::{has_contents, is_unsafe_char};

/// Comments line up no further right than this.
const COMMENT_COLUMN: usize = 56;
/// YAML allows no longer key without a `?` before it.
const LONGEST_KEY: usize = 1000;

pub fn write(look: Look, show: &Show, privacy: &Privacy) -> String {
    let look = Look { width: None, ..look };
    let object = show.tree.object;
    let mut writer = Writer { look, show, privacy, path: Path::default(), lines: Vec::new() };
    writer.contents(&object.body, Some(&show.tree.root), 0, "");

    let mut page = Page::new(look);
    page.line(0, look.plain("---"));
    page.line(0, look.faint(format!("# {}", object.id)));
    for note in &show.notes {
        page.line(0, look.faint(format!("# Note: {}", note.message)));
    }
    let commented = writer.lines.iter().filter(|(_, comment)| comment.width > 0);
    let column = commented.map(|(text, _)| text.width).filter(|width| *width <= COMMENT_COLUMN).max().unwrap_or(0);
    for (text, comment) in writer.lines {
        page.row(0, &[text, comment], &[column]);
    }
    show.fields(|path, node| {
        if node.value.is_none() || node.api_version.is_some() {
            let place = node.api_version.map_or("not in the object".into(), |version| format!("only in {version}"));
            page.line(0, look.faint(format!("# {path} ({place}): ")).and(owners(&look, show, node)));
        }
    });
    let drift = Page::of(look, |page| text::drift::write(page, &show.drift, privacy));
    drift.lines().fold(page.finish(), |yaml, line| yaml + "# " + line + "\n")
}

fn owners(look: &Look, show: &Show, node: &Node) -> Cell {
    let owners = words::owners(look, &show.tree.owners(&node.owners));
    if node.uncertain { owners.and(look.faint(" (uncertain)")) } else { owners }
}

struct Writer<'w> {
    look: Look,
    show: &'w Show<'w>,
    privacy: &'w Privacy,
    path: Path,
    lines: Vec<(Cell, Cell)>,
}

impl<'w> Writer<'w> {
    fn comment(&self, node: Option<&Node>) -> Cell {
        let is_said = |node: &&Node| node.is_field() && !node.is_implied() && self.show.tree.knows_owners_of(node);
        match node.filter(is_said).filter(|node| self.show.admits(&self.path, node)) {
            Some(node) => {
                let whole = self.look.faint(if node.atomic { " (whole value)" } else { "" });
                self.look.faint("# ").and(owners(&self.look, self.show, node)).and(whole)
            }
            None => Cell::default(),
        }
    }

    fn push(&mut self, text: String, comment: Cell) {
        self.lines.push((self.look.plain(text), comment));
    }

    /// The members of a map or list. `dashes` starts the first line, where it opens list items.
    fn contents(&mut self, value: &Value, node: Option<&'w Node<'w>>, indent: usize, dashes: &str) {
        let lead = |first: bool| if first && !dashes.is_empty() { dashes.into() } else { " ".repeat(indent) };
        match value {
            Value::Object(fields) => {
                for (position, (name, value)) in fields.iter().enumerate() {
                    let (element, name) = (Element::field(name), key(name));
                    let mut start = format!("{}{name}:", lead(position == 0));
                    if escape(&name).len() > LONGEST_KEY {
                        self.push(format!("{}? {name}", lead(position == 0)), Cell::default());
                        start = format!("{}:", lead(false));
                    }
                    self.member(node.and_then(|node| node.child(&element)), element, value, start, indent);
                }
            }
            Value::Array(items) => {
                let children = node.map(Node::in_order).unwrap_or_default();
                for (position, item) in items.iter().enumerate() {
                    let first = children
                        .binary_search_by_key(&position, |child| child.position)
                        .ok()
                        .map(|index| children[index]);
                    let child = first.or_else(|| children.iter().copied().find(|child| child.stands_for_repeat(item)));
                    let element = child.map_or(Element::Index(position as i64), |child| child.element.clone());
                    self.member(child, element, item, format!("{}-", lead(position == 0)), indent);
                }
            }
            _ => {}
        }
    }

    fn member(&mut self, node: Option<&'w Node<'w>>, element: Element, value: &Value, start: String, indent: usize) {
        let is_item = element.is_item();
        self.path.push(element);
        let comment = self.comment(node);
        match self.privacy.show(&self.path, value) {
            // A map's keys are no secret.
            _ if has_contents(value) && is_item && comment.width == 0 => {
                self.contents(value, node, indent + 2, &(start + " "))
            }
            _ if has_contents(value) => {
                self.push(start, comment);
                self.contents(value, node, if value.is_array() && !is_item { indent } else { indent + 2 }, "");
            }
            None => self.push(format!("{start} {HIDDEN}"), comment),
            Some(Value::String(text)) if fits_a_block(text) => {
                self.push(format!("{start} |{}", if text.ends_with('\n') { "" } else { "-" }), comment);
                for line in text.lines() {
                    self.push(
                        if line.is_empty() { String::new() } else { " ".repeat(indent + 2) + line },
                        Cell::default(),
                    );
                }
            }
            Some(value) => self.push(format!("{start} {}", flow(value)), comment),
        }
        self.path.pop();
    }
}

/// Whether a literal block reads back as exactly this text, with nothing in it to escape.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.contains(|c| c != '\n' && is_unsafe_char(c))
        && !text.lines().any(|line| line.ends_with(' '))
}
