//! Splits the text of a log into records, and passes each to its format's reader. A damaged record is counted and
//! skipped.
//!
//! A JSON log may have one record per line, be pretty-printed, or wrap its records in lists. Only one record is in
//! memory at a time, however long the list around it. A YAML log, which `gcloud logging read` prints by default, is
//! converted to JSON one document at a time.

use std::io::Read;
use std::ops::ControlFlow;

use serde_json::Value;

use super::collector::WriteCollector;
use super::formats::aks::{self, AksColumn};
use super::formats::{self, event, log_stores};
use super::lookahead::LookaheadReader;
use super::record::LogRecord;
use crate::model::problem::Problem;
use crate::store::files::document::DocumentContent;
use crate::store::files::json_stream::{BracketCounter, BracketPause};
use crate::store::files::split::split;
use crate::store::files::{self, unreadable};

/// More levels of lists than any format has, even in an array of pages.
const MAX_LIST_DEPTH: usize = 8;
/// How many bytes are searched for a line break at once. Without a bound, each short record on one long line would scan
/// the whole buffer.
const SCAN_BYTES: usize = 1 << 10;

pub fn read_json(text: LookaheadReader, collector: &mut WriteCollector) -> Result<(), Problem> {
    let mut splitter = RecordSplitter { text, collector };
    splitter.read_all().map_err(|_| files::too_large())?;
    splitter.text.outcome().map_err(unreadable)
}

enum SplitError {
    /// Reading continues at the next line.
    Damaged,
    TooLarge,
}

/// The text of a value so far, and the brackets that are open in it.
#[derive(Default)]
struct PartialRecord {
    text: Vec<u8>,
    brackets: BracketCounter,
}

struct RecordSplitter<'a, 't, 'c> {
    text: LookaheadReader<'t>,
    collector: &'a mut WriteCollector<'c>,
}

