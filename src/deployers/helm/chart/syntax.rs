//! Parses the tokens of a Go template into statements, for `expand` to run. It covers the part of Go's `text/template`
//! that charts commonly use. A template with anything else, such as `block`, is not parsed, and its fields get no keys.
//!
//! The lexer for Go templates. It splits a template into literal text and `{{ actions }}`, and each action into tokens.
//! It also applies the trim markers `{{-` and `-}}`, and drops comments.

use std::collections::HashMap;

use serde_json::Value;

/// The limit on nested blocks, and on nested parentheses.
const MAX_DEPTH: usize = 48;

/// The named templates, which all files of a chart share.
pub type Definitions = HashMap<String, Vec<Statement>>;

/// Literal text, an action that prints, an assignment to a variable, or a block.
pub enum Statement {
    Text(String),
    Print(Expression),
    Set(Expression),
    Block(Box<TemplateBlock>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockKeyword {
    If,
    With,
    Range,
}

/// `{{ KEYWORD subject }} body {{ else }} otherwise {{ end }}`.
pub struct TemplateBlock {
    pub keyword: BlockKeyword,
    pub subject: Expression,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

/// A pipeline, such as `$name := .Values.name | quote`.
#[derive(Default)]
pub struct Expression {
    /// The variables to which the result is assigned.
    pub variables: Vec<String>,
    /// True for `:=`, and false for `=`.
    pub declares: bool,
    /// Each stage of a pipe is a function and its arguments, or one operand.
    pub stages: Vec<Vec<Operand>>,
}

pub enum Operand {
    Constant(Value),
    Function(String),
    /// A chain of fields such as `$x.a.b`. If `variable` is empty, the chain starts at the dot.
    Fields {
        variable: String,
        chain: String,
    },
    Group {
        inner: Expression,
        chain: String,
    },
}

/// What ended a run of statements.
enum Terminator {
    EndOfFile,
    End,
    /// Holds the tokens after `else`, as in `else if`.
    Else(Vec<ActionToken>),
}

/// Returns the file's statements, and adds its `define` blocks to `definitions`. `None` if the syntax is not supported.
pub fn parse(text: &str, definitions: &mut Definitions) -> Option<Vec<Statement>> {
    let mut parser = TemplateParser { pieces: pieces(text)?.into_iter(), definitions };
    match parser.statements(0)? {
        (statements, Terminator::EndOfFile) => Some(statements),
        _ => None,
    }
}

/// The named templates of a chart's files.
pub fn definitions_in<'t>(texts: impl Iterator<Item = &'t String>) -> Definitions {
    let mut definitions = Definitions::new();
    for text in texts.filter(|text| text.contains("define")) {
        parse(text, &mut definitions);
    }
    definitions
}

struct TemplateParser<'d> {
    pieces: std::vec::IntoIter<TemplatePiece>,
    definitions: &'d mut Definitions,
}

impl TemplateParser<'_> {
    fn statements(&mut self, depth: usize) -> Option<(Vec<Statement>, Terminator)> {
        if depth > MAX_DEPTH {
            return None;
        }

        let mut statements = Vec::new();
        while let Some(piece) = self.pieces.next() {
            let tokens = match piece {
                TemplatePiece::Action(tokens) => tokens,
                TemplatePiece::Text(text) => {
                    statements.push(Statement::Text(text));
                    continue;
                }
            };

            match first_word(&tokens) {
                _ if tokens.is_empty() => {}
                "end" => return Some((statements, Terminator::End)),
                "else" => return Some((statements, Terminator::Else(tokens[1..].to_vec()))),
                "if" | "with" | "range" => statements.push(self.block(&tokens, depth + 1)?),
                "define" => self.define(&tokens, depth + 1)?,
                "block" => return None,
                // These are ignored. The loop then prints extra items, which match nothing in the real manifest.
                "break" | "continue" => {}
                _ => statements.push(simple_statement(&tokens)?),
            }
        }
        Some((statements, Terminator::EndOfFile))
    }

    fn block(&mut self, tokens: &[ActionToken], depth: usize) -> Option<Statement> {
        let keyword = match first_word(tokens) {
            "if" => BlockKeyword::If,
            "with" => BlockKeyword::With,
            "range" => BlockKeyword::Range,
            _ => return None,
        };
        let subject = expression(&tokens[1..])?;

        let (body, terminator) = self.statements(depth)?;
        let otherwise = match terminator {
            Terminator::EndOfFile => return None,
            Terminator::End => Vec::new(),
            Terminator::Else(chained) if chained.is_empty() => self.until_end(depth)?,
            Terminator::Else(chained) => vec![self.block(&chained, depth + 1)?],
        };
        Some(Statement::Block(Box::new(TemplateBlock { keyword, subject, body, otherwise })))
    }

    fn define(&mut self, tokens: &[ActionToken], depth: usize) -> Option<()> {
        let [_, ActionToken::Constant(Value::String(name))] = tokens else { return None };
        let body = self.until_end(depth)?;
        self.definitions.insert(name.clone(), body);
        Some(())
    }

    fn until_end(&mut self, depth: usize) -> Option<Vec<Statement>> {
        match self.statements(depth)? {
            (statements, Terminator::End) => Some(statements),
            _ => None,
        }
    }
}

fn first_word(tokens: &[ActionToken]) -> &str {
    if let Some(ActionToken::Word(word)) = tokens.first() { word } else { "" }
}

