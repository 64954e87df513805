//! Applies the limit on nesting to the last-applied annotation. The annotation is JSON inside a string, so parsing the
//! object does not check its depth.

use super::object::{LAST_APPLIED, Object};
use super::problem::Problem;
use super::value::{MAX_DEPTH, is_too_deep, parse_json, too_deep};

/// Fails if the annotation is nested too deeply. Ignoring it instead would compare the object with the wrong baseline.
pub fn check_last_applied(object: &Object) -> Result<(), Problem> {
    let text = object.annotation(LAST_APPLIED).unwrap_or_default().as_bytes();

    // Counting brackets is cheap, and rules out nearly every manifest without parsing it.
    let has_enough_brackets = memchr::memchr2_iter(b'{', b'[', text).nth(MAX_DEPTH).is_some();
    if has_enough_brackets && parse_json(text).is_err_and(|error| is_too_deep(&error)) {
        return Err(too_deep().about(format!("the last-applied annotation of {}", object.id)));
    }
    Ok(())
}
