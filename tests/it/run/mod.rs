//! What every run promises: honest exit codes, and few requests.

mod exit_codes;
mod reads;
mod round_trips;
mod typos;
