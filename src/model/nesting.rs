//! The limit on nesting also holds for the manifest that an object carries as text.

use super::object::{LAST_APPLIED, Object};
use super::problem::Problem;
use super::value::{MAX_DEPTH, is_too_deep, parse_json, too_deep};

/// Refuses the object, since without its last-applied it would be compared with the wrong baseline.
pub fn check_last_applied(object: &Object) -> Result<(), Problem> {
    let text = object.annotation(LAST_APPLIED).unwrap_or_default().as_bytes();

    // Hardly any manifest has enough brackets to be worth parsing.
    let has_enough_brackets = memchr::memchr2_iter(b'{', b'[', text).nth(MAX_DEPTH).is_some();
    if has_enough_brackets && parse_json(text).is_err_and(|error| is_too_deep(&error)) {
        return Err(too_deep().about(format!("the last-applied annotation of {}", object.id)));
    }
    Ok(())
}
