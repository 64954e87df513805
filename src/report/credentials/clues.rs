//! The quick test that spares most text any closer look.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Every rule needs one of these, or one of the prefixes below.
const STEMS: &str = "pass pw token secret key cred auth cookie psk salt signature sig= bearer basic identified \
    :// @tcp( @unix( curl mysql mariadb mongo redis-cli login eyJ AKIA ASIA";

/// Nothing but a token starts like this.
pub const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "glrt-",
    "gldt-",
    "glptt-",
    "glsa_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxr-",
    "xoxs-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "sk-ant-",
    "sk-proj-",
    "dckr_pat_",
    "dop_v1_",
    "shpat_",
    "GOCSPX-",
    "ya29.",
    "AGE-SECRET-KEY-",
];

/// Ordinary names can start like this too.
pub const COMMON_PREFIXES: &[&str] = &["sk-", "hf_", "npm_", "pypi-", "hvs.", "hvb.", "SG.", "AIza", "xapp-", "glc_"];

static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let prefixes = TOKEN_PREFIXES.iter().chain(COMMON_PREFIXES).copied();
    let clues = STEMS.split_ascii_whitespace().chain(prefixes);
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(clues).ok()
});

pub fn has_clue(text: &str) -> bool {
    SEARCH.as_ref().is_none_or(|search| search.is_match(text))
}
