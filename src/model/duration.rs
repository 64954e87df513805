//! Parses the durations in flags such as `--since` and `--request-timeout`. The syntax is Go's, as in kubectl, with
//! days added.

use std::time::Duration;

/// Reads `90s`, `1h30m`, `1.5h`, `7d` or a bare number of seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<u32>().ok().map(f64::from).or_else(|| sum_of_terms(text));
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok());
    duration.ok_or_else(|| "expected a duration such as 30s, 5m, 1h30m or 7d".into())
}

/// Adds up terms such as `1h` and `30m`, in seconds.
fn sum_of_terms(mut text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !is_numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        seconds += number.parse::<f64>().ok()? * seconds_in(unit)?;

        if rest.is_empty() {
            return Some(seconds);
        }
        text = rest;
    }
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn seconds_in(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1e-9),
        "us" | "µs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86400.0),
        _ => None,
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
