//! Runs a parsed template with the values from the release's record. Each value is printed as a placeholder that
//! remembers its key.
//!
//! Some inputs are not in the record, such as `.Capabilities`, and some functions are not implemented. Where a
//! condition depends on those, both of its branches are printed.
//!
//! The template functions that we implement: a subset of Go's built-ins and of those in helm/helm v3.19.0,
//! `engine.funcMap`. Of any other function, we know only which values it was given. Where they can, the functions keep the placeholders
//! in their arguments, so that a value can be traced through `quote` or `default`.

use std::rc::Rc;

use serde_json::Value;

use super::ChartIndex;
use super::datum::{KeyedValue, Placeholder, Placeholders, TemplateValue, UNKNOWN_TEXT, scalar_text};
use super::failures::fails;
use super::syntax::{BlockKeyword, Definitions, Expression, Operand, Statement, TemplateBlock};
use crate::model::path::{Element, Path};
use crate::model::value::{self, is_collection, to_base64};

/// A chart is an untrusted program, so it gets a budget. Each byte of text costs one, and each step `STEP_COST`.
const BUDGET: usize = 16 << 20;
const STEP_COST: usize = 32;
const DERIVED_COST: usize = 1024;
/// The limit on nested blocks, parentheses and included templates together.
const MAX_DEPTH: usize = 96;

/// Returns the template's output, or `None` if it exceeds the budget or the limit on nesting.
pub fn expand<'v>(
    statements: &[Statement],
    ChartIndex { chart, definitions, .. }: &ChartIndex,
    values: &'v Value,
    revision: u64,
    placeholders: &mut Placeholders<'v>,
) -> Option<String> {
    let release = [
        ("Name", TemplateValue::text(&chart.release_name)),
        ("Namespace", TemplateValue::text(&chart.release_namespace)),
        ("Service", TemplateValue::text("Helm")),
        ("Revision", TemplateValue::Plain(revision.into())),
    ];
    let metadata = [("Name", &*chart.name), ("Version", &chart.version), ("AppVersion", &chart.app_version)];
    let root = TemplateValue::dict([
        ("Values", TemplateValue::Keyed(KeyedValue { key: Path::default(), value: values })),
        ("Release", TemplateValue::dict(release)),
        ("Chart", TemplateValue::dict(metadata.map(|(name, text)| (name, TemplateValue::text(text))))),
    ]);

    let mut interpreter = Interpreter {
        definitions,
        values,
        placeholders,
        variables: Vec::new(),
        including: Vec::new(),
        is_speculating: false,
        depth: 0,
        budget_left: BUDGET,
    };
    interpreter.template(statements, &root)
}

