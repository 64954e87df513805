//! Matches an expanded template against the object that Helm really rendered from it. A value gets a values key only if
//! the template can have printed exactly that value from that key, and from no other.
//!
//! Reads the structure of an expanded template from its indentation, as a tree of keys, list items and scalars.
//!
//! A YAML parser cannot do this. A key appears twice where both branches of a condition were printed, and one
//! placeholder can stand for many lines.

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;

use serde_json::{Map, Value};

use super::datum::{KeyedValue, Placeholder, Placeholders, Segment, UNKNOWN_TEXT, scalar_text};
use super::occurrence::{has_parts, keys_in, leaves, places_of};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::value::{self, is_collection};

/// List items that cannot be paired by position are compared each with each. That is quadratic, so a longer list gets
/// no keys.
const MAX_SEARCHED_ITEMS: usize = 300;

/// The values keys for the values of one object. It identifies each value by its address, so the object must not move.
#[derive(Default)]
pub struct ValuesKeyMap {
    keys: HashMap<*const Value, Vec<Path>>,
    /// The scalars of which the template accounts for every character.
    explained: HashSet<*const Value>,
}

/// How a part of the template can have printed a value.
struct Printing {
    keys: Vec<Path>,
    /// No part of it is the result of something that we cannot run.
    is_whole: bool,
    /// How much of it is the template's own text.
    literal_length: usize,
}

/// A part of the template's output that may have printed a value: lines of the template, or a value from `toYaml`.
#[derive(Clone)]
enum TemplateFragment<'s, 'v> {
    Lines(&'s [SkeletonLine]),
    Values(KeyedValue<'v>),
}

impl ValuesKeyMap {
    pub fn of(documents: &[Vec<SkeletonLine>], object: &Object, placeholders: &Placeholders) -> Self {
        let mut builder = OverlayBuilder { placeholders, overlay: Self::default() };

        let mut producers: Vec<_> = documents.iter().map(|lines| TemplateFragment::Lines(lines)).collect();
        producers.retain(|document| builder.can_print(document, &["kind"], &object.body));
        if producers.len() > 1 {
            producers.retain(|document| builder.can_print(document, &["metadata", "name"], &object.body));
        }

        builder.pair(&producers, &object.body);
        builder.overlay
    }

    /// `declared` must be a reference into the object.
    pub fn keys_of(&self, declared: &Value) -> &[Path] {
        self.keys.get(&std::ptr::from_ref(declared)).map_or(&[], Vec::as_slice)
    }

    pub fn explains(&self, declared: &Value) -> bool {
        self.explained.contains(&std::ptr::from_ref(declared))
    }
}

/// Walks the template's output and the object together, and fills an [`ValuesKeyMap`].
struct OverlayBuilder<'m, 'v> {
    placeholders: &'m Placeholders<'v>,
    overlay: ValuesKeyMap,
}

impl<'v> OverlayBuilder<'_, 'v> {
    fn pair(&mut self, producers: &[TemplateFragment<'_, 'v>], declared: &Value) {
        if producers.is_empty() {
            return;
        }
        if !is_collection(declared) || producers.len() == 1 {
            let mut printings: Vec<_> =
                producers.iter().filter_map(|producer| self.printing(producer, declared)).collect();
            // A line that could print anything, such as `- {{ unknown }}`, gives way to one whose own text fits.
            let longest = printings.iter().map(|printing| printing.literal_length).max().unwrap_or_default();
            printings.retain(|printing| printing.is_whole || printing.literal_length == longest);
            self.record(&printings, declared);
        }

        match declared {
            Value::Object(fields) => self.pair_fields(producers, fields),
            Value::Array(items) => self.pair_items(producers, items),
            _ => {}
        }
    }

    /// A value gets no keys if two producers could have printed it from different ones.
    fn record(&mut self, printings: &[Printing], declared: &Value) {
        let Some(first) = printings.first() else { return };
        if !first.keys.is_empty() && printings.iter().all(|printing| printing.keys == first.keys) {
            self.overlay.keys.insert(declared, first.keys.clone());
        }

        let may_be_hard_coded = printings.iter().any(|printing| printing.is_whole && printing.keys.is_empty());
        if may_be_hard_coded || printings.iter().all(|printing| printing.is_whole) {
            self.overlay.explained.insert(declared);
        }
    }

    fn pair_fields(&mut self, producers: &[TemplateFragment<'_, 'v>], fields: &Map<String, Value>) {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (name, producer) in producers.iter().flat_map(|producer| self.fields_of(producer)) {
            by_name.entry(name).or_default().push(producer);
        }

        for (name, child) in fields {
            self.pair(by_name.get(name).map_or(&[], Vec::as_slice), child);
        }
    }

    fn pair_items(&mut self, producers: &[TemplateFragment<'_, 'v>], items: &[Value]) {
        let printed: Vec<_> = producers.iter().flat_map(|producer| self.items_of(producer)).collect();
        let is_aligned = printed.len() == items.len()
            && !producers.iter().any(|producer| self.has_unknown_items(producer))
            && printed.iter().zip(items).all(|(producer, item)| self.can_be_item(producer, item));

        if is_aligned {
            printed.chunks(1).zip(items).for_each(|(producer, item)| self.pair(producer, item));
        } else if printed.len().max(items.len()) <= MAX_SEARCHED_ITEMS {
            for item in items {
                let fitting: Vec<_> = printed.iter().filter(|one| self.can_be_item(one, item)).cloned().collect();
                self.pair(&fitting, item);
            }
        }
    }

    /// Whether `producer` can have printed this list item. Compares the item's `name`, or all its scalars if it has
    /// none.
    fn can_be_item(&self, producer: &TemplateFragment<'_, 'v>, item: &Value) -> bool {
        let Value::Object(fields) = item else {
            return item.is_array() || self.printing(producer, item).is_some();
        };
        if fields.contains_key("name") {
            return self.can_print(producer, &["name"], item);
        }
        let mut scalars = fields.iter().filter(|(_, value)| !is_collection(value));
        scalars.all(|(name, _)| self.can_print(producer, &[name], item))
    }

    /// Whether `producer` can have printed the value at the path `names` in `declared`.
    fn can_print(&self, producer: &TemplateFragment<'_, 'v>, names: &[&str], declared: &Value) -> bool {
        let Some((wanted, rest)) = names.split_first() else {
            return self.printing(producer, declared).is_some();
        };
        let fields = self.fields_of(producer);
        fields.iter().any(|(name, child)| name == wanted && self.can_print(child, rest, &declared[name]))
    }

    fn fields_of<'s>(&self, producer: &TemplateFragment<'s, 'v>) -> Vec<(String, TemplateFragment<'s, 'v>)> {
        let of_values = |keyed: &KeyedValue<'v>| -> Vec<_> {
            let names = keyed.value.as_object().into_iter().flat_map(Map::keys);
            let child =
                |name: &String| Some((name.clone(), TemplateFragment::Values(keyed.child(Element::field(name))?)));
            names.filter_map(child).collect()
        };
        let lines = match producer {
            TemplateFragment::Values(keyed) => return of_values(keyed),
            TemplateFragment::Lines(lines) => *lines,
        };