fn simple_statement(tokens: &[ActionToken]) -> Option<Statement> {
    let expression = expression(tokens)?;
    Some(if expression.variables.is_empty() { Statement::Print(expression) } else { Statement::Set(expression) })
}

fn expression(tokens: &[ActionToken]) -> Option<Expression> {
    use crate::deployers::helm::chart::syntax::ActionToken::{Assign, Comma, Declare, Word};

    let (variables, declares, rest) = match tokens {
        [Word(key), Comma, Word(value), Declare, rest @ ..] => (vec![key.clone(), value.clone()], true, rest),
        [Word(name), Declare, rest @ ..] => (vec![name.clone()], true, rest),
        [Word(name), Assign, rest @ ..] => (vec![name.clone()], false, rest),
        _ => (Vec::new(), false, tokens),
    };
    let (pipe, _) = pipe(&mut rest.iter(), 0)?;
    Some(Expression { variables, declares, ..pipe })
}

/// Reads up to a closing parenthesis, and also returns the chain of fields after that.
fn pipe(tokens: &mut std::slice::Iter<ActionToken>, depth: usize) -> Option<(Expression, String)> {
    if depth > MAX_DEPTH {
        return None;
    }

    let (mut stages, mut stage, mut chain) = (Vec::new(), Vec::new(), String::new());
    while let Some(token) = tokens.next() {
        match token {
            ActionToken::Word(word) => stage.push(operand(word)),
            ActionToken::Constant(value) => stage.push(Operand::Constant(value.clone())),
            ActionToken::Pipe => stages.push(std::mem::take(&mut stage)),
            ActionToken::Open => {
                let (inner, chain) = pipe(tokens, depth + 1)?;
                stage.push(Operand::Group { inner, chain });
            }
            ActionToken::Close(fields) => {
                chain.clone_from(fields);
                break;
            }
            ActionToken::Comma | ActionToken::Declare | ActionToken::Assign => return None,
        }
    }

    stages.push(stage);
    Some((Expression { stages, ..Expression::default() }, chain))
}

fn operand(word: &str) -> Operand {
    if !word.starts_with(['.', '$']) {
        return Operand::Function(word.into());
    }
    let (variable, chain) = word.split_at(word.find('.').unwrap_or(word.len()));
    Operand::Fields { variable: variable.into(), chain: chain.into() }
}

/// One token between `{{` and `}}`.
#[derive(Clone, Debug, PartialEq)]
pub enum ActionToken {
    /// A keyword, function, variable or chain of fields.
    Word(String),
    Constant(Value),
    Open,
    /// A closing parenthesis, with any chain of fields directly after it, as in `(...).a.b`.
    Close(String),
    Pipe,
    Comma,
    Declare,
    Assign,
}

/// Literal text, or one action.
pub enum TemplatePiece {
    Text(String),
    Action(Vec<ActionToken>),
}

/// `None` if an action or a string never ends.
fn pieces(mut rest: &str) -> Option<Vec<TemplatePiece>> {
    let mut pieces = Vec::new();
    while let Some((mut text, mut action)) = rest.split_once("{{") {
        if let Some(trimmed) = action.strip_prefix('-').filter(|after| after.starts_with(char::is_whitespace)) {
            (text, action) = (text.trim_end(), trimmed);
        }
        if let Some(comment) = action.trim_start().strip_prefix("/*") {
            action = comment.split_once("*/")?.1;
        }

        let tokens;
        (tokens, rest) = read_action(action)?;
        pieces.extend([TemplatePiece::Text(text.into()), TemplatePiece::Action(tokens)]);
    }
    pieces.push(TemplatePiece::Text(rest.into()));
    Some(pieces)
}

fn read_action(mut rest: &str) -> Option<(Vec<ActionToken>, &str)> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        if let Some(after) = rest.strip_prefix("-}}") {
            return Some((tokens, after.trim_start()));
        }
        if let Some(after) = rest.strip_prefix("}}") {
            return Some((tokens, after));
        }

        let token;
        (token, rest) = read_token(rest)?;
        tokens.push(token);
    }
}

fn read_token(text: &str) -> Option<(ActionToken, &str)> {
    let mut characters = text.chars();
    let (first, rest) = (characters.next()?, characters.as_str());
    match first {
        '(' => Some((ActionToken::Open, rest)),
        '|' => Some((ActionToken::Pipe, rest)),
        ',' => Some((ActionToken::Comma, rest)),
        '=' => Some((ActionToken::Assign, rest)),
        ':' => Some((ActionToken::Declare, rest.strip_prefix('=')?)),
        ')' => {
            let (fields, rest) = if rest.starts_with('.') { split_word(rest) } else { ("", rest) };
            Some((ActionToken::Close(fields.into()), rest))
        }
        '`' => rest.split_once('`').map(|(raw, rest)| (ActionToken::Constant(raw.into()), rest)),
        '"' => {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
            let string = strings.next()?.ok()?;
            Some((ActionToken::Constant(string.into()), &text[strings.byte_offset()..]))
        }
        _ => {
            let (word, rest) = split_word(text);
            let constant = serde_json::from_str(if word == "nil" { "null" } else { word });
            let token = constant.map_or(ActionToken::Word(word.into()), ActionToken::Constant);
            (!word.is_empty()).then_some((token, rest))
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"$._-".contains(c)).unwrap_or(text.len()))
}