/// The state of one run of a template.
struct Interpreter<'e, 'v> {
    definitions: &'e Definitions,
    values: &'v Value,
    placeholders: &'e mut Placeholders<'v>,
    /// The variables in scope, innermost last.
    variables: Vec<(String, TemplateValue<'v>)>,
    /// The helpers that are being run, innermost last.
    including: Vec<Rc<str>>,
    /// Whether we are in a branch that Helm may not have taken.
    is_speculating: bool,
    depth: usize,
    budget_left: usize,
}

impl<'v> Interpreter<'_, 'v> {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget_left = self.budget_left.checked_sub(STEP_COST + bytes)?;
        Some(())
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.spend(0)?;
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { None } else { work(self) };
        self.depth -= 1;
        result
    }

    fn template(&mut self, statements: &[Statement], dot: &TemplateValue<'v>) -> Option<String> {
        let variables = std::mem::replace(&mut self.variables, vec![("$".into(), dot.clone())]);
        let was_speculating = std::mem::take(&mut self.is_speculating);
        let text = self.run(statements, dot);
        (self.variables, self.is_speculating) = (variables, was_speculating);
        text
    }

    fn run(&mut self, statements: &[Statement], dot: &TemplateValue<'v>) -> Option<String> {
        let outer_variables = self.variables.len();
        let mut text = String::new();
        for statement in statements {
            let printed = self.nested(|this| this.statement(statement, dot))?;
            self.spend(printed.len())?;
            text += &printed;
        }
        self.variables.truncate(outer_variables);
        Some(text)
    }

    fn statement(&mut self, statement: &Statement, dot: &TemplateValue<'v>) -> Option<String> {
        match statement {
            Statement::Text(text) => Some(text.clone()),
            Statement::Print(expression) => {
                let result = self.evaluate(expression, dot)?;
                self.spend(self.placeholders.size_of(&result))?;
                Some(self.placeholders.text_of(&result))
            }
            Statement::Set(expression) => {
                let result = self.evaluate(expression, dot)?;
                self.bind(expression, result);
                Some(String::new())
            }
            Statement::Block(block) => {
                let outer_variables = self.variables.len();
                let subject = self.evaluate(&block.subject, dot)?;
                let text = match block.keyword {
                    BlockKeyword::Range => self.run_range(block, &subject, dot),
                    BlockKeyword::If | BlockKeyword::With => self.run_conditional(block, &subject, dot),
                };
                self.variables.truncate(outer_variables);
                text
            }
        }
    }

    fn bind(&mut self, expression: &Expression, result: TemplateValue<'v>) {
        let Some(name) = expression.variables.last() else { return };
        if expression.declares {
            self.variables.push((name.clone(), result));
        } else if let Some((_, current)) = self.variables.iter_mut().rfind(|(declared, _)| declared == name) {
            *current = if self.is_speculating { TemplateValue::Unknown } else { result };
        }
    }

    fn run_conditional(
        &mut self,
        block: &TemplateBlock,
        subject: &TemplateValue<'v>,
        dot: &TemplateValue<'v>,
    ) -> Option<String> {
        self.bind(&block.subject, subject.clone());
        let inner_dot = if block.keyword == BlockKeyword::With { subject } else { dot };

        match self.placeholders.is_true(subject) {
            Some(true) => self.run(&block.body, inner_dot),
            Some(false) => self.run(&block.otherwise, dot),
            None => self.run_both_branches(block, inner_dot, dot),
        }
    }

    fn run_range(
        &mut self,
        block: &TemplateBlock,
        subject: &TemplateValue<'v>,
        dot: &TemplateValue<'v>,
    ) -> Option<String> {
        let Some(entries) = subject.entries() else {
            self.variables.extend(block.subject.variables.iter().map(|name| (name.clone(), TemplateValue::Unknown)));
            return self.run_both_branches(block, &TemplateValue::Unknown, dot);
        };
        if entries.is_empty() {
            return self.run(&block.otherwise, dot);
        }

        let (outer_variables, mut text) = (self.variables.len(), String::new());
        for (index, item) in entries {
            self.spend(0)?;
            self.variables.extend(block.subject.variables.iter().rev().cloned().zip([item.clone(), index]));
            text += &self.run(&block.body, &item)?;
            self.variables.truncate(outer_variables);
        }
        Some(text)
    }

    /// Runs both branches. Whole lines can be printed one after the other, as alternatives. Parts of a single line
    /// cannot, so they become unknown text.
    fn run_both_branches(
        &mut self,
        block: &TemplateBlock,
        inner_dot: &TemplateValue<'v>,
        dot: &TemplateValue<'v>,
    ) -> Option<String> {
        let was_speculating = std::mem::replace(&mut self.is_speculating, true);
        let both = self.run(&block.body, inner_dot)? + &self.run(&block.otherwise, dot)?;
        self.is_speculating = was_speculating;

        Some(if both.contains('\n') || both.is_empty() { both } else { UNKNOWN_TEXT.into() })
    }

    fn evaluate(&mut self, expression: &Expression, dot: &TemplateValue<'v>) -> Option<TemplateValue<'v>> {
        let mut piped = None;
        for stage in &expression.stages {
            piped = Some(match &stage[..] {
                [Operand::Function(name), operands @ ..] => {
                    let arguments = operands.iter().map(|operand| self.operand(operand, dot));
                    let mut arguments: Vec<_> = arguments.collect::<Option<_>>()?;
                    arguments.extend(piped);
                    self.call(name, &arguments)?
                }
                [only] => self.operand(only, dot)?,
                _ => TemplateValue::Unknown,
            });
        }
        piped
    }

    fn operand(&mut self, operand: &Operand, dot: &TemplateValue<'v>) -> Option<TemplateValue<'v>> {
        let (start, chain) = match operand {
            Operand::Constant(value) => return Some(TemplateValue::constant(value)),
            Operand::Function(name) => return self.call(name, &[]),
            Operand::Group { inner, chain } => (self.nested(|this| this.evaluate(inner, dot))?, chain),
            Operand::Fields { variable, chain } if variable.is_empty() => (dot.clone(), chain),
            Operand::Fields { variable, chain } => {
                let current = self.variables.iter().rfind(|(name, _)| name == variable);
                (current.map_or(TemplateValue::Unknown, |(_, result)| result.clone()), chain)
            }
        };

        let names = chain.split('.').filter(|name| !name.is_empty());
        Some(names.fold(start, |parent, name| parent.child(Element::field(name))))
    }

    fn call(&mut self, name: &str, arguments: &[TemplateValue<'v>]) -> Option<TemplateValue<'v>> {
        self.spend(arguments.iter().map(|argument| self.placeholders.size_of(argument)).sum())?;
        self.placeholders.failures += usize::from(fails(name, arguments));

        let ("include" | "template", [TemplateValue::Text(defined), rest @ ..]) = (name, arguments) else {
            return call(name, arguments, self.placeholders).or_else(|| self.derived(name, arguments));
        };

        let definitions = self.definitions;
        // A helper that calls itself under a condition that we cannot decide would never end.
        let is_endless = self.is_speculating && self.including.contains(defined);
        let Some(body) = definitions.get(&**defined).filter(|_| !is_endless) else {
            return self.derived(defined, rest);
        };

        self.including.push(defined.clone());
        let text = self.template(body, rest.first().unwrap_or(&TemplateValue::Unknown));
        self.including.pop();
        text.map(TemplateValue::text)
    }

    fn derived(&mut self, name: &str, arguments: &[TemplateValue<'v>]) -> Option<TemplateValue<'v>> {
        self.spend(DERIVED_COST)?;
        Some(self.placeholders.derived(name, arguments, self.values))
    }
}

/// Limits that keep a single call from producing a huge text.
const MAX_INDENTATION: usize = 1 << 20;
const MAX_SEPARATOR_LENGTH: usize = 16;

fn call<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &mut Placeholders<'v>,
) -> Option<TemplateValue<'v>> {
    call_predicate(name, arguments, placeholders)
        .map(|truth| TemplateValue::truth(Some(truth)))
        .or_else(|| default_part_of_image(name, arguments, placeholders))
        .or_else(|| call_chooser(name, arguments, placeholders))
        .or_else(|| call_arithmetic(name, arguments))
        .or_else(|| call_collection(name, arguments, placeholders))
        .or_else(|| call_formatter(name, arguments, placeholders).map(TemplateValue::text))
        .or_else(|| call_string_function(name, arguments, placeholders).map(TemplateValue::text))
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
        ("ge", [a, b]) | ("le", [b, a]) => Some(placeholders.scalar(a)?.as_f64()? >= placeholders.scalar(b)?.as_f64()?),
        ("contains", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.contains(&resolved_string(part, placeholders)?))
        }
        ("hasPrefix", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.starts_with(&resolved_string(part, placeholders)?))
        }
        ("hasSuffix", [part, whole]) => {
            Some(resolved_string(whole, placeholders)?.ends_with(&resolved_string(part, placeholders)?))
        }
        ("kindIs", [kind, TemplateValue::Keyed(keyed)]) => {
            Some(resolved_string(kind, placeholders)? == kind_of(keyed.value))
        }
        ("hasKey", [TemplateValue::Keyed(map), key]) => {
            Some(map.value.get(resolved_string(key, placeholders)?).is_some())
        }
        _ => None,
    }
}

