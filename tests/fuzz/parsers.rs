//! Fuzzes the parser that `PARSER` names. `scripts/fuzz` runs it.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER names the target"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kubectl_owners::fuzz::run(&PARSER, bytes));
