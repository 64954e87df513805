//! The template functions that we implement: a subset of Go's built-ins and of those in helm/helm v3.19.0,
//! `engine.funcMap`. Any other function returns an unknown value. Where they can, the functions keep the placeholders
//! in their arguments, so that a value can be traced through `quote` or `default`.

use serde_json::Value;

use super::datum::{Placeholder, Placeholders, TemplateValue, scalar_text};
use crate::model::path::Element;
use crate::model::value::{self, is_collection, to_base64};

/// Limits that keep a single call from producing a huge text.
const MAX_INDENTATION: usize = 1 << 20;
const MAX_SEPARATOR_LENGTH: usize = 16;

pub fn call<'v>(name: &str, arguments: &[TemplateValue<'v>], placeholders: &mut Placeholders<'v>) -> TemplateValue<'v> {
    let result = call_predicate(name, arguments, placeholders)
        .map(|truth| TemplateValue::truth(Some(truth)))
        .or_else(|| call_chooser(name, arguments, placeholders))
        .or_else(|| call_collection(name, arguments, placeholders))
        .or_else(|| call_formatter(name, arguments, placeholders).map(TemplateValue::text))
        .or_else(|| call_string_function(name, arguments, placeholders).map(TemplateValue::text));
    result.unwrap_or(TemplateValue::Unknown)
}

fn resolved_string(template_value: &TemplateValue, placeholders: &Placeholders) -> Option<String> {
    placeholders.scalar(template_value).map(|value| scalar_text(&value))
}

/// The functions that return a boolean.
fn call_predicate(name: &str, arguments: &[TemplateValue], placeholders: &Placeholders) -> Option<bool> {
    match (name, arguments) {
        ("not" | "empty", [only]) => placeholders.is_true(only).map(|truth| !truth),
        ("eq", [a, b]) => Some(value::same(&placeholders.scalar(a)?, &placeholders.scalar(b)?)),
        ("ne", [a, b]) => Some(!value::same(&placeholders.scalar(a)?, &placeholders.scalar(b)?)),
        ("gt", [a, b]) | ("lt", [b, a]) => Some(placeholders.scalar(a)?.as_f64()? > placeholders.scalar(b)?.as_f64()?),
        ("contains", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.contains(&resolved_string(part, placeholders)?))
        }
        ("hasPrefix", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.starts_with(&resolved_string(part, placeholders)?))
        }
        ("hasSuffix", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.ends_with(&resolved_string(part, placeholders)?))
        }
        ("hasKey", [TemplateValue::Keyed(map), key]) => {
            Some(map.value.get(resolved_string(key, placeholders)?).is_some())
        }
        _ => None,
    }
}

/// The functions that return one of their arguments.
fn call_chooser<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &Placeholders,
) -> Option<TemplateValue<'v>> {
    match (name, arguments) {
        ("default", [fallback, given]) => Some(if placeholders.is_true(given)? { given } else { fallback }.clone()),
        ("ternary", [yes, no, condition]) => Some(if placeholders.is_true(condition)? { yes } else { no }.clone()),
        ("or" | "coalesce", _) => first_that_is(true, arguments, placeholders),
        ("and", _) => first_that_is(false, arguments, placeholders),
        ("int" | "int64", [number]) if placeholders.scalar(number)?.is_number() => Some(number.clone()),
        // `tpl` is not evaluated. If the value has an action in it, it will not match the manifest, and gives no key.
        ("required", [_, given]) | ("tpl", [given, _]) => Some(given.clone()),
        _ => None,
    }
}

/// The first argument whose truth is `wanted`, or else the last argument.
fn first_that_is<'v>(
    wanted: bool,
    arguments: &[TemplateValue<'v>],
    placeholders: &Placeholders,
) -> Option<TemplateValue<'v>> {
    let (last, others) = arguments.split_last()?;
    for argument in others {
        if placeholders.is_true(argument)? == wanted {
            return Some(argument.clone());
        }
    }
    Some(last.clone())
}

