//! Mistakes in the arguments that clap cannot see.

use crate::model::problem::Problem;

pub fn usage(message: impl Into<String>, example: &str) -> Problem {
    Problem::new(message).hint(format!("for example `kubectl owners {example}`; see `kubectl owners --help`"))
}
