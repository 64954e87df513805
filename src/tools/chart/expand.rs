//! Runs a parsed template with the values from the release's record. Each value is printed as a placeholder that
//! remembers its key.
//!
//! Some inputs are not in the record, such as `.Capabilities`, and some functions are not implemented. Where a
//! condition depends on those, both of its branches are printed.

use serde_json::Value;

use super::datum::{KeyedValue, Placeholders, TemplateValue, UNKNOWN_TEXT};
use super::functions;
use super::syntax::{BlockKeyword, Definitions, Expression, Operand, Statement, TemplateBlock};
use crate::model::chart::Chart;
use crate::model::path::{Element, Path};

/// A chart is an untrusted program, so it gets a budget. Each byte of text costs one, and each step `STEP_COST`.
const BUDGET: usize = 16 << 20;
const STEP_COST: usize = 32;
/// The limit on nested blocks, parentheses and included templates together.
const MAX_DEPTH: usize = 96;

/// Returns the template's output, or `None` if it exceeds the budget or the limit on nesting.
pub fn expand<'v>(
    statements: &[Statement],
    definitions: &Definitions,
    chart: &Chart,
    values: &'v Value,
    placeholders: &mut Placeholders<'v>,
) -> Option<String> {
    let release = [("Name", &*chart.release_name), ("Namespace", &chart.release_namespace), ("Service", "Helm")];
    let metadata = [("Name", &*chart.name), ("Version", &chart.version), ("AppVersion", &chart.app_version)];
    let root = TemplateValue::dict([
        ("Values", TemplateValue::Keyed(KeyedValue { key: Path::default(), value: values })),
        ("Release", TemplateValue::dict(release.map(|(name, text)| (name, TemplateValue::text(text))))),
        ("Chart", TemplateValue::dict(metadata.map(|(name, text)| (name, TemplateValue::text(text))))),
    ]);

    let mut interpreter = Interpreter {
        definitions,
        placeholders,
        variables: Vec::new(),
        is_speculating: false,
        depth: 0,
        budget_left: BUDGET,
    };
    interpreter.template(statements, &root)
}

/// The state of one run of a template.
struct Interpreter<'e, 'v> {
    definitions: &'e Definitions,
    placeholders: &'e mut Placeholders<'v>,
    /// The variables in scope, innermost last.
    variables: Vec<(String, TemplateValue<'v>)>,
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
        let ("include" | "template", [TemplateValue::Text(defined), rest @ ..]) = (name, arguments) else {
            return Some(functions::call(name, arguments, self.placeholders));
        };

        let definitions = self.definitions;
        match definitions.get(&**defined) {
            Some(body) => self.template(body, rest.first().unwrap_or(&TemplateValue::Unknown)).map(TemplateValue::text),
            None => Some(TemplateValue::Unknown),
        }
    }
}
