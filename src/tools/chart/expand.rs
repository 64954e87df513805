//! Runs a template as far as a release's record allows. Where a condition is unknown, both branches are printed.

use serde_json::Value;

use super::datum::{Datum, KeyedValue, MarkTable, OPAQUE};
use super::functions;
use super::syntax::{BlockKeyword, Definitions, Expression, Operand, Statement, TemplateBlock};
use crate::model::chart::Chart;
use crate::model::path::{Element, Path};

/// A chart is a program from outside. Work is counted in bytes of text, and a step as so many.
const MOST_WORK: usize = 16 << 20;
const WORK_OF_A_STEP: usize = 32;
/// Of blocks, parentheses and included templates together.
const DEEPEST: usize = 96;

/// `None` if it takes too much work.
pub fn expand<'v>(
    statements: &[Statement],
    definitions: &Definitions,
    chart: &Chart,
    values: &'v Value,
    marks: &mut MarkTable<'v>,
) -> Option<String> {
    let release = [("Name", &*chart.release_name), ("Namespace", &chart.release_namespace), ("Service", "Helm")];
    let metadata = [("Name", &*chart.name), ("Version", &chart.version), ("AppVersion", &chart.app_version)];
    let root = Datum::dict([
        ("Values", Datum::Keyed(KeyedValue { key: Path::default(), value: values })),
        ("Release", Datum::dict(release.map(|(name, text)| (name, Datum::text(text))))),
        ("Chart", Datum::dict(metadata.map(|(name, text)| (name, Datum::text(text))))),
    ]);

    let mut expansion =
        Expansion { definitions, marks, variables: Vec::new(), is_speculating: false, depth: 0, work_left: MOST_WORK };
    expansion.template(statements, &root)
}

struct Expansion<'e, 'v> {
    definitions: &'e Definitions,
    marks: &'e mut MarkTable<'v>,
    /// The innermost last.
    variables: Vec<(String, Datum<'v>)>,
    /// In a branch that Helm may not have taken.
    is_speculating: bool,
    depth: usize,
    work_left: usize,
}

impl<'v> Expansion<'_, 'v> {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.work_left = self.work_left.checked_sub(WORK_OF_A_STEP + bytes)?;
        Some(())
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.spend(0)?;
        self.depth += 1;
        let result = if self.depth > DEEPEST { None } else { work(self) };
        self.depth -= 1;
        result
    }

    fn template(&mut self, statements: &[Statement], dot: &Datum<'v>) -> Option<String> {
        let variables = std::mem::replace(&mut self.variables, vec![("$".into(), dot.clone())]);
        let was_speculating = std::mem::take(&mut self.is_speculating);
        let text = self.run(statements, dot);
        (self.variables, self.is_speculating) = (variables, was_speculating);
        text
    }

    fn run(&mut self, statements: &[Statement], dot: &Datum<'v>) -> Option<String> {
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

    fn statement(&mut self, statement: &Statement, dot: &Datum<'v>) -> Option<String> {
        match statement {
            Statement::Text(text) => Some(text.clone()),
            Statement::Print(expression) => {
                let datum = self.evaluate(expression, dot)?;
                self.spend(self.marks.size_of(&datum))?;
                Some(self.marks.marked_text(&datum))
            }
            Statement::Set(expression) => {
                let datum = self.evaluate(expression, dot)?;
                self.bind(expression, datum);
                Some(String::new())
            }
            Statement::Block(block) => {
                let outer_variables = self.variables.len();
                let subject = self.evaluate(&block.subject, dot)?;
                let text = match block.keyword {
                    BlockKeyword::Range => self.repeat(block, &subject, dot),
                    BlockKeyword::If | BlockKeyword::With => self.branch(block, &subject, dot),
                };
                self.variables.truncate(outer_variables);
                text
            }
        }
    }

    fn bind(&mut self, expression: &Expression, datum: Datum<'v>) {
        let Some(name) = expression.variables.last() else { return };
        if expression.declares {
            self.variables.push((name.clone(), datum));
        } else if let Some((_, held)) = self.variables.iter_mut().rfind(|(declared, _)| declared == name) {
            *held = if self.is_speculating { Datum::Unknown } else { datum };
        }
    }

    fn branch(&mut self, block: &TemplateBlock, subject: &Datum<'v>, dot: &Datum<'v>) -> Option<String> {
        self.bind(&block.subject, subject.clone());
        let inner_dot = if block.keyword == BlockKeyword::With { subject } else { dot };

        match self.marks.is_true(subject) {
            Some(true) => self.run(&block.body, inner_dot),
            Some(false) => self.run(&block.otherwise, dot),
            None => self.speculate(block, inner_dot, dot),
        }
    }

    fn repeat(&mut self, block: &TemplateBlock, subject: &Datum<'v>, dot: &Datum<'v>) -> Option<String> {
        let Some(entries) = subject.entries() else {
            self.variables.extend(block.subject.variables.iter().map(|name| (name.clone(), Datum::Unknown)));
            return self.speculate(block, &Datum::Unknown, dot);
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

    /// Whole lines can stand side by side as alternatives. Parts of one line cannot.
    fn speculate(&mut self, block: &TemplateBlock, inner_dot: &Datum<'v>, dot: &Datum<'v>) -> Option<String> {
        let was_speculating = std::mem::replace(&mut self.is_speculating, true);
        let both = self.run(&block.body, inner_dot)? + &self.run(&block.otherwise, dot)?;
        self.is_speculating = was_speculating;

        Some(if both.contains('\n') || both.is_empty() { both } else { OPAQUE.into() })
    }

    fn evaluate(&mut self, expression: &Expression, dot: &Datum<'v>) -> Option<Datum<'v>> {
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
                _ => Datum::Unknown,
            });
        }
        piped
    }

    fn operand(&mut self, operand: &Operand, dot: &Datum<'v>) -> Option<Datum<'v>> {
        let (start, chain) = match operand {
            Operand::Constant(value) => return Some(Datum::constant(value)),
            Operand::Function(name) => return self.call(name, &[]),
            Operand::Group { inner, chain } => (self.nested(|this| this.evaluate(inner, dot))?, chain),
            Operand::Fields { variable, chain } if variable.is_empty() => (dot.clone(), chain),
            Operand::Fields { variable, chain } => {
                let held = self.variables.iter().rfind(|(name, _)| name == variable);
                (held.map_or(Datum::Unknown, |(_, datum)| datum.clone()), chain)
            }
        };

        let names = chain.split('.').filter(|name| !name.is_empty());
        Some(names.fold(start, |parent, name| parent.child(Element::field(name))))
    }

    fn call(&mut self, name: &str, arguments: &[Datum<'v>]) -> Option<Datum<'v>> {
        self.spend(arguments.iter().map(|argument| self.marks.size_of(argument)).sum())?;
        let ("include" | "template", [Datum::Text(defined), rest @ ..]) = (name, arguments) else {
            return Some(functions::call(name, arguments, self.marks));
        };

        let definitions = self.definitions;
        match definitions.get(&**defined) {
            Some(body) => self.template(body, rest.first().unwrap_or(&Datum::Unknown)).map(Datum::text),
            None => Some(Datum::Unknown),
        }
    }
}
