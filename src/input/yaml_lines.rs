//! What a line of YAML says about a document's layout, without parsing it.

pub fn indent(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

pub fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

pub fn starts_item(line: &[u8]) -> bool {
    after_word(&line[indent(line)..], b"-").is_some()
}

/// What follows `word`, if the line starts with it as a word of its own.
pub fn after_word<'a>(line: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    line.strip_prefix(word).filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// The lines with which kubectl's KYAML lays out a List. Nothing inside an item is indented so little.
pub mod kyaml {
    pub const LIST_START: &[u8] = b"{";
    pub const FIRST_ITEM: &[u8] = b"  items: [{";
    pub const NEXT_ITEM: &[u8] = b"  }, {";
    pub const ITEMS_END: &[u8] = b"  }],";
}
