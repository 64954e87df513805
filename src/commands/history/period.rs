//! The period of `--since` and `--until`. Each takes a duration, a date or a time. Like every time that is printed,
//! they are in UTC unless they name an offset.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use crate::flags::usage;
use crate::model::duration;
use crate::model::problem::Problem;

/// The value of either flag.
#[derive(Clone, Copy)]
pub enum TimeFlag {
    Ago(Duration),
    Day(Date),
    At(Timestamp),
}

impl TimeFlag {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>()?);

        let flag = if text.contains(':') {
            text.parse().or_else(|_| in_utc()).ok().map(Self::At)
        } else if text.contains('-') {
            Date::strptime("%F", text).ok().map(Self::Day)
        } else {
            duration::parse(text).ok().map(Self::Ago)
        };
        flag.ok_or(
            "expected a duration such as 30m or 7d, a date such as 2026-10-01, or a time such as 2026-10-01T14:30Z",
        )
    }

    /// A date stands for `time_of_day` on that day.
    fn resolve(self, now: Timestamp, time_of_day: Time) -> Timestamp {
        match self {
            Self::Ago(duration) => now.checked_sub(duration).unwrap_or(Timestamp::MIN),
            Self::Day(day) => Offset::UTC.to_timestamp(day.to_datetime(time_of_day)).unwrap_or(Timestamp::MAX),
            Self::At(time) => time,
        }
    }
}

/// Both ends are included.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn new(since: Option<TimeFlag>, until: Option<TimeFlag>, now: Timestamp) -> Result<Self, Problem> {
        let since = since.map(|flag| flag.resolve(now, Time::MIN));
        let until = until.map(|flag| flag.resolve(now, Time::MAX));

        match since.zip(until) {
            Some((since, until)) if since > until => Err(usage(
                format!("--since ({since:.0}) is later than --until ({until:.0})"),
                "history --since 2026-10-01 --until 2026-12-31",
            )),
            _ => Ok(Self { since, until }),
        }
    }

    /// Whether something that happened between these bounds can lie in it. Times are printed to the second, so all of
    /// the second of `until` counts.
    pub fn overlaps(self, earliest: Option<Timestamp>, latest: Option<Timestamp>) -> bool {
        let is_too_late = earliest.zip(self.until).is_some_and(|(time, until)| time.as_second() > until.as_second());
        !is_too_late && latest.is_none_or(|latest| Some(latest) >= self.since)
    }

    pub fn is_limited(self) -> bool {
        self.since.is_some() || self.until.is_some()
    }
}
