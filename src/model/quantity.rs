//! Resource quantities, such as `500m` and `1.5Gi`. The server rewrites them into a canonical form, so two quantities
//! must be compared by amount and not by text.
//!
//! Mirrors kubernetes/apimachinery v0.34.0, `resource.ParseQuantity` and `(*Quantity).CanonicalizeBytes`. Upstream has
//! arbitrary precision. We use 128 bits, and treat a longer number as not a quantity.

use serde_json::Value;

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// The exponent of the smallest amount that a quantity can hold.
const NANO: i32 = -9;
/// The exponent of the smallest amount that a resource list keeps.
const MILLI: i32 = -3;

/// An amount as `digits * 10^exponent`, without trailing zeros, so that equal amounts are equal values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    digits: i128,
    exponent: i32,
}

impl Quantity {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// Returns `None` if the text is not a quantity, or has too many digits.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));

        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let decimals = i16::try_from(fraction.len()).ok()?;
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let unit = Self::of_suffix(suffix)?;

        let digits = digits.checked_mul(unit.digits)? * sign;
        Some(Self { digits, exponent: unit.exponent - i32::from(decimals) }.rounded_up(NANO))
    }

    fn of_suffix(suffix: &str) -> Option<Self> {
        if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self { digits: 1024i128.pow(index as u32 + 1), exponent: 0 });
        }
        if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self { digits: 1, exponent: NANO + 3 * index as i32 });
        }

        let exponent: i16 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self { digits: 1, exponent: exponent.into() })
    }

    /// Rounds away from zero to a multiple of `10^exponent`.
    pub fn rounded_up(self, exponent: i32) -> Self {
        if self.exponent >= exponent {
            return self.without_trailing_zeros();
        }

        let unit = 10i128.checked_pow(self.exponent.abs_diff(exponent)).unwrap_or(i128::MAX);
        let carry = if self.digits % unit == 0 { 0 } else { self.digits.signum() };
        Self { digits: self.digits / unit + carry, exponent }.without_trailing_zeros()
    }

    fn without_trailing_zeros(mut self) -> Self {
        if self.digits == 0 {
            return Self { digits: 0, exponent: 0 };
        }
        while self.digits % 10 == 0 {
            self.digits /= 10;
            self.exponent += 1;
        }
        self
    }

    /// Whether the server would store `self` as `stored`. It rounds resource lists up to thousandths.
    pub fn is_stored_as(self, stored: Self) -> bool {
        self == stored || self.rounded_up(MILLI) == stored
    }

    /// Whether `self` is greater. Also false if the exponents are too far apart to compare.
    pub fn exceeds(self, other: Self) -> bool {
        let exponent = self.exponent.min(other.exponent);
        self.digits_at(exponent).zip(other.digits_at(exponent)).is_some_and(|(own, other)| own > other)
    }

    /// The text that the server stores for this amount. It keeps the style of `sent`: binary, decimal or scientific.
    pub fn canonical(self, sent: &str) -> Option<String> {
        if sent.ends_with('i')
            && let Some(text) = self.in_binary_units()
        {
            return Some(text);
        }

        let exponent = self.exponent - self.exponent.rem_euclid(3);
        let digits = self.digits_at(exponent)?;
        let is_scientific = sent.trim_end_matches(char::is_alphabetic).contains(['e', 'E']);
        if is_scientific && exponent != 0 {
            return Some(format!("{digits}e{exponent}"));
        }

        let unit = DECIMAL_SUFFIXES.get(usize::try_from(exponent / 3 + 3).ok()?)?;
        Some(format!("{digits}{unit}"))
    }

    /// `None` for a fraction, and for less than 1Ki.
    fn in_binary_units(self) -> Option<String> {
        let mut amount = self.digits_at(0).filter(|amount| amount.unsigned_abs() >= 1024)?;
        let mut unit = "";

        for larger in BINARY_SUFFIXES {
            if amount % 1024 != 0 {
                break;
            }
            (amount, unit) = (amount / 1024, larger);
        }

        Some(format!("{amount}{unit}"))
    }

    /// The amount as a whole multiple of `10^exponent`.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        let shift = u32::try_from(self.exponent - exponent).ok()?;
        self.digits.checked_mul(10i128.checked_pow(shift)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::arbitrary;

    fn stored_as(declared: &str, stored: &str) -> bool {
        Quantity::parse(declared).unwrap().is_stored_as(Quantity::parse(stored).unwrap())
    }

    #[test]
    fn spellings_that_the_server_rewrites_are_equal() {
        let equal = [
            ("0.5", "500m"),
            (".5", "500m"),
            ("1.", "1"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("2e9", "2G"),
            ("1000", "1k"),
            ("0.0001", "1m"),
            ("+1E", "1e18"),
            ("0.1Ki", "102400m"),
            ("-0", "0Gi"),
            ("1e-400", "1n"),
        ];
        for (declared, stored) in equal {
            assert!(stored_as(declared, stored), "{declared} is {stored}");
        }
        for (declared, stored) in [("1G", "1Gi"), ("1m", "1M"), ("1m", "0.0001"), ("-1", "1"), ("1001m", "1")] {
            assert!(!stored_as(declared, stored), "{declared} is not {stored}");
        }
        for text in ["", "Gi", "1K", "1.2.3", "1e", "1 Gi", "--1"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn an_amount_equals_its_other_spellings_and_not_its_neighbour() {
        arbitrary::check(1000, |rng| {
            let n = rng.u64(1..1_000_000);
            assert!(stored_as(&format!("{n}m"), &format!("{}.{:03}", n / 1000, n % 1000)));
            assert!(stored_as(&format!("{n}Mi"), &format!("{}", n << 20)));
            assert!(stored_as(&format!("{n}k"), &format!("{n}e3")));
            assert!(!stored_as(&format!("{n}m"), &format!("{}m", n + 1)));
        });
    }
}
