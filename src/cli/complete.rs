//! Shell completion. kubectl runs this binary as `kubectl_complete-owners` with the words typed so far.

use std::ffi::OsString;
use std::io::Write;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::connection::ConnectionArguments;
use super::scope::STANDARD_INPUT;
use super::{argv, flags, targets};
use crate::engine::completion::{Completer, Offers};
use crate::engine::{ConnectionFlags, Selection};
use crate::render::escape::escape;

pub const PROGRAM: &str = "kubectl_complete-owners";
/// Cobra's directives: let the shell offer files, or do not.
const FILES: u8 = 0;
const NO_FILES: u8 = 4;
/// A prompt must not hang on a cluster that is down.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn run(mut grammar: Command, mut words: Vec<OsString>) {
    grammar.build();
    let typed = words.pop().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let offers = offers(&grammar, words, &typed);

    let mut lines = String::new();
    for (value, description) in offers.iter().flatten() {
        let tab = if description.is_empty() { "" } else { "\t" };
        lines += &format!("{}{tab}{}\n", escape(value), escape(description));
    }
    _ = writeln!(std::io::stdout(), "{lines}:{}", if offers.is_some() { NO_FILES } else { FILES });
}

/// `None` leaves it to the shell's file names.
fn offers(grammar: &Command, mut words: Vec<OsString>, typed: &str) -> Option<Offers> {
    let pending = words.pop_if(|last| argv::takes_next_word(grammar, &last.to_string_lossy()));
    let line = TypedLine::parse(grammar, words)?;
    let (flag, typed) = match (pending, typed.split_once('=')) {
        (Some(flag), _) => (Some(flag.to_string_lossy().into_owned()), typed),
        // Shells complete the part after `=` alone.
        (None, Some((flag, value))) if flag.starts_with('-') => (Some(flag.into()), value),
        _ => (None, typed),
    };

    let mut offers = match &flag {
        Some(flag) => line.values_of(flag)?,
        None if typed.starts_with('-') => line.flags(),
        None => line.operands_like(typed).unwrap_or_default(),
    };
    if line.has_no_command && flag.is_none() && line.operands().is_empty() {
        offers.extend(commands(grammar));
    }

    offers.retain(|value, _| value.starts_with(typed));
    Some(offers)
}

fn commands(grammar: &Command) -> impl Iterator<Item = (String, String)> {
    let commands = grammar.get_subcommands().filter(|command| command.get_name() != "help");
    commands
        .map(|command| (command.get_name().into(), command.get_about().map(ToString::to_string).unwrap_or_default()))
}

fn undescribed(values: impl IntoIterator<Item = String>) -> Offers {
    values.into_iter().map(|value| (value, String::new())).collect()
}

/// What has been typed before the word being completed.
struct TypedLine<'a> {
    command: &'a Command,
    matches: ArgMatches,
    has_no_command: bool,
}

impl<'a> TypedLine<'a> {
    fn parse(grammar: &'a Command, words: Vec<OsString>) -> Option<Self> {
        let typed_count = words.len();
        let words = argv::command_first(grammar, words);
        let command = grammar.find_subcommand(words.first()?)?;
        let matches = command.clone().ignore_errors(true).try_get_matches_from(&words).ok()?;

        Some(Self { command, matches, has_no_command: words.len() > typed_count })
    }

    fn raw(&self, id: &str) -> Vec<String> {
        let values = self.matches.try_get_raw(id).ok().flatten().into_iter().flatten();
        values.map(|value| value.to_string_lossy().into_owned()).collect()
    }

    fn operands(&self) -> Vec<String> {
        self.command.get_positionals().flat_map(|arg| self.raw(arg.get_id().as_str())).collect()
    }

    /// The operands that name objects: for `why`, those before the paths.
    fn target_words(&self) -> Vec<String> {
        let mut words = self.operands();
        if self.command.get_name() == "why" {
            words.truncate(if words.first().is_some_and(|first| first.contains('/')) { 1 } else { 2 });
        }
        words
    }

    fn completer(&self) -> Option<Completer> {
        let flags = ConnectionFlags::from(ConnectionArguments::from_arg_matches(&self.matches).ok()?);
        let connection = ConnectionFlags { request_timeout: flags.request_timeout.or(Some(PATIENCE)), ..flags };

        let saved = self.raw("input");
        if saved.iter().any(|path| path == STANDARD_INPUT) {
            return None;
        }
        let selection = Selection {
            targets: if saved.is_empty() {
                targets::parse(&self.target_words()).unwrap_or_default()
            } else {
                Vec::new()
            },
            namespace: self.raw("namespace").pop(),
            all_namespaces: self.raw("all_namespaces") == ["true"],
            saved: saved.into_iter().map(Into::into).collect(),
            ..Selection::default()
        };
        let config = flags::config_file(self.raw("config").pop().map(Into::into));
        Some(Completer { connection, selection, config })
    }

    fn flags(&self) -> Offers {
        let visible = self.command.get_arguments().filter(|arg| !arg.is_hide_set());
        visible.filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg.get_help()?.to_string()))).collect()
    }

    /// `None` for a flag that takes a file.
    fn values_of(&self, word: &str) -> Option<Offers> {
        let flag = self.command.get_arguments().find(|arg| match word.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_short() == word.chars().last(),
        })?;

        let takes_file = flag.get_value_names().into_iter().flatten().any(|name| name == "FILE" || name == "DIR");
        (!takes_file).then(|| self.values(flag).unwrap_or_default())
    }

    fn values(&self, flag: &Arg) -> Option<Offers> {
        match flag.get_long()? {
            "namespace" => self.completer()?.names_of("namespaces").map(undescribed),
            "context" => Some(undescribed(self.completer()?.kubeconfig()?.contexts)),
            "cluster" => Some(undescribed(self.completer()?.kubeconfig()?.clusters)),
            "user" => Some(undescribed(self.completer()?.kubeconfig()?.users)),
            "manager" | "ignore-manager" | "transfer" | "to" | "release" | "field-manager" => {
                self.completer()?.managers()
            }
            "field" | "ignore-field" => self.completer()?.paths(),
            _ => Some(undescribed(flag.get_possible_values().iter().map(|value| value.get_name().into()))),
        }
    }

    fn operands_like(&self, typed: &str) -> Option<Offers> {
        let (completer, operands) = (self.completer()?, self.operands());
        let has_object = operands.len() > 1 || operands.first().is_some_and(|first| first.contains('/'));

        match (self.command.get_name(), operands.first(), typed.split_once('/')) {
            ("plan", ..) => None,
            _ if self.raw("all_kinds") == ["true"] => None,
            ("why", ..) if typed.starts_with('.') => completer.paths(),
            ("why", ..) if has_object => completer.tails(),
            (_, _, Some((term, _))) => {
                Some(undescribed(completer.names_of(term)?.into_iter().map(|name| format!("{term}/{name}"))))
            }
            (command, Some(term), _) if command != "scan" && !term.contains('/') => {
                Some(undescribed(completer.names_of(term)?.into_iter().filter(|name| !operands.contains(name))))
            }
            _ => {
                let earlier_types = &typed[..typed.rfind(',').map_or(0, |comma| comma + 1)];
                Some(
                    completer
                        .types()?
                        .into_iter()
                        .map(|(name, kind)| (format!("{earlier_types}{name}"), kind))
                        .collect(),
                )
            }
        }
    }
}
