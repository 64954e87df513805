//! Finds the value that a text assigns to a name, in YAML, JSON, INI, XML, shell and the like.
//!
//! The language of a text is not known, so each rule goes by what surrounds the name. When in doubt, a rule takes too
//! much, since that only hides more.

use std::ops::Range;

use super::names::{is_among, is_flag, likelihood, names_password};
use super::patterns::lookahead;
use super::rules::Likelihood;
use super::values::looks_random;

/// The last word of a directive that takes a name and then its value.
const SETTERS: &str = "set add append header up env setenv param define record";
const ONE_WORD_SETTINGS: &str = "requirepass masterauth rootpw bindpw";
const SCHEMES: &str = "Bearer Basic Token Splunk ApiKey";

/// What a text is, which decides whether `name: word` in it is an assignment.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    /// The value of a field, such as a script or a configuration file.
    Value,
    /// A message, in which `secret: not found` assigns nothing.
    Message,
}

/// What stands before a name.
#[derive(Clone, Copy, PartialEq)]
enum BeforeName {
    /// Only indentation, a list's dash or a comment's mark, of this width.
    Indent(usize),
    /// `{` or `,`.
    Flow,
    /// `'` or `=`, as before a header.
    Argument,
    Words,
}

/// One occurrence of a name in a text.
pub struct NameInText<'t> {
    pub text: &'t str,
    pub name: &'t str,
    /// Where the name is, including its quotes.
    pub span: Range<usize>,
    pub text_kind: TextKind,
    /// It stands in a map of credentials.
    pub is_entry: bool,
}

