//! The times for which a set of logs can be expected to hold every write.
//!
//! A log does not say what it lacks, so this goes by its silences. A long one anywhere is a gap. Between two files a
//! much shorter one is, because a busy server rotates its log every few minutes, and one of those files can be missing.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;

use super::write::LogSpan;

/// A cluster's own components are never silent for longer, so a file is missing or the log was filtered.
const LONGEST_SILENCE: i64 = 10 * 60;
/// Between two files, a silence of this many seconds is never a gap, however busy the files are.
const PAUSE_BETWEEN_FILES: i64 = 10;
/// A log that stops this many seconds short of either end of a period still counts as reaching it.
const SLACK_AT_ENDS: i64 = 60;

/// When the logs have events. It takes 16 bytes for each minute, however many events there are.
#[derive(Default)]
pub struct EventTimes {
    /// For each minute since the epoch, a bit for each second with an event.
    minutes: BTreeMap<i64, u64>,
    files: Vec<LogSpan>,
    current_file: Option<LogSpan>,
}

impl EventTimes {
    pub fn add(&mut self, time: Timestamp) {
        let second = time.as_second();
        *self.minutes.entry(second.div_euclid(60)).or_default() |= 1 << second.rem_euclid(60);
        self.current_file = Some(self.current_file.map_or(LogSpan::at(time), |span| span.including(time)));
    }

    pub fn end_file(&mut self) {
        self.files.extend(self.current_file.take());
    }

    /// `None` if there was no event.
    pub fn coverage(mut self, is_damaged: bool) -> Option<LogCoverage> {
        self.end_file();
        let stretches = self.stretches();
        let span = LogSpan { first: stretches.first()?.first, last: stretches.last()?.last };

        let mut gaps: Vec<_> = self.silences(span).filter(|silence| length(silence) >= LONGEST_SILENCE).collect();
        let longest_inside: Vec<_> = stretches.iter().map(|stretch| self.longest_usual_silence(*stretch)).collect();
        for (pair, longest) in stretches.windows(2).zip(longest_inside.windows(2)) {
            let silence = pair[0].last.as_second() + 1..pair[1].first.as_second();
            let usual = PAUSE_BETWEEN_FILES.max(2 * longest[0].max(longest[1]));
            if (usual + 1..LONGEST_SILENCE).contains(&length(&silence)) {
                gaps.push(silence);
            }
        }

        gaps.sort_by_key(|gap| gap.start);
        Some(LogCoverage { span, gaps, is_damaged })
    }

    /// The files' spans in order, with those that overlap joined.
    fn stretches(&mut self) -> Vec<LogSpan> {
        self.files.sort_by_key(|file| file.first);

        let mut stretches: Vec<LogSpan> = Vec::new();
        for file in &self.files {
            match stretches.last_mut().filter(|stretch| file.first <= stretch.last) {
                Some(stretch) => *stretch = stretch.including(file.last),
                None => stretches.push(*file),
            }
        }
        stretches
    }

    fn longest_usual_silence(&self, span: LogSpan) -> i64 {
        let lengths = self.silences(span).map(|silence| length(&silence));
        lengths.filter(|length| *length < LONGEST_SILENCE).max().unwrap_or(0)
    }

    /// The seconds between each event in `span` and the next.
    fn silences(&self, span: LogSpan) -> impl Iterator<Item = Range<i64>> {
        let wanted = span.seconds();
        let minutes = self.minutes.range(wanted.start().div_euclid(60)..=wanted.end().div_euclid(60));
        let seconds = minutes.flat_map(|(minute, bits)| {
            (0..60).filter(move |second| bits >> second & 1 == 1).map(move |second| minute * 60 + second)
        });

        let seconds = seconds.filter(move |second| wanted.contains(second));
        seconds.clone().zip(seconds.skip(1)).map(|(before, after)| before + 1..after)
    }
}

fn length(seconds: &Range<i64>) -> i64 {
    seconds.end - seconds.start
}

/// The times for which a log can be expected to hold every write.
pub struct LogCoverage {
    pub span: LogSpan,
    /// In order.
    gaps: Vec<Range<i64>>,
    /// A line that could not be read may have been any write.
    pub is_damaged: bool,
}

impl LogCoverage {
    /// Whether the log runs through these seconds without a gap. It may miss the first of them, because a write's
    /// effects can be stamped a second later than the write.
    pub fn covers(&self, seconds: &RangeInclusive<i64>) -> bool {
        let (start, end) = (seconds.start().saturating_add(1), *seconds.end());
        let next_gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= start));

        self.span.first.as_second() <= start && self.reaches(end) && next_gap.is_none_or(|gap| gap.start > end)
    }

    pub fn reaches(&self, second: i64) -> bool {
        self.span.last.as_second() >= second
    }

    /// The parts of a period that the log does not cover, in order. With no `start`, it begins when the log does.
    pub fn uncovered(&self, start: Option<Timestamp>, end: Timestamp) -> Vec<LogSpan> {
        let (first, last) = self.span.seconds().into_inner();
        let period = start.map_or(first, Timestamp::as_second)..end.as_second() + 1;

        let is_notable = |seconds: &Range<i64>| length(seconds) > SLACK_AT_ENDS;
        let before = Some(period.start..first).filter(is_notable);
        let after = Some(last + 1..period.end).filter(is_notable);

        let in_period = |seconds: Range<i64>| {
            let first = Timestamp::from_second(seconds.start.max(period.start)).ok()?;
            let last = Timestamp::from_second(seconds.end.min(period.end) - 1).ok()?;
            (first <= last).then_some(LogSpan { first, last })
        };
        before.into_iter().chain(self.gaps.iter().cloned()).chain(after).filter_map(in_period).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn coverage_of(files: &[&[i64]]) -> LogCoverage {
        let mut times = EventTimes::default();
        for file in files {
            file.iter().for_each(|second| times.add(time(*second)));
            times.end_file();
        }
        times.coverage(false).unwrap()
    }

    fn uncovered(coverage: &LogCoverage, start: i64, end: i64) -> Vec<(i64, i64)> {
        coverage.uncovered(Some(time(start)), time(end)).iter().map(|span| span.seconds().into_inner()).collect()
    }

    #[test]
    fn a_log_covers_neither_its_gaps_nor_the_times_beyond_its_ends() {
        let coverage = coverage_of(&[&[100, 359, 3000, 2700]]);
        let table =
            [(100..=359, true), (2700..=3000, true), (0..=100, false), (300..=2800, false), (2800..=3001, false)];
        for (seconds, is_covered) in table {
            assert_eq!(coverage.covers(&seconds), is_covered, "{seconds:?}");
        }

        assert_eq!(uncovered(&coverage, 0, 4000), [(0, 99), (360, 2699), (3001, 4000)]);
        assert_eq!(uncovered(&coverage, 90, 1000), [(360, 1000)]);
        assert_eq!(uncovered(&coverage, 5000, 5010), [(5000, 5010)]);
    }

    #[test]
    fn between_files_a_silence_is_a_gap_if_the_files_have_none_like_it() {
        assert_eq!(uncovered(&coverage_of(&[&[100, 102], &[0, 2, 4]]), 0, 102), [(5, 99)]);
        assert_eq!(uncovered(&coverage_of(&[&[0, 60], &[150, 151]]), 0, 151), []);
        assert_eq!(uncovered(&coverage_of(&[&[0, 1], &[100, 101], &[1, 50, 100]]), 0, 101), []);
    }
}