/// Go's name for a value's kind. Helm reads every number of a values file as a float.
fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "invalid",
        Value::Bool(_) => "bool",
        Value::Number(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}

/// An image's empty `tag` or `registry` prints nothing, but it is the key to set. So its fallback goes by that key.
fn default_part_of_image<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &mut Placeholders<'v>,
) -> Option<TemplateValue<'v>> {
    let ("default", [TemplateValue::Text(fallback), TemplateValue::Keyed(given)]) = (name, arguments) else {
        return None;
    };
    let [.., Element::Field(parent), _] = &given.key[..] else { return None };
    let has_no_keys = placeholders.resolved(fallback).is_some_and(|text| !text.is_empty() && text == **fallback);

    let is_stand_in = parent == "image" && value::is_zero(given.value) && has_no_keys;
    let stand_in = is_stand_in.then(|| Placeholder::scalar(&given.key, fallback.to_string()))?;
    Some(TemplateValue::text(placeholders.add(stand_in)))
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
        ("int" | "int64", [number]) => match placeholders.scalar(number)? {
            float if float.is_f64() => Some(TemplateValue::Plain((float.as_f64()? as i64).into())),
            other => other.is_number().then(|| number.clone()),
        },
        // Only the YAML's layout changes, and the overlay reads any.
        ("required", [_, given]) | ("fromYaml", [given @ TemplateValue::Text(_)]) => Some(given.clone()),
        ("tpl", [given, _]) if resolved_string(given, placeholders).is_none_or(|text| !text.contains("{{")) => {
            Some(given.clone())
        }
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