impl NameInText<'_> {
    /// The value that is assigned to the name, without its quotes. `None` if there is none, or it is a map.
    pub fn value(&self) -> Option<Range<usize>> {
        let text = self.text;
        if text[..self.span.start].ends_with('<') && text[self.span.end..].starts_with('>') {
            return element_content(text, self.span.end + 1);
        }

        let sign = skip(text, self.span.end, &[' ', '\t', ']']);
        match text.as_bytes()[sign..] {
            [b'=' | b'!', b'=', ..] | [b'|', b'|', ..] | [b'?', b'?', ..] => {
                quoted(text, skip(text, sign + 2, &['=', ' ']))
            }
            // `define('NAME', 'value')`
            [b',', ..] if self.is_first_argument() => quoted(text, skip(text, sign + 1, &[' ', '\t', '\r', '\n'])),
            [b'=', b'>', ..] | [b':', b'=', ..] => self.after_equals(sign + 2),
            [b'=', ..] => self.after_equals(sign + 1),
            [b':', ..] => self.after_colon(sign + 1),
            _ if self.text_kind == TextKind::Message => None,
            _ if is_flag(self.name) => next_argument(text, self.span.end),
            _ => self.after_space(sign),
        }
    }

    /// Whether a map, and not one value, may follow.
    pub fn opens_map(&self) -> bool {
        self.after_name().starts_with(':') || self.after_name().starts_with("= {")
    }

    /// Whether only a space stands between the name and what follows.
    pub fn is_directive(&self) -> bool {
        let is_spaced = self.text[self.span.end..].starts_with([' ', '\t']);
        is_spaced && !is_flag(self.name) && !self.after_name().starts_with([':', '=', '!', '|', '?', ',', ']'])
    }

    pub fn has_sign(&self) -> bool {
        self.after_name().starts_with([':', '='])
    }

    fn after_name(&self) -> &str {
        self.text[self.span.end..].trim_start_matches([' ', '\t'])
    }

    fn is_first_argument(&self) -> bool {
        self.span.len() > self.name.len() && self.text[..self.span.start].trim_end().ends_with('(')
    }

    /// Whether the word before is one such as `proxy_set_header`, `SetEnv` or `fastcgi_param`.
    fn follows_setter(&self) -> bool {
        let before = self.text[..self.span.start].trim_end_matches('$');
        let Some(before) = before.strip_suffix([' ', '\t']) else { return false };
        let word = before.trim_end_matches([' ', '\t']).rsplit(|c: char| !c.is_ascii_alphabetic()).next();
        word.is_some_and(|word| is_among(&word.to_ascii_lowercase(), SETTERS))
    }

    /// The contents of the map, the list or the INI section of this name.
    pub fn map(&self) -> Option<Range<usize>> {
        let text = self.text;
        let ends_title = ["]\n", "]\r"].iter().any(|end| text[self.span.end..].starts_with(end));
        if ends_title && text[..self.span.start].ends_with('[') {
            let end = text[self.span.end..].find("\n[").map_or(text.len(), |length| self.span.end + length);
            return Some(self.span.end..end);
        }
        if !self.opens_map() {
            return None;
        }

        let start = skip(text, self.span.end, &[' ', '\t', ':', '=']);
        match self.before_name() {
            _ if text[start..].starts_with(['{', '[']) => Some(start + 1..closing_bracket(text, start)),
            BeforeName::Indent(column) => block(text, line_end(text, start), column),
            _ => None,
        }
    }

    fn before_name(&self) -> BeforeName {
        let before = &self.text[..self.span.start];
        let visible = before.trim_end_matches([' ', '\t', '-', '#', ';', '\u{feff}']);
        match visible.as_bytes().last() {
            None | Some(b'\n' | b'\r') => BeforeName::Indent(before.len() - visible.len()),
            Some(b'{' | b',') => BeforeName::Flow,
            Some(b'\'' | b'=') if visible.len() == before.len() => BeforeName::Argument,
            // The name is the end of `example.com/token`.
            Some(b'/') if visible.len() == before.len() => self.before_name_with_domain(),
            _ => BeforeName::Words,
        }
    }

    fn before_name_with_domain(&self) -> BeforeName {
        let before = &self.text[..self.span.start - 1];
        let before_domain = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || ".-".contains(c));
        let margin = before_domain.trim_end_matches(' ');
        let is_first = margin.is_empty() || margin.ends_with('\n');
        let is_domain = before[before_domain.len()..].contains('.');
        if is_first && is_domain { BeforeName::Indent(before_domain.len() - margin.len()) } else { BeforeName::Words }
    }

    fn after_equals(&self, end_of_sign: usize) -> Option<Range<usize>> {
        let text = self.text;
        let is_spaced = text[self.span.end..end_of_sign].contains([' ', '\t']);
        let opens_line = self.text_kind == TextKind::Value && matches!(self.before_name(), BeforeName::Indent(_));

        let start = skip(text, end_of_sign, &[' ', '\t']);
        if start > end_of_sign && !is_spaced && !opens_line {
            return None;
        }
        if let Some(enclosed) = enclosed(text, start) {
            return Some(enclosed);
        }

        let word = start..word_end(text, start);
        if let Some(fallback) = fallback_after(text, word.end).filter(|_| is_spaced) {
            return Some(start..fallback.end);
        }
        if !opens_line {
            return Some(word);
        }
        // `PASSWORD=two words` is a setting, and `PASSWORD=word psql -h db` a command.
        let end = line_end(text, word.end);
        let rest = &text[word.end..end];
        let goes_on = rest.contains(" -") || rest.contains(['=', ';', '&', '|', '\\', '/', '$']);
        Some(if goes_on && !is_spaced { word } else { start..end })
    }

    fn after_colon(&self, end_of_sign: usize) -> Option<Range<usize>> {
        let (text, before_name) = (self.text, self.before_name());
        let start = skip(text, end_of_sign, &[' ', '\t']);
        let is_name_quoted = self.span.len() > self.name.len();
        let is_spaced = start > end_of_sign || text[start..].starts_with(['\r', '\n']);

        let is_setting = self.text_kind == TextKind::Value && (before_name != BeforeName::Words || self.is_entry);
        if let Some(enclosed) = (is_setting || is_name_quoted || !is_spaced).then(|| enclosed(text, start)).flatten() {
            return Some(enclosed);
        }
        // Without a space it is likelier an image and its tag, or a part of `system:auth:name`.
        let may_assign =
            is_spaced || is_name_quoted || before_name == BeforeName::Argument || names_password(self.name);
        if self.text_kind == TextKind::Message || !may_assign || starts_map(&text[start..]) {
            return None;
        }

        match before_name {
            BeforeName::Indent(_) if is_name_quoted && text[start..line_end(text, start)].ends_with(',') => {
                Some(start..line_end(text, start) - 1)
            }
            BeforeName::Indent(column) => yaml_scalar(text, start, column),
            BeforeName::Flow => Some(start..until(text, after_reference(text, start), &[',', '}', '\n'])),
            BeforeName::Argument => Some(start..until(text, start, &['\'', '\n'])),
            BeforeName::Words if self.is_entry => Some(start..line_end(text, start)),
            BeforeName::Words => {
                (is_spaced && !is_name_quoted && names_password(self.name)).then(|| argument(text, start))
            }
        }
    }

    /// `requirepass word` on a line of its own, `proxy_set_header NAME word;`, and SQL's `PASSWORD 'word'`.
    fn after_space(&self, start: usize) -> Option<Range<usize>> {
        let text = self.text;
        if start == self.span.end || likelihood(self.name) == Likelihood::None {
            return None;
        }
        let is_set = self.follows_setter();
        let is_first = matches!(self.before_name(), BeforeName::Indent(_));

        if let Some(value) = quoted(text, start) {
            let ends_statement = text.get(value.end + 1..).is_some_and(|rest| rest.starts_with(';'));
            let is_alone = is_first && self.ends_directive(&value);
            return (is_set || is_alone || ends_statement || names_password(self.name)).then_some(value);
        }
        if !is_set && !is_first {
            return None;
        }

        let mut word = argument(text, start);
        let ends_sentence =
            matches!(self.name, "token" | "secret" | "credentials") && text[word.clone()].ends_with('.');
        if ends_sentence {
            return None;
        }
        if is_among(&text[word.clone()], SCHEMES) {
            word = argument(text, skip(text, word.end, &[' ']));
        }
        let has_condition =
            [" &&", " always", " if ", " unless "].iter().any(|tail| text[word.end..].starts_with(tail));
        if self.ends_directive(&word) || (is_set && has_condition) {
            return Some(word);
        }

        // Fluent Bit takes the rest of the line. A sentence does not start with such a name.
        let is_setting = is_first && self.span.start > 0 && self.name.contains('_') && names_password(self.name);
        is_setting.then(|| start..line_end(text, start))
    }

    /// Whether nothing but a comment follows on the line. Two plain words that are the whole text are likelier a message.
    fn ends_directive(&self, value: &Range<usize>) -> bool {
        let rest = self.text[value.end..].trim_start_matches(['"', '\'', ' ', '\t', '\r']);
        let is_setting_name = self.name.contains(['_', '.']) || is_among(self.name, ONE_WORD_SETTINGS);
        let is_in_file =
            self.span.start > 0 || !rest.is_empty() || is_setting_name || looks_random(&self.text[value.clone()]);
        is_in_file && (rest.is_empty() || rest.starts_with(['\n', '#', ';']))
    }
}

