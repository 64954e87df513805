//! The lexer for Go templates. It splits a template into literal text and `{{ actions }}`, and each action into tokens.
//! It also applies the trim markers `{{-` and `-}}`, and drops comments.

use serde_json::Value;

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
pub fn pieces(mut rest: &str) -> Option<Vec<TemplatePiece>> {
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