/// The functions that build or index a list or map.
fn call_collection<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &Placeholders,
) -> Option<TemplateValue<'v>> {
    match (name, arguments) {
        ("list", items) => Some(TemplateValue::list(items)),
        ("dict", pairs) => {
            let entries =
                pairs.chunks_exact(2).map(|pair| Some((resolved_string(&pair[0], placeholders)?, pair[1].clone())));
            Some(TemplateValue::dict(entries.collect::<Option<Vec<_>>>()?))
        }
        ("index" | "get", [collection, steps @ ..]) => steps.iter().try_fold(collection.clone(), |parent, step| {
            let element = match placeholders.scalar(step)? {
                Value::String(name) => Element::field(&name),
                index => Element::Index(index.as_i64()?),
            };
            Some(parent.child(element))
        }),
        _ => None,
    }
}

/// The functions that format their arguments as text. The placeholders are kept.
fn call_formatter<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &mut Placeholders<'v>,
) -> Option<String> {
    match (name, arguments) {
        ("toYaml" | "toJson", [TemplateValue::Keyed(keyed)]) if is_collection(keyed.value) => {
            Some(placeholders.add(Placeholder::Structure(keyed.clone())))
        }
        ("toYaml" | "toString" | "print", [only]) => Some(placeholders.text_of(only)),
        ("quote" | "squote" | "toJson", [only]) => Some(format!("'{}'", placeholders.text_of(only))),
        ("trim", [TemplateValue::Text(text)]) => Some(text.trim().into()),
        ("indent" | "nindent", [width, text]) => {
            let width = usize::try_from(placeholders.scalar(width)?.as_u64()?).ok()?;
            let text = placeholders.text_of(text);
            let added_spaces = width.checked_mul(text.split('\n').count())?;
            if added_spaces > MAX_INDENTATION {
                return None;
            }

            let line_break = format!("\n{}", " ".repeat(width));
            let start = if name == "nindent" { &line_break } else { &line_break[1..] };
            Some(format!("{start}{}", text.replace('\n', &line_break)))
        }
        ("join", [separator, TemplateValue::Keyed(list)]) => {
            let items: Vec<_> = list.value.as_array()?.iter().map(scalar_text).collect();
            let text = items
                .join(&resolved_string(separator, placeholders).filter(|text| text.len() <= MAX_SEPARATOR_LENGTH)?);
            Some(placeholders.add(Placeholder::Scalar { key: list.key.clone(), text }))
        }
        ("printf", [TemplateValue::Text(pattern), values @ ..]) => printf(pattern, values, placeholders),
        _ => None,
    }
}

fn printf<'v>(pattern: &str, values: &[TemplateValue<'v>], placeholders: &mut Placeholders<'v>) -> Option<String> {
    let mut parts = pattern.split('%');
    let mut text = parts.next()?.to_string();
    let mut values = values.iter();

    for part in parts {
        let literal = part.strip_prefix(['s', 'v', 'd'])?;
        text += &placeholders.text_of(values.next()?);
        text += literal;
    }
    Some(text)
}

/// The functions that change the text of their last argument. The placeholders are kept if the text does not change, or
/// if it is a single value.
fn call_string_function<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &mut Placeholders<'v>,
) -> Option<String> {
    let (subject, options) = arguments.split_last()?;
    let options: Vec<_> = options.iter().map(|option| resolved_string(option, placeholders)).collect::<Option<_>>()?;
    let before = resolved_string(subject, placeholders)?;

    let after = match (name, &options[..]) {
        ("trunc", [length]) => before.chars().take(length.parse().ok()?).collect(),
        ("trimSuffix", [suffix]) => before.strip_suffix(suffix).unwrap_or(&before).into(),
        ("trimPrefix", [prefix]) => before.strip_prefix(prefix).unwrap_or(&before).into(),
        // Longer replacements could multiply the text without bound.
        ("replace", [old, new]) if new.len() <= 4 * old.len() => before.replace(old, new),
        ("trim", []) => before.trim().into(),
        ("lower", []) => before.to_lowercase(),
        ("upper", []) => before.to_uppercase(),
        ("b64enc", []) => to_base64(&before),
        _ => return None,
    };

    let printed = placeholders.text_of(subject);
    if after == before {
        return Some(printed);
    }
    match placeholders.only(&printed) {
        Some(Placeholder::Scalar { key, .. }) => {
            Some(placeholders.add(Placeholder::Scalar { key: key.clone(), text: after }))
        }
        _ => Some(after),
    }
}