/// Only for numbers that are no values, such as the revision's. A result would lose a value's key.
fn call_arithmetic<'v>(name: &str, arguments: &[TemplateValue]) -> Option<TemplateValue<'v>> {
    let number =
        |argument: &TemplateValue| if let TemplateValue::Plain(value) = argument { value.as_i64() } else { None };
    let numbers: Vec<_> = arguments.iter().map(number).collect::<Option<_>>()?;

    let result = match (name, &numbers[..]) {
        ("add1", [only]) => only.checked_add(1),
        ("add", [a, b]) => a.checked_add(*b),
        ("sub", [a, b]) => a.checked_sub(*b),
        ("mod", [a, b]) => a.checked_rem(*b),
        _ => None,
    };
    Some(TemplateValue::Plain(result?.into()))
}

/// The functions that build or index a list or map.
fn call_collection<'v>(
    name: &str,
    arguments: &[TemplateValue<'v>],
    placeholders: &Placeholders,
) -> Option<TemplateValue<'v>> {
    match (name, arguments) {
        ("list" | "tuple", items) => Some(TemplateValue::list(items)),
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
        ("toYaml", [only @ TemplateValue::Keyed(keyed)]) if keyed.value.as_str().is_some_and(needs_quotes) => {
            Some(placeholders.quoted(only))
        }
        ("toYaml" | "toString" | "print", [only]) => Some(placeholders.text_of(only)),
        ("quote" | "toJson", [only]) => Some(placeholders.quoted(only)),
        // It ends the run, so it is no part of any output.
        ("fail", _) => Some(String::new()),
        ("squote", [only]) => Some(format!("'{}'", placeholders.text_of(only))),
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
            Some(placeholders.add(Placeholder::scalar(&list.key, text)))
        }
        ("printf", [TemplateValue::Text(pattern), values @ ..]) => printf(pattern, values, placeholders),
        _ => None,
    }
}

/// Whether YAML would read this line as something else than text, as it does `true` or `[a]`.
fn needs_quotes(text: &str) -> bool {
    !text.contains('\n') && serde_saphyr::from_str::<Value>(text).ok().is_none_or(|read| read != text)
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
        Some(Placeholder::Scalar { key, .. }) => Some(placeholders.add(Placeholder::scalar(key, after))),
        _ => Some(after),
    }
}
