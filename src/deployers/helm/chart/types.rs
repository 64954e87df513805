//! The calls that Go refuses, or garbles, for the type of an argument. A values file can give a key another type than
//! the chart expects.

use serde_json::Value;

use super::datum::TemplateValue;

/// Whether the call certainly goes wrong. An integer in Helm's record may have been read as a float, so it fits both.
pub fn has_type_error(function: &str, arguments: &[TemplateValue]) -> bool {
    match (function, arguments) {
        ("eq" | "ne" | "lt" | "le" | "gt" | "ge", [first, others @ ..]) => {
            others.iter().any(|other| are_incomparable(first, other) || are_incomparable(other, first))
        }
        ("printf", [TemplateValue::Text(pattern), values @ ..]) => {
            let verbs = pattern.split('%').skip(1).filter_map(|part| part.chars().find(char::is_ascii_alphabetic));
            verbs.zip(values).any(|(verb, value)| from_values(value).is_some_and(|value| is_garbled_by(verb, value)))
        }
        _ => false,
    }
}

fn from_values<'v>(argument: &TemplateValue<'v>) -> Option<&'v Value> {
    if let TemplateValue::Keyed(keyed) = argument { Some(keyed.value) } else { None }
}

fn are_incomparable(one: &TemplateValue, other: &TemplateValue) -> bool {
    let Some(value) = from_values(one) else { return false };
    match other {
        TemplateValue::Plain(constant) if constant.is_i64() => value.is_string() || value.is_f64(),
        TemplateValue::Plain(constant) => value.is_string() && !constant.is_null(),
        TemplateValue::Keyed(keyed) => value.is_string() && (keyed.value.is_number() || keyed.value.is_boolean()),
        TemplateValue::Text(_) => value.is_number() || value.is_boolean(),
        TemplateValue::Dict(..) | TemplateValue::List(..) | TemplateValue::Unknown => false,
    }
}

fn is_garbled_by(verb: char, value: &Value) -> bool {
    match verb {
        'd' => value.is_string() || value.is_f64(),
        's' | 'q' => value.is_number() || value.is_boolean(),
        'f' | 'g' => value.is_string(),
        _ => false,
    }
}