        let mut fields = Vec::new();
        for line in lines {
            match &line.head {
                LineHead::Key(key) => {
                    fields.extend(
                        self.placeholders.resolved(key).map(|name| (name, TemplateFragment::Lines(&line.below))),
                    );
                }
                _ => fields.extend(self.structures(line).iter().flat_map(of_values)),
            }
        }
        fields
    }

    fn items_of<'s>(&self, producer: &TemplateFragment<'s, 'v>) -> Vec<TemplateFragment<'s, 'v>> {
        let lines = match producer {
            TemplateFragment::Values(keyed) => return keyed.items().map(TemplateFragment::Values).collect(),
            TemplateFragment::Lines(lines) => *lines,
        };

        let mut items = Vec::new();
        for line in lines {
            match line.head {
                LineHead::Dash => items.push(TemplateFragment::Lines(&line.below)),
                _ => {
                    items.extend(self.structures(line).iter().flat_map(KeyedValue::items).map(TemplateFragment::Values))
                }
            }
        }
        items
    }

    fn has_unknown_items(&self, producer: &TemplateFragment) -> bool {
        let TemplateFragment::Lines(lines) = producer else { return false };
        let is_known = |line: &SkeletonLine| matches!(self.placeholder(line), Some(Placeholder::Structure(_)));
        lines.iter().any(|line| !matches!(line.head, LineHead::Dash) && !is_known(line))
    }

    fn placeholder<'a>(&'a self, line: &'a SkeletonLine) -> Option<&'a Placeholder<'v>> {
        if let LineHead::Content(text) = &line.head { self.placeholders.only(text) } else { None }
    }

    /// The values that the line may have printed as YAML.
    fn structures<'a>(&'a self, line: &'a SkeletonLine) -> &'a [KeyedValue<'v>] {
        self.placeholder(line).map_or(&[], Placeholder::structures)
    }

    /// How `producer` prints exactly this value. `None` if it cannot have printed it.
    fn printing(&self, producer: &TemplateFragment<'_, 'v>, declared: &Value) -> Option<Printing> {
        let sources = match producer {
            TemplateFragment::Values(keyed) => std::slice::from_ref(keyed),
            TemplateFragment::Lines([line]) if is_collection(declared) => self.structures(line),
            TemplateFragment::Lines(_) if is_collection(declared) => return None,
            TemplateFragment::Lines(lines) => {
                return self.printing_of_text(&content_of(lines)?, &scalar_text(declared));
            }
        };

        let mut equal = sources.iter().filter(|keyed| value::same(keyed.value, declared) && !keyed.key.is_empty());
        let only = equal.next().filter(|_| equal.next().is_none())?;
        Some(Printing { keys: vec![only.key.clone()], is_whole: true, literal_length: 0 })
    }

    fn printing_of_text(&self, printed: &str, declared: &str) -> Option<Printing> {
        let segments = self.placeholders.segments(printed);
        let (mut known_parts, mut keys, mut inputs) = (vec![String::new()], Vec::new(), Vec::new());

        for segment in &segments {
            match segment {
                Segment::Literal(text) => known_parts.last_mut()?.push_str(text),
                Segment::Placeholder(Placeholder::Scalar { key, text, .. }) => {
                    known_parts.last_mut()?.push_str(text);
                    keys.extend((!text.is_empty() || segments.len() == 1).then(|| key.clone()));
                }
                Segment::Placeholder(Placeholder::Structure(keyed)) => {
                    known_parts.push(String::new());
                    keys.extend(occurs_in(keyed.value, declared).then(|| keyed.key.clone()));
                }
                Segment::Placeholder(Placeholder::Derived(from)) => {
                    known_parts.push(String::new());
                    inputs.extend(from);
                }
                Segment::Unknown => known_parts.push(String::new()),
            }
        }
        if !has_parts(declared, &known_parts) {
            return None;
        }

        keys.extend(keys_in(declared, inputs_that_may_show(&inputs, &known_parts)));
        let literal_length =
            segments.iter().map(|part| if let Segment::Literal(text) = part { text.len() } else { 0 }).sum();
        Some(Printing { keys, is_whole: known_parts.len() == 1, literal_length })
    }
}

