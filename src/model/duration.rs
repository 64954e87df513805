//! Durations as kubectl's flags take them.

use std::time::Duration;

/// Reads `90s`, `1h30m`, `1.5h`, `7d` or a bare number of seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let invalid = || "expected a duration such as 30s, 5m, 1h30m or 7d".to_string();
    if let Ok(seconds) = text.parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut seconds) = (text, 0.0);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1e-9,
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86400.0,
            _ => return Err(invalid()),
        };
        seconds += number.parse::<f64>().map_err(|_| invalid())? * unit;
        rest = tail;
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).map_err(|_| invalid());
        }
    }
}

#[test]
fn reads_go_durations_and_bare_seconds() {
    for (text, millis) in [("0", 0), ("5", 5000), ("250ms", 250), ("1m30s", 90_000), ("1.5h", 5_400_000)] {
        assert_eq!(parse(text), Ok(Duration::from_millis(millis)));
    }
    for text in ["", "s", "1.5", "-1s", "1x", "1s2"] {
        assert!(parse(text).is_err(), "{text}");
    }
}
