//! The flags that several commands share, and the [`Command`] trait through which `cli/` runs a command.

pub mod connection;
pub mod release;
pub mod targets;

use std::ffi::OsString;
use std::sync::Arc;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::tz::Offset;
use strum::VariantArray;

use self::connection::ConnectionArguments;
use crate::config::ClassRule;
use crate::model::Named;
use crate::model::entry::Class;
use crate::model::globs::Globs;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::model::value::is_unsafe_char;
use crate::output::terminal::{self, ColorChoice};
use crate::output::{Format, FormatName};
use crate::redact::Secrets;
use crate::run::filter::Filter;
use crate::run::{ConfigFile, Run, RunOptions, Verdict};
use crate::store::selection::Selection;

/// kubectl's order: what it does, examples, flags, usage.
pub const HELP_LAYOUT: &str = "{about}{after-help}\n\n{all-args}\n\n{usage-heading} {usage}";

/// A command's parsed arguments.
pub trait Command {
    fn common(&self) -> &CommonFlags;

    /// Whether CI relies on the exit code. If so, a run that a closed pipe cuts short must not exit 0.
    fn is_gate(&self) -> bool {
        false
    }

    /// The objects that the arguments select. It also checks what clap cannot, before anything is read.
    fn selection(&self) -> Result<Selection, Problem>;

    fn run(&self, run: &Arc<Run>) -> Result<Verdict, Problem>;
}

// What every command takes. A doc comment here would become the commands' description.
#[derive(Args, Clone)]
pub struct CommonFlags {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    #[arg(value_parser = one_of(&[FormatName::Table, FormatName::Wide, FormatName::Json, FormatName::Markdown]))]
    output: FormatName,
    /// Take managers for manual, deployer, controller, placeholder or unknown; repeatable
    #[arg(long = "class", value_name = "GLOB=CLASS", value_parser = class_rule)]
    classes: Vec<ClassRule>,
    /// The team's file of managers and accepted drift [default: $KUBECTL_OWNERS_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<OsString>,
    /// When to use colour; auto obeys NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    color: ColorChoice,
    /// Print the values of Secrets, and the credentials in other kinds
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    connection: ConnectionArguments,
}

impl CommonFlags {
    pub fn format(&self) -> Box<dyn Format> {
        self.output.format(terminal::text_options(self.color), self.secrets())
    }

    pub fn format_name(&self) -> FormatName {
        self.output
    }

    /// Whether the output is one document, which has to be closed even after Ctrl-C.
    pub fn prints_document(&self) -> bool {
        matches!(self.output, FormatName::Json | FormatName::Markdown)
    }

    pub fn secrets(&self) -> Secrets {
        if self.show_secrets { Secrets::Shown } else { Secrets::Hidden }
    }

    pub fn run_options(&self) -> RunOptions {
        RunOptions {
            connection: self.connection.clone().into(),
            logs_requests: self.connection.verbosity.is_some_and(|level| level > 0),
            classes: self.classes.clone(),
            path_style: self.format().path_style(),
            config: config_file(self.config.clone()),
            today: Offset::UTC.to_datetime(terminal::now()).date(),
            secrets: self.secrets(),
        }
    }
}

/// An empty `--config` turns the variable's file off.
pub fn config_file(flag: Option<OsString>) -> Option<ConfigFile> {
    let path = |name: OsString| (!name.is_empty()).then(|| name.into());
    match flag {
        Some(name) => path(name).map(ConfigFile::Flag),
        None => std::env::var_os("KUBECTL_OWNERS_CONFIG").and_then(path).map(ConfigFile::Variable),
    }
}

#[derive(Args, Clone)]
pub struct FilterArguments {
    /// Only this manager's fields; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    manager: Vec<String>,
    /// Only this path and what is below it, such as .spec.replicas or image; repeatable
    #[arg(long, value_name = "PATH")]
    field: Vec<String>,
}

impl FilterArguments {
    pub fn filter(&self) -> Filter {
        Filter { managers: Globs::new(&self.manager), fields: selectors(&self.field) }
    }
}

pub fn selectors(texts: &[String]) -> Vec<Selector> {
    texts.iter().map(|text| Selector::new(text)).collect()
}

fn class_rule(text: &str) -> Result<ClassRule, String> {
    let rule = text.rsplit_once('=').and_then(|(glob, class)| Some((Globs::new(&[glob]), class.parse().ok()?)));
    let classes: Vec<_> = Class::VARIANTS.iter().map(|class| class.name()).collect();
    let rule = rule.map(|(managers, class)| ClassRule::of_flag(managers, class));
    rule.ok_or_else(|| format!("expected GLOB=CLASS, where CLASS is one of {}", classes.join(", ")))
}

/// A parser for one of `all`, by name. It spares the model's enums a dependency on clap.
pub fn one_of<T: Named + Send + Sync + 'static>(all: &[T]) -> impl TypedValueParser<Value = T> + use<T> {
    let all = all.to_vec();
    let names = PossibleValuesParser::new(all.iter().map(|one| one.name()));
    names.try_map(move |name| {
        all.iter().copied().find(|one| one.name().eq_ignore_ascii_case(&name)).ok_or("unknown name")
    })
}

/// A name that the server accepts for a manager.
pub fn manager_name(name: &str) -> Result<String, &'static str> {
    let is_valid = (1..=128).contains(&name.len()) && !name.contains(is_unsafe_char);
    is_valid.then(|| name.into()).ok_or("a manager's name is 1 to 128 bytes of printable text")
}

/// An error in the arguments that clap cannot see.
pub fn usage(message: impl Into<String>, example: &str) -> Problem {
    Problem::new(message).hint(format!("for example `kubectl owners {example}`; see `kubectl owners --help`"))
}
