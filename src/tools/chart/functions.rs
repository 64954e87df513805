//! The template functions that can be followed. The result of any other is unknown.

use serde_json::Value;

use super::datum::{Datum, Insertion, MarkTable, scalar_text};
use crate::model::path::Element;
use crate::model::value::{self, is_collection, to_base64};

/// These keep one call from multiplying a text without bound.
const MOST_INDENTATION: usize = 1 << 20;
const LONGEST_SEPARATOR: usize = 16;

pub fn call<'v>(name: &str, arguments: &[Datum<'v>], marks: &mut MarkTable<'v>) -> Datum<'v> {
    let result = test(name, arguments, marks)
        .map(|truth| Datum::truth(Some(truth)))
        .or_else(|| choose(name, arguments, marks))
        .or_else(|| collect(name, arguments, marks))
        .or_else(|| format(name, arguments, marks).map(Datum::text))
        .or_else(|| rewrite(name, arguments, marks).map(Datum::text));
    result.unwrap_or(Datum::Unknown)
}

fn string(datum: &Datum, marks: &MarkTable) -> Option<String> {
    marks.scalar(datum).map(|value| scalar_text(&value))
}

fn test(name: &str, arguments: &[Datum], marks: &MarkTable) -> Option<bool> {
    match (name, arguments) {
        ("not" | "empty", [only]) => marks.is_true(only).map(|truth| !truth),
        ("eq", [a, b]) => Some(value::same(&marks.scalar(a)?, &marks.scalar(b)?)),
        ("ne", [a, b]) => Some(!value::same(&marks.scalar(a)?, &marks.scalar(b)?)),
        ("gt", [a, b]) | ("lt", [b, a]) => Some(marks.scalar(a)?.as_f64()? > marks.scalar(b)?.as_f64()?),
        ("contains", [part, whole]) => Some(string(whole, marks)?.contains(&string(part, marks)?)),
        ("hasPrefix", [part, whole]) => Some(string(whole, marks)?.starts_with(&string(part, marks)?)),
        ("hasSuffix", [part, whole]) => Some(string(whole, marks)?.ends_with(&string(part, marks)?)),
        ("hasKey", [Datum::Keyed(map), key]) => Some(map.value.get(string(key, marks)?).is_some()),
        _ => None,
    }
}

/// The functions that return one of their arguments.
fn choose<'v>(name: &str, arguments: &[Datum<'v>], marks: &MarkTable) -> Option<Datum<'v>> {
    match (name, arguments) {
        ("default", [fallback, given]) => Some(if marks.is_true(given)? { given } else { fallback }.clone()),
        ("ternary", [yes, no, condition]) => Some(if marks.is_true(condition)? { yes } else { no }.clone()),
        ("or" | "coalesce", _) => first_that_is(true, arguments, marks),
        ("and", _) => first_that_is(false, arguments, marks),
        ("int" | "int64", [number]) if marks.scalar(number)?.is_number() => Some(number.clone()),
        // A value with an action in it comes out changed, and then agrees with nothing in the manifest.
        ("required", [_, given]) | ("tpl", [given, _]) => Some(given.clone()),
        _ => None,
    }
}

/// Or else the last one.
fn first_that_is<'v>(wanted: bool, arguments: &[Datum<'v>], marks: &MarkTable) -> Option<Datum<'v>> {
    let (last, others) = arguments.split_last()?;
    for argument in others {
        if marks.is_true(argument)? == wanted {
            return Some(argument.clone());
        }
    }
    Some(last.clone())
}

fn collect<'v>(name: &str, arguments: &[Datum<'v>], marks: &MarkTable) -> Option<Datum<'v>> {
    match (name, arguments) {
        ("list", items) => Some(Datum::list(items)),
        ("dict", pairs) => {
            let entries = pairs.chunks_exact(2).map(|pair| Some((string(&pair[0], marks)?, pair[1].clone())));
            Some(Datum::dict(entries.collect::<Option<Vec<_>>>()?))
        }
        ("index" | "get", [collection, steps @ ..]) => steps.iter().try_fold(collection.clone(), |parent, step| {
            let element = match marks.scalar(step)? {
                Value::String(name) => Element::field(&name),
                index => Element::Index(index.as_i64()?),
            };
            Some(parent.child(element))
        }),
        _ => None,
    }
}

/// The functions that keep the marks in their arguments.
fn format<'v>(name: &str, arguments: &[Datum<'v>], marks: &mut MarkTable<'v>) -> Option<String> {
    match (name, arguments) {
        ("toYaml" | "toJson", [Datum::Keyed(keyed)]) if is_collection(keyed.value) => {
            Some(marks.add(Insertion::Structure(keyed.clone())))
        }
        ("toYaml" | "toString" | "print", [only]) => Some(marks.marked_text(only)),
        ("quote" | "squote" | "toJson", [only]) => Some(format!("'{}'", marks.marked_text(only))),
        ("trim", [Datum::Text(text)]) => Some(text.trim().into()),
        ("indent" | "nindent", [width, text]) => {
            let (width, text) = (usize::try_from(marks.scalar(width)?.as_u64()?).ok()?, marks.marked_text(text));
            width.checked_mul(text.split('\n').count()).filter(|spaces| *spaces <= MOST_INDENTATION)?;

            let line_break = format!("\n{}", " ".repeat(width));
            let start = if name == "nindent" { &line_break } else { &line_break[1..] };
            Some(format!("{start}{}", text.replace('\n', &line_break)))
        }
        ("join", [separator, Datum::Keyed(list)]) => {
            let items: Vec<_> = list.value.as_array()?.iter().map(scalar_text).collect();
            let text = items.join(&string(separator, marks).filter(|text| text.len() <= LONGEST_SEPARATOR)?);
            Some(marks.add(Insertion::Scalar { key: list.key.clone(), text }))
        }
        ("printf", [Datum::Text(pattern), values @ ..]) => printf(pattern, values, marks),
        _ => None,
    }
}

fn printf<'v>(pattern: &str, values: &[Datum<'v>], marks: &mut MarkTable<'v>) -> Option<String> {
    let mut parts = pattern.split('%');
    let mut text = parts.next()?.to_string();
    let mut values = values.iter();

    for part in parts {
        let literal = part.strip_prefix(['s', 'v', 'd'])?;
        text += &marks.marked_text(values.next()?);
        text += literal;
    }
    Some(text)
}

/// The functions that change their last argument's text. Its marks stay if nothing changes, or if it is one value.
fn rewrite<'v>(name: &str, arguments: &[Datum<'v>], marks: &mut MarkTable<'v>) -> Option<String> {
    let (subject, options) = arguments.split_last()?;
    let options: Vec<_> = options.iter().map(|option| string(option, marks)).collect::<Option<_>>()?;
    let before = string(subject, marks)?;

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

    let marked = marks.marked_text(subject);
    if after == before {
        return Some(marked);
    }
    match marks.only(&marked) {
        Some(Insertion::Scalar { key, .. }) => Some(marks.add(Insertion::Scalar { key: key.clone(), text: after })),
        _ => Some(after),
    }
}
