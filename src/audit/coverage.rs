//! The times for which a log can be expected to hold every write.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use crate::model::audit::LogSpan;

/// A cluster's own components are never silent for so many minutes, so a file is missing or the log was filtered.
const SHORTEST_GAP: i64 = 10;

pub struct LogCoverage {
    pub span: LogSpan,
    /// The seconds without any event, in order.
    gaps: Vec<Range<i64>>,
    /// A line that could not be read may have been any write.
    pub is_damaged: bool,
}

impl LogCoverage {
    /// `minutes` are those since the epoch in which the log has an event.
    pub fn new(span: LogSpan, minutes: &BTreeSet<i64>, is_damaged: bool) -> Self {
        let neighbours = minutes.iter().zip(minutes.iter().skip(1));
        let gaps = neighbours.filter(|(before, after)| *after - *before > SHORTEST_GAP);
        Self { span, gaps: gaps.map(|(before, after)| (before + 1) * 60..after * 60).collect(), is_damaged }
    }

    /// Whether the log runs through these seconds without a gap. It may begin in the second of them, as a write's
    /// effects can be stamped a second later than the write.
    pub fn covers(&self, seconds: &RangeInclusive<i64>) -> bool {
        let (start, end) = (seconds.start().saturating_add(1), *seconds.end());
        let next_gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= start));

        self.span.first.as_second() <= start && self.reaches(end) && next_gap.is_none_or(|gap| gap.start > end)
    }

    pub fn reaches(&self, second: i64) -> bool {
        self.span.last.as_second() >= second
    }
}

#[test]
fn a_log_covers_neither_its_gaps_nor_the_times_beyond_its_ends() {
    let time = |second| jiff::Timestamp::from_second(second).unwrap();
    let span = LogSpan { first: time(60), last: time(3000) };
    let coverage = LogCoverage::new(span, &BTreeSet::from([1, 5, 45, 50]), false);

    let table = [(60..=359, true), (2700..=3000, true), (0..=100, false), (300..=2800, false), (2800..=3001, false)];
    for (seconds, is_covered) in table {
        assert_eq!(coverage.covers(&seconds), is_covered, "{seconds:?}");
    }
}