impl RecordSplitter<'_, '_, '_> {
    fn read_all(&mut self) -> Result<(), SplitError> {
        while self.skip_blanks()?.is_some() {
            if self.text.is_at_line_start() && (self.read_exported_line() || self.read_whole_line()) {
                continue;
            }
            match self.read_value(0) {
                Err(SplitError::Damaged) => {
                    self.collector.count_damage();
                    self.skip_rest_of_line()?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Returns false, with the line unread, unless it is from CloudWatch's export to S3. A message that does not fit
    /// the buffer counts as damaged.
    fn read_exported_line(&mut self) -> bool {
        if !self.text.peek().is_some_and(|first| first.is_ascii_digit()) {
            return false;
        }
        let line = self.text.line();
        let Some(message) = log_stores::exported_message(line) else { return false };

        let outcome = log_stores::read_stored_line(&String::from_utf8_lossy(message), self.collector);
        outcome.unwrap_or_else(|_| self.collector.count_damage());
        let length = line.len();
        self.text.advance(length);
        true
    }

    /// The fast path for a line that is exactly one record. Returns false, with the record unread, for any other line.
    fn read_whole_line(&mut self) -> bool {
        let prefix = log_stores::node_prefix(self.text.ahead()).unwrap_or(0);
        self.text.advance(prefix);

        let line = self.text.line();
        if !line.ends_with(b"\n") {
            return false;
        }

        if !event::skip_if_irrelevant(line, self.collector) {
            let Ok(record) = LogRecord::parse(line) else { return false };
            let Some(reader) = formats::reader_for(&record) else { return false };
            reader(&record, self.collector).unwrap_or_else(|_| self.collector.count_damage());
        }
        let length = line.len();
        self.text.advance(length);
        true
    }

    /// Reads an object or a list. `depth` is the number of lists around it.
    fn read_value(&mut self, depth: usize) -> Result<(), SplitError> {
        match self.text.peek() {
            Some(b'{') => self.read_object(depth),
            Some(b'[') => {
                self.text.advance(1);
                self.read_list(depth, None)
            }
            Some(_) if depth == 0 => {
                self.text.advance(1);
                Err(SplitError::Damaged)
            }
            _ => Err(SplitError::Damaged),
        }
    }

    /// Reads an object: either a record, or a wrapper around lists of records.
    fn read_object(&mut self, depth: usize) -> Result<(), SplitError> {
        let mut object = PartialRecord::default();
        let mut is_wrapper = false;

        while self.read_to_pause(&mut object)? == BracketPause::InTopLevelList {
            let Some(key) = last_key(&object.text).filter(|key| formats::holds_records(key)) else { continue };
            let columns = (key == aks::ROWS && !is_wrapper).then(|| aks::columns(&object.text));
            self.read_list(depth, columns.as_deref())?;

            object.brackets.close_list();
            is_wrapper = true;
        }

        if !is_wrapper && formats::read_record(&object.text, self.collector).is_err() {
            self.collector.count_damage();
        }
        Ok(())
    }

    /// Reads from after the opening bracket to after the closing one. With `columns`, the items are a table's rows.
    fn read_list(&mut self, depth: usize, columns: Option<&[AksColumn]>) -> Result<(), SplitError> {
        if depth >= MAX_LIST_DEPTH {
            return Err(SplitError::Damaged);
        }

        loop {
            match (self.skip_blanks()?, columns) {
                (Some(b']'), _) => break,
                (Some(b'['), Some(columns)) => self.read_row(columns)?,
                _ => self.read_value(depth + 1)?,
            }
        }
        self.text.advance(1);
        Ok(())
    }

    fn read_row(&mut self, columns: &[AksColumn]) -> Result<(), SplitError> {
        let mut row = PartialRecord::default();
        while self.read_to_pause(&mut row)? == BracketPause::InTopLevelList {}

        aks::read_cells(&row.text, columns, self.collector).unwrap_or_else(|_| self.collector.count_damage());
        Ok(())
    }

    /// Reads on until the value ends, or until a list opens directly inside it.
    fn read_to_pause(&mut self, value: &mut PartialRecord) -> Result<BracketPause, SplitError> {
        loop {
            if !value.text.is_empty() && self.is_at_next_record() {
                return Err(SplitError::Damaged);
            }

            let piece = first_piece(self.text.ahead());
            let (used, pause) = value.brackets.advance(piece);
            value.text.extend_from_slice(&piece[..used]);
            self.text.advance(used);

            if value.text.len() > files::MAX_BYTES {
                return Err(SplitError::TooLarge);
            }
            match pause {
                Some(BracketPause::Broken) => return Err(SplitError::Damaged),
                Some(pause) => return Ok(pause),
                None => {}
            }
        }
    }

    /// Whether a new record starts here. The later lines of a value are indented, or start with a key or a closing
    /// bracket. This test keeps a truncated record from swallowing the next one.
    fn is_at_next_record(&mut self) -> bool {
        let Some(next) = self.text.peek() else { return true };
        self.text.is_at_line_start() && !next.is_ascii_whitespace() && !b"\"]},".contains(&next)
    }

    /// Skips white space, commas and byte order marks (which `cat` leaves between files), and peeks at the next byte.
    fn skip_blanks(&mut self) -> Result<Option<u8>, SplitError> {
        let mut skipped = 0;
        while skipped <= files::MAX_BYTES {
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
        Err(SplitError::TooLarge)
    }

    fn skip_rest_of_line(&mut self) -> Result<(), SplitError> {
        let mut skipped = 0;
        while !self.text.is_at_line_start() && self.text.peek().is_some() {
            let length = self.text.line().len();
            self.text.advance(length);

            skipped += length;
            if skipped > files::MAX_BYTES {
                return Err(SplitError::TooLarge);
            }
        }
        Ok(())
    }
}

/// The start of `text`, up to and including a line break at most.
fn first_piece(text: &[u8]) -> &[u8] {
    let piece = &text[..text.len().min(SCAN_BYTES)];
    memchr::memchr(b'\n', piece).map_or(piece, |at| &piece[..=at])
}

/// The key in a text that ends in `"key": [`.
fn last_key(text: &[u8]) -> Option<&str> {
    let before_colon = text.strip_suffix(b"[")?.trim_ascii_end().strip_suffix(b":")?;
    let before_quote = before_colon.trim_ascii_end().strip_suffix(b"\"")?;
    str::from_utf8(before_quote.rsplit(|&byte| byte == b'"').next()?).ok()
}

const TYPICAL_KEYS: [&[u8]; 3] = [b"insertId:", b"protoPayload:", b"auditID:"];
const LINES_TO_INSPECT: usize = 200;

/// Looks for a typical key at the start of an early line. The first line alone is not enough, because a fragment of a
/// JSON log can start with anything.
pub fn is_yaml(start: &[u8]) -> bool {
    let lines = start.split(|&byte| byte == b'\n').take(LINES_TO_INSPECT).map(<[u8]>::trim_ascii_start);
    let mut contents = lines.take_while(|line| !line.starts_with(b"{")).map(without_dash);
    contents.any(|line| TYPICAL_KEYS.iter().any(|key| line.starts_with(key)))
}

fn without_dash(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"- ").unwrap_or(line)
}

pub fn read_yaml(text: impl Read, collector: &mut WriteCollector) -> Result<(), Problem> {
    let mut outcome = Ok(());
    _ = split("", text, &mut |document| {
        match (&document.content, document.value()) {
            (DocumentContent::Error(problem), _) => outcome = Err(problem.clone()),
            (_, Ok(Value::Array(records))) => records.iter().for_each(|record| read_record(record, collector)),
            (_, Ok(record)) => read_record(&record, collector),
            (_, Err(_)) => collector.count_damage(),
        }
        ControlFlow::Continue(())
    });
    outcome
}

fn read_record(record: &Value, collector: &mut WriteCollector) {
    if formats::read_record(record.to_string().as_bytes(), collector).is_err() {
        collector.count_damage();
    }
}