/// The scalars of `inputs` whose presence in a text would mean something. That leaves out what the known parts of the
/// text have anyway, and the numbers and booleans inside a map, most of which only steer the function.
fn inputs_that_may_show(inputs: &[&KeyedValue], known_parts: &[String]) -> Vec<(Path, String)> {
    let mut found = Vec::new();
    for input in inputs {
        let scalars = leaves(&input.key, input.value).into_iter();
        let telling = scalars.filter(|(_, value)| value.is_string() || !is_collection(input.value));
        found.extend(telling.map(|(key, value)| (key, scalar_text(value))));
    }
    found.retain(|(_, text)| known_parts.iter().all(|part| places_of(text, part).is_empty()));
    found
}

/// Joins the lines of a scalar that spans several. `None` if one of them is a key or a list item.
fn content_of(lines: &[SkeletonLine]) -> Option<String> {
    let texts = lines.iter().map(|line| if let LineHead::Content(text) = &line.head { Some(&**text) } else { None });
    Some(texts.collect::<Option<Vec<_>>>()?.join(" "))
}

/// A rough check that a map or list that the template printed into a string really is in that string.
fn occurs_in(structure: &Value, text: &str) -> bool {
    match structure {
        Value::Object(fields) => fields.iter().all(|(name, child)| text.contains(name) && occurs_in(child, text)),
        Value::Array(items) => items.iter().all(|item| occurs_in(item, text)),
        scalar => scalar_text(scalar).split_whitespace().next().is_none_or(|word| text.contains(word)),
    }
}

