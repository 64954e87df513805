//! The calls on which Helm fails, or prints nonsense: those by which a chart checks its values, and those that get an
//! argument of the wrong type.

use serde_json::Value;

use super::datum::TemplateValue;

/// Whether the call certainly goes wrong. An integer in Helm's record may have been read as a float, so it fits both.
pub fn fails(function: &str, arguments: &[TemplateValue]) -> bool {
    match (function, arguments) {
        ("fail", _) | ("required", [_, TemplateValue::Plain(Value::Null)]) => true,
        ("required", [_, given]) => from_values(given).is_some_and(|value| value.is_null() || value == ""),
        ("ternary", [_, _, condition]) => from_values(condition).is_some_and(|value| !value.is_boolean()),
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
