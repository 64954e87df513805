//! Flags that several commands share.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};
use jiff::Timestamp;

use super::connection::ConnectionArguments;
use crate::analysis::show::Filter;
use crate::model::manager::{Class, Globs};
use crate::model::selector::Selector;
use crate::model::value::is_unsafe_char;
use crate::render::text::Look;

/// kubectl's order: what it does, examples, flags, usage.
pub const HELP_LAYOUT: &str = "{about}{after-help}\n\n{all-args}\n\n{usage-heading} {usage}";

#[derive(Args, Clone, Default)]
pub struct Scope {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, default_value = "false", hide_default_value = true, hide_possible_values = true)]
    pub all_namespaces: bool,
    /// A label selector, such as app=web
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// A field selector, such as metadata.name!=web
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,
}

#[derive(Args, Clone, Default)]
pub struct Saved {
    /// Read saved objects from a file, a folder or -, and contact no cluster; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// Also read the subfolders of folders
    #[arg(short = 'R', long)]
    pub recursive: bool,
}

#[derive(Args, Clone, Default)]
pub struct Manifests {
    /// Manifests in a file, a folder or -; repeatable
    #[arg(short, long, value_name = "FILE", value_delimiter = ',')]
    pub filename: Vec<PathBuf>,
}

#[derive(Args, Clone)]
pub struct Narrowing {
    /// Only this manager's fields; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    manager: Vec<String>,
    /// Only this path and what is below it, such as .spec.replicas or image; repeatable
    #[arg(long, value_name = "PATH")]
    field: Vec<String>,
}

impl Narrowing {
    pub fn filter(&self) -> Filter {
        Filter { managers: Globs::new(&self.manager), fields: selectors(&self.field) }
    }
}

pub fn selectors(texts: &[String]) -> Vec<Selector> {
    texts.iter().map(|text| Selector::new(text)).collect()
}

fn class_rule(text: &str) -> Result<(Globs, Class), String> {
    let rule = text.rsplit_once('=').and_then(|(glob, name)| {
        Some((Globs::new(&[glob]), Class::ALL.into_iter().find(|class| class.name() == name)?))
    });
    rule.ok_or_else(|| format!("expected GLOB=CLASS, where CLASS is one of {}", Class::ALL.map(Class::name).join(", ")))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// A command's own text: a table, or for `fix` a script.
    #[value(alias = "script")]
    Table,
    Wide,
    Yaml,
    Json,
}

pub fn formats(names: &'static [&'static str]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(names).try_map(|name| Format::from_str(&name, false))
}

/// Parses one of the model's enums, which know nothing of the command line, by its name.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name_of: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(all.iter().copied().map(name_of));
    names.try_map(move |name| {
        all.iter().copied().find(|one| name_of(*one).eq_ignore_ascii_case(&name)).ok_or("unknown name")
    })
}

/// A name that the server accepts for a manager.
pub fn manager_name(name: &str) -> Result<String, &'static str> {
    let is_valid = (1..=128).contains(&name.len()) && !name.contains(is_unsafe_char);
    is_valid.then(|| name.into()).ok_or("a manager's name is 1 to 128 bytes of printable text")
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

// What every command takes. A doc comment here would become the commands' description.
#[derive(Args, Clone)]
pub struct Common {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "table", value_parser = formats(&["table", "wide", "json"]))]
    output: Format,
    /// Take managers for manual, deployer, controller, placeholder or unknown; repeatable
    #[arg(long = "class", value_name = "GLOB=CLASS", value_parser = class_rule)]
    pub classes: Vec<(Globs, Class)>,
    /// When to use colour; auto obeys NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    color: When,
    /// Print the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    pub connection: ConnectionArguments,
}

/// The time, unless `KUBECTL_OWNERS_NOW` fixes it so that output can be reproduced.
pub fn now() -> Timestamp {
    std::env::var("KUBECTL_OWNERS_NOW").ok().and_then(|time| time.parse().ok()).unwrap_or_else(Timestamp::now)
}

/// How results are printed.
#[derive(Clone, Copy)]
pub struct View {
    pub format: Format,
    pub look: Look,
    pub show_secrets: bool,
}

impl Common {
    pub fn view(&self) -> View {
        let format = self.output;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_terminal = std::io::stdout().is_terminal();
        let wants_color = is_terminal && variable("NO_COLOR").is_none() && variable("TERM").as_deref() != Some("dumb");
        let color = self.color == When::Always || (self.color == When::Auto && wants_color);
        let measured = || terminal_size::terminal_size().map(|(width, _)| width.0.into());
        let width = || measured().or_else(|| variable("COLUMNS")?.parse().ok()).unwrap_or(80).max(40);
        let wide = format == Format::Wide;
        let look = Look { color, width: (is_terminal && !wide).then(width), wide, now: now() };
        View { format, look, show_secrets: self.show_secrets }
    }
}