/// Lines that are indented more than this are read as siblings, which bounds the recursion.
const MAX_DEPTH: usize = 400;

/// One node of the tree, with the nodes that are indented under it.
pub struct SkeletonLine {
    pub head: LineHead,
    pub below: Vec<SkeletonLine>,
}

/// What a node is: a map key, the dash of a list item, or a value.
pub enum LineHead {
    Key(String),
    Dash,
    /// A scalar without its quotes, or a placeholder.
    Content(String),
}

/// A node and its depth. The depth is twice the column, plus one for a dash, because YAML lets a list start in the same
/// column as its key.
type IndentedHead = (usize, LineHead);

pub fn documents(text: &str, placeholders: &Placeholders) -> Vec<Vec<SkeletonLine>> {
    let lines: Vec<_> = text.lines().collect();
    let documents = lines.split(|line| line.trim_end() == "---");
    documents.map(|lines| nest(&mut heads(lines, placeholders).into_iter().peekable(), 0)).collect()
}

fn nest(heads: &mut Peekable<impl Iterator<Item = IndentedHead>>, min_depth: usize) -> Vec<SkeletonLine> {
    let mut lines = Vec::new();
    while let Some((depth, head)) = heads.next_if(|(depth, _)| *depth >= min_depth) {
        let is_leaf = depth >= MAX_DEPTH || matches!(head, LineHead::Content(_));
        lines.push(SkeletonLine { head, below: if is_leaf { Vec::new() } else { nest(heads, depth + 1) } });
    }
    lines
}

/// Splits each line into its nodes. `- name: web` is a dash, a key and a scalar.
fn heads(lines: &[&str], placeholders: &Placeholders) -> Vec<IndentedHead> {
    let mut heads = Vec::new();
    let mut lines = lines.iter().copied().peekable();

    while let Some(line) = lines.next() {
        let mut rest = line.trim();
        let mut parent_column = column_of(line);
        let mut column = parent_column;

        while let Some(item) = rest.strip_prefix('-').filter(|item| item.is_empty() || item.starts_with(' ')) {
            heads.push((2 * column + 1, LineHead::Dash));
            parent_column = column;
            column += 1 + column_of(item);
            rest = item.trim_start();
        }
        if let Some((key, value)) = split_key(rest) {
            heads.push((2 * column, LineHead::Key(unquoted(key))));
            parent_column = column;
            column += 1;
            rest = value.trim_start();
        }

        if rest.starts_with(['|', '>']) {
            let is_inside = |line: &&str| line.trim().is_empty() || column_of(line) > parent_column;
            let block: Vec<_> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
            heads.push((2 * column, LineHead::Content(block.join("\n").trim().into())));
        } else if !rest.is_empty() && !rest.starts_with('#') {
            heads.extend(content(rest, column, placeholders));
        }
    }
    heads
}

fn content(text: &str, column: usize, placeholders: &Placeholders) -> Vec<IndentedHead> {
    if let Some(items) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        let item = |text: &str| [(2 * column, LineHead::Dash), (2 * column + 1, LineHead::Content(unquoted(text)))];
        return items.split(',').map(str::trim).filter(|text| !text.is_empty()).flat_map(item).collect();
    }

    let structures = placeholders.only(text).map_or(&[][..], Placeholder::structures);
    let is_list = !structures.is_empty() && structures.iter().all(|keyed| keyed.value.is_array());
    vec![(2 * column + usize::from(is_list), LineHead::Content(unquoted(text)))]
}

fn column_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let search_from = match text.chars().next()? {
        '#' | '[' | '{' => return None,
        quote @ ('"' | '\'') => text[1..].find(quote)? + 1,
        _ => 0,
    };
    let rest = &text[search_from..];
    let colon = search_from + rest.find(": ").or(rest.strip_suffix(':').map(str::len))?;
    Some((text[..colon].trim_end(), &text[colon + 1..]))
}

fn unquoted(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        return text.split_once(" #").map_or(text, |(value, _)| value).trim_end().into();
    };
    match text[1..].rsplit_once(quote) {
        Some((inner, _)) if quote == '"' => inner.replace("\\\"", "\""),
        Some((inner, _)) => inner.into(),
        // The quoted string continues on the next line.
        None => UNKNOWN_TEXT.into(),
    }
}
