//! Picks rows by title, and prints them as Markdown tables.

use crate::Result;

/// A row's cells after its title.
pub struct Figures {
    pub cells: Vec<String>,
    pub meets_targets: bool,
}

pub struct Report {
    /// Only the rows whose titles contain this.
    filter: String,
    /// False in a trial, whose figures mean nothing. A run that does not do its job still fails.
    checks_targets: bool,
    /// Printed before the table's first row, if it has one.
    pending_header: Option<String>,
    rows: usize,
    failures: usize,
}

impl Report {
    pub fn new(filter: String, checks_targets: bool) -> Self {
        Self { filter, checks_targets, pending_header: None, rows: 0, failures: 0 }
    }

    pub fn start_table(&mut self, columns: &[&str]) {
        self.pending_header = Some(format!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len())));
    }

    /// An error fails this row alone.
    pub fn row(&mut self, title: &str, measure: impl FnOnce() -> Result<Figures>) {
        if !title.contains(&self.filter) {
            return;
        }
        if let Some(header) = self.pending_header.take() {
            println!("{header}");
        }

        let (cells, failure) = match measure() {
            Ok(Figures { cells, meets_targets: false }) if self.checks_targets => (cells.join(" | "), Some(" MISSED")),
            Ok(Figures { cells, .. }) => (cells.join(" | "), None),
            Err(error) => (error.to_string(), Some(" FAILED")),
        };
        println!("| {title} | {cells} |{}", failure.unwrap_or_default());
        self.rows += 1;
        self.failures += usize::from(failure.is_some());
    }

    pub fn finish(self) -> Result<()> {
        match (self.rows, self.failures) {
            (0, _) => Err(format!("no row's title contains {:?}", self.filter).into()),
            (_, 0) => Ok(()),
            (rows, failures) => Err(format!("{failures} of {rows} rows missed a target or failed").into()),
        }
    }
}

pub fn milliseconds(seconds: f64) -> String {
    format!("{:.0} ms", seconds * 1000.0)
}

pub fn mebibytes(amount: f64) -> String {
    format!("{amount:.0} MiB")
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Times, in seconds.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, seconds: f64) {
        self.0.push(seconds);
    }

    pub fn median(&self) -> f64 {
        median(self.0.clone())
    }

    /// The median of the pairs' ratios, so that a noisy moment weighs on both sides.
    /// A baseline with one sample is paired with each of ours.
    pub fn ratio_to(&self, baseline: &Self) -> f64 {
        median(self.0.iter().zip(baseline.0.iter().cycle()).map(|(ours, baseline)| ours / baseline).collect())
    }
}