fn skip(text: &str, from: usize, marks: &[char]) -> usize {
    text.len() - text[from..].trim_start_matches(marks).len()
}

fn until(text: &str, from: usize, marks: &[char]) -> usize {
    text[from..].find(marks).map_or(text.len(), |length| from + length)
}

fn line_end(text: &str, from: usize) -> usize {
    until(text, from, &['\r', '\n'])
}

/// The bracket that closes the one at `open`, or the end of the text.
fn closing_bracket(text: &str, open: usize) -> usize {
    let (mut at, mut depth) = (open, 0);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at,
            b'}' | b']' => depth -= 1,
            b'"' | b'\'' => at = closing_quote(text, at, None).unwrap_or(text.len()),
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// The string in `process.env.TOKEN || 'string'`.
fn fallback_after(text: &str, end: usize) -> Option<Range<usize>> {
    let operator = [" || ", " ?? ", " ?: ", " or "].into_iter().find(|operator| text[end..].starts_with(operator))?;
    quoted(text, end + operator.len())
}

fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    text[start..].starts_with(['"', '\'']).then(|| enclosed(text, start)).flatten()
}

/// What `<property name="...">` holds. `end` is that of the attribute's value.
pub fn content_after_attribute(text: &str, end: usize) -> Option<Range<usize>> {
    text[end..].starts_with("\">").then(|| element_content(text, end + 2)).flatten()
}

/// The quote that closes the one at `open`, unless `stop` comes first.
pub fn closing_quote(text: &str, open: usize, stop: Option<u8>) -> Option<usize> {
    let bytes = text.as_bytes();
    let (quote, mut at) = (bytes[open], open + 1);
    loop {
        match *bytes.get(at)? {
            b'\\' if quote == b'"' => at += 2,
            b'\'' if quote == b'\'' && bytes.get(at + 1) == Some(&b'\'') => at += 2,
            byte if byte == quote => return Some(at),
            byte if Some(byte) == stop => return None,
            _ => at += 1,
        }
    }
}

/// What is inside the quotes, or the brackets of a list of scalars, that open at `start`.
fn enclosed(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    if let Some(quotes) = [r#"""""#, "'''"].into_iter().find(|quotes| rest.starts_with(quotes)) {
        let inner = start + quotes.len();
        return Some(inner..text[inner..].find(quotes).map_or(text.len(), |length| inner + length));
    }

    let end = match rest.as_bytes().first()? {
        b'"' | b'\'' => closing_quote(text, start, None).unwrap_or_else(|| line_end(text, start)),
        b'[' => Some(until(text, start + 1, &['[', ']', '{'])).filter(|end| text[*end..].starts_with(']'))?,
        _ => return None,
    };
    Some(start + 1..end)
}

/// Whether a map starts here. `{{ template }}` and `{cipher}text` are scalars.
fn starts_map(value: &str) -> bool {
    let has_entry = || lookahead(value).split('}').next().is_some_and(|inner| inner.contains([':', '\n']));
    (value.starts_with('{') && !value.starts_with("{{") && has_entry())
        || value.starts_with("[{")
        || value.starts_with("[\n")
}

