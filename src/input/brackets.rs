//! Finds where a JSON value ends, by counting brackets outside strings. It takes the text in pieces.

/// Why counting paused.
#[derive(Clone, Copy, PartialEq)]
pub enum BracketPause {
    /// The last open bracket has closed.
    Closed,
    /// Just inside a `[` that is a value of the outermost map.
    InTopLevelList,
    /// At a line break that valid JSON cannot have, as after a damaged record of JSON lines.
    Broken,
}

#[derive(Clone, Copy, Default)]
enum JsonContext {
    #[default]
    Structure,
    InString,
    AfterBackslash,
}

#[derive(Default)]
pub struct BracketCounter {
    depth: usize,
    values: usize,
    context: JsonContext,
    /// The last byte outside a string, and the last of those that was not white space.
    last_byte: u8,
    last_mark: u8,
}

impl BracketCounter {
    /// How much of `piece` belongs to the value, and why counting paused there, if it did.
    pub fn advance(&mut self, piece: &[u8]) -> (usize, Option<BracketPause>) {
        let mut at = 0;
        while at < piece.len() {
            let (used, pause) = match self.context {
                JsonContext::Structure => self.structure(&piece[at..]),
                JsonContext::InString => self.string(&piece[at..]),
                JsonContext::AfterBackslash => self.enter(JsonContext::InString, 1),
            };
            at += used;
            if pause.is_some() {
                return (at, pause);
            }
        }
        (at, None)
    }

    /// Roughly, how many values there have been so far.
    pub fn values(&self) -> usize {
        self.values
    }

    /// For a caller that has itself read the list in which counting paused.
    pub fn close_list(&mut self) {
        self.depth -= 1;
        self.last_byte = b']';
        self.last_mark = b']';
    }

    fn enter(&mut self, context: JsonContext, used: usize) -> (usize, Option<BracketPause>) {
        self.context = context;
        (used, None)
    }

    fn string(&mut self, text: &[u8]) -> (usize, Option<BracketPause>) {
        let Some(at) = memchr::memchr3(b'"', b'\\', b'\n', text) else { return (text.len(), None) };
        match text[at] {
            b'"' => self.enter(JsonContext::Structure, at + 1),
            b'\\' => self.enter(JsonContext::AfterBackslash, at + 1),
            _ => (at, Some(BracketPause::Broken)),
        }
    }

    /// Takes one byte, or an indentation.
    fn structure(&mut self, text: &[u8]) -> (usize, Option<BracketPause>) {
        let byte = text[0];
        if byte == b'{' && self.next_record_starts() {
            return (0, Some(BracketPause::Broken));
        }

        self.last_byte = byte;
        if byte.is_ascii_whitespace() {
            return (indentation(text).max(1), None);
        }
        self.last_mark = byte;
        (1, self.count(byte))
    }

    fn count(&mut self, mark: u8) -> Option<BracketPause> {
        match mark {
            b'"' => self.context = JsonContext::InString,
            b',' => self.values += 1,
            b'{' | b'[' => return self.open(mark),
            b'}' | b']' if self.depth <= 1 => return Some(BracketPause::Closed),
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        None
    }

    fn open(&mut self, bracket: u8) -> Option<BracketPause> {
        self.depth += 1;
        self.values += 1;
        (bracket == b'[' && self.depth == 2).then_some(BracketPause::InTopLevelList)
    }

    /// Whether a `{` here would start a line, at a place where no value can stand.
    fn next_record_starts(&self) -> bool {
        self.depth > 0 && self.last_byte == b'\n' && !matches!(self.last_mark, b'[' | b',' | b':')
    }
}

/// The spaces at the start, in whole steps of four, which is how kubectl indents.
pub fn indentation(text: &[u8]) -> usize {
    4 * text.as_chunks().0.iter().take_while(|step| *step == b"    ").count()
}
