//! Cuts JSON of any layout into records. It holds one record at a time, however long the list around it.

use super::aks_table::{self, AksColumn};
use super::collector::WriteCollector;
use super::record::LogRecord;
use super::window::TextWindow;
use super::{openshift, skim, wrappers};
use crate::input::brackets::{BracketCounter, BracketPause};
use crate::input::faults::unreadable;
use crate::input::limits;
use crate::model::problem::Problem;

/// Deeper than any wrapper's lists, even in an array of pages.
const MAX_LIST_DEPTH: usize = 8;
/// How much is searched for a line break at once, so that a short record on a long line costs little.
const PIECE: usize = 1 << 10;

pub fn read(text: TextWindow, collector: &mut WriteCollector) -> Result<(), Problem> {
    let mut cutter = RecordCutter { text, collector };
    cutter.all().map_err(|_| limits::too_large())?;
    cutter.text.outcome().map_err(unreadable)
}

enum CutFailure {
    /// Reading goes on at the next line.
    Damaged,
    TooLarge,
}

/// A value that has been read up to some point.
#[derive(Default)]
struct PartialRecord {
    text: Vec<u8>,
    brackets: BracketCounter,
}

struct RecordCutter<'a, 't, 'c> {
    text: TextWindow<'t>,
    collector: &'a mut WriteCollector<'c>,
}

impl RecordCutter<'_, '_, '_> {
    fn all(&mut self) -> Result<(), CutFailure> {
        while self.skip_blanks()?.is_some() {
            if self.text.is_at_line_start() && self.whole_line() {
                continue;
            }
            match self.value(0) {
                Err(CutFailure::Damaged) => {
                    self.collector.count_damage();
                    self.skip_rest_of_line()?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// The usual case, a line that is one record, needs no counting of brackets. False leaves the record unread.
    fn whole_line(&mut self) -> bool {
        let prefix = openshift::node_prefix(self.text.ahead()).unwrap_or(0);
        self.text.advance(prefix);

        let line = self.text.line();
        if !line.ends_with(b"\n") {
            return false;
        }

        if !skim::passes_over(line, self.collector) {
            let Ok(record) = LogRecord::parse(line) else { return false };
            let Some(read) = wrappers::reader_for(&record) else { return false };
            read(&record, self.collector).unwrap_or_else(|_| self.collector.count_damage());
        }
        let length = line.len();
        self.text.advance(length);
        true
    }

    /// `depth` counts the lists around it.
    fn value(&mut self, depth: usize) -> Result<(), CutFailure> {
        match self.text.peek() {
            Some(b'{') => self.object(depth),
            Some(b'[') => {
                self.text.advance(1);
                self.list(depth, None)
            }
            Some(_) if depth == 0 => {
                self.text.advance(1);
                Err(CutFailure::Damaged)
            }
            _ => Err(CutFailure::Damaged),
        }
    }

    /// A record, or a wrapper around lists of them.
    fn object(&mut self, depth: usize) -> Result<(), CutFailure> {
        let mut object = PartialRecord::default();
        let mut is_wrapper = false;

        while self.read_to_pause(&mut object)? == BracketPause::InTopLevelList {
            let Some(key) = last_key(&object.text).filter(|key| wrappers::holds_records(key)) else { continue };
            let columns = (key == aks_table::ROWS && !is_wrapper).then(|| aks_table::columns(&object.text));
            self.list(depth, columns.as_deref())?;

            object.brackets.close_list();
            is_wrapper = true;
        }

        if !is_wrapper && wrappers::read_record(&object.text, self.collector).is_err() {
            self.collector.count_damage();
        }
        Ok(())
    }

    /// Reads from after the opening bracket to after the closing one. With `columns`, the items are a table's rows.
    fn list(&mut self, depth: usize, columns: Option<&[AksColumn]>) -> Result<(), CutFailure> {
        if depth >= MAX_LIST_DEPTH {
            return Err(CutFailure::Damaged);
        }

        loop {
            match (self.skip_blanks()?, columns) {
                (Some(b']'), _) => break,
                (Some(b'['), Some(columns)) => self.row(columns)?,
                _ => self.value(depth + 1)?,
            }
        }
        self.text.advance(1);
        Ok(())
    }

    fn row(&mut self, columns: &[AksColumn]) -> Result<(), CutFailure> {
        let mut row = PartialRecord::default();
        while self.read_to_pause(&mut row)? == BracketPause::InTopLevelList {}

        aks_table::read_cells(&row.text, columns, self.collector).unwrap_or_else(|_| self.collector.count_damage());
        Ok(())
    }

    fn read_to_pause(&mut self, value: &mut PartialRecord) -> Result<BracketPause, CutFailure> {
        loop {
            if !value.text.is_empty() && self.is_at_next_record() {
                return Err(CutFailure::Damaged);
            }

            let piece = first_piece(self.text.ahead());
            let (used, pause) = value.brackets.advance(piece);
            value.text.extend_from_slice(&piece[..used]);
            self.text.advance(used);

            if value.text.len() > limits::MAX_BYTES {
                return Err(CutFailure::TooLarge);
            }
            match pause {
                Some(BracketPause::Broken) => return Err(CutFailure::Damaged),
                Some(pause) => return Ok(pause),
                None => {}
            }
        }
    }

    /// A value's later lines are indented, or start with a key or a closing bracket. So a line that was cut short
    /// never swallows the next one.
    fn is_at_next_record(&mut self) -> bool {
        let Some(next) = self.text.peek() else { return true };
        self.text.is_at_line_start() && !next.is_ascii_whitespace() && !b"\"]},".contains(&next)
    }

    /// Returns the next byte, without taking it. Commas and byte order marks, which `cat` leaves, count as blank.
    fn skip_blanks(&mut self) -> Result<Option<u8>, CutFailure> {
        let mut skipped = 0;
        while skipped <= limits::MAX_BYTES {
            let ahead = self.text.ahead();
            let blanks = match ahead {
                [0xEF, 0xBB, 0xBF, ..] => 3,
                _ => ahead.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count(),
            };
            if blanks == 0 {
                return Ok(ahead.first().copied());
            }

            self.text.advance(blanks);
            skipped += blanks;
        }
        Err(CutFailure::TooLarge)
    }

    fn skip_rest_of_line(&mut self) -> Result<(), CutFailure> {
        let mut skipped = 0;
        while !self.text.is_at_line_start() && self.text.peek().is_some() {
            let length = self.text.line().len();
            self.text.advance(length);

            skipped += length;
            if skipped > limits::MAX_BYTES {
                return Err(CutFailure::TooLarge);
            }
        }
        Ok(())
    }
}

/// The start of `text`, up to and including a line break at most.
fn first_piece(text: &[u8]) -> &[u8] {
    let piece = &text[..text.len().min(PIECE)];
    memchr::memchr(b'\n', piece).map_or(piece, |at| &piece[..=at])
}

/// The key in a text that ends in `"key": [`.
fn last_key(text: &[u8]) -> Option<&str> {
    let before_colon = text.strip_suffix(b"[")?.trim_ascii_end().strip_suffix(b":")?;
    let before_quote = before_colon.trim_ascii_end().strip_suffix(b"\"")?;
    str::from_utf8(before_quote.rsplit(|&byte| byte == b'"').next()?).ok()
}