/// The position after a reference such as `$(cat file)`, `{{ .Values.token }}` or `env('A', 'b')`, which counts as one
/// word.
fn after_reference(text: &str, start: usize) -> usize {
    let rest = lookahead(&text[start..]);
    let after_function = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.".contains(c));
    if after_function.starts_with("('") || after_function.starts_with("(\"") {
        return start + rest.lines().next().and_then(|line| line.find(')')).map_or(0, |at| at + 1);
    }

    let pair = [("$(", ")"), ("${", "}"), ("{{", "}}")].into_iter().find(|(open, _)| rest.starts_with(open));
    start + pair.and_then(|(_, close)| Some(rest.find(close)? + close.len())).unwrap_or(0)
}

/// Punctuation ends a word only where something new starts after it, since a password can hold any.
fn word_end(text: &str, start: usize) -> usize {
    let from = after_reference(text, start);
    let ends_word = |&(at, c): &(usize, char)| {
        let rest = &text[from + at + c.len_utf8()..];
        let is_last = rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || "&,;)]}".contains(c));
        match c {
            ';' | '&' | ',' => is_last || starts_setting(rest),
            '"' | '\'' | '`' => is_last,
            _ => c.is_whitespace(),
        }
    };
    text[from..].char_indices().find(ends_word).map_or(text.len(), |(at, _)| from + at)
}

fn starts_setting(text: &str) -> bool {
    let after_name = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-. ".contains(c));
    after_name.len() < text.len()
        && after_name.strip_prefix('=').is_some_and(|value| !value.trim_start_matches('=').is_empty())
}

/// The shell word or quoted string that starts at `start`.
pub fn argument(text: &str, start: usize) -> Range<usize> {
    enclosed(text, start).unwrap_or_else(|| {
        // `name='two words'` is one word too.
        let word = start..word_end(text, start);
        let sign = text[word.clone()].find('=').filter(|_| !text[start..].starts_with('$'));
        let inner = sign.and_then(|sign| quoted(text, start + sign + 1));
        start..inner.map_or(word.end, |inner| inner.end.max(word.end))
    })
}

/// The word after a flag: on its line, on a continued one, or in the next item of a list.
pub fn next_argument(text: &str, end_of_flag: usize) -> Option<Range<usize>> {
    let mut start = skip(text, end_of_flag, &[' ', '\t', ',', '\\', '\r', '\n']);
    let gap = &text[end_of_flag..start];

    if gap.contains('\n') && text[start..].starts_with("- ") {
        start = skip(text, start + 1, &[' ']);
    } else if gap.is_empty() || (gap.contains('\n') && !gap.contains(['\\', ','])) {
        return None;
    }

    let rest = lookahead(&text[start..]);
    let word = rest.trim_start_matches(['"', '\'']).split([' ', '\r', '\n', '"', '\'', ',']).next()?;
    let is_operator = rest.starts_with(['|', '&', ';', '>', '<']);
    (!is_operator && !is_flag(word)).then(|| argument(text, start))
}

fn element_content(text: &str, start: usize) -> Option<Range<usize>> {
    const DATA: &str = "<![CDATA[";
    if text[start..].starts_with(DATA) {
        return Some(start + DATA.len()..text[start..].find("]]>").map_or(text.len(), |length| start + length));
    }
    Some(start..until(text, start, &['<'])).filter(|content| text[content.end..].starts_with("</"))
}

/// The value of the key at `column`, with the lines that continue it.
fn yaml_scalar(text: &str, start: usize, column: usize) -> Option<Range<usize>> {
    let end = line_end(text, start);
    let line = text[start..end].split(" #").next().unwrap_or_default().trim_end();

    let indicator = line.trim_end_matches(|c: char| c.is_ascii_digit() || "+-".contains(c));
    if matches!(indicator.rsplit(' ').next(), Some("|" | ">")) {
        return block(text, end, column);
    }

    let next_line = text[end..].trim_start().lines().next().unwrap_or_default().trim_end();
    let is_entry = next_line.contains(": ") || next_line.ends_with(':') || next_line.starts_with('#');
    let below = if is_entry { None } else { block(text, end, column) };
    if line.is_empty() || line.starts_with("# ") {
        return below;
    }
    Some(start..below.map_or(start + line.len(), |below| below.end))
}

/// The lines after `from` that are indented beyond `column`, or are items of a list at it.
fn block(text: &str, from: usize, column: usize) -> Option<Range<usize>> {
    let (mut at, mut end) = (from, from);
    for line in text[from..].split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        let indent = line.len() - content.len();
        if !content.trim().is_empty() {
            if indent < column || (indent == column && !content.starts_with("- ")) {
                break;
            }
            end = at + line.trim_end().len();
        }
        at += line.len();
    }
    (end > from).then(|| skip(text, from, &[' ', '\t', '\r', '\n'])..end)
}
