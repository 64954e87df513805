//! Shell completion. kubectl runs this binary as `kubectl_complete-owners` with the words typed so far.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::connection::ConnectionArguments;
use super::{argv, targets};
use crate::analysis::ownership::Ownership;
use crate::analysis::subject::Subject;
use crate::cluster::{Cluster, ConnectionFlags, KubeconfigNames, Query, Settings};
use crate::input::files;
use crate::model::object::Object;
use crate::render::escape::escape;

pub const PROGRAM: &str = "kubectl_complete-owners";
/// Cobra's directives: let the shell offer files, or do not.
const FILES: u8 = 0;
const NO_FILES: u8 = 4;
/// A prompt must not hang on a cluster that is down.
const PATIENCE: Duration = Duration::from_secs(3);
/// Managers and paths are gathered from this many objects at most.
const SAMPLE: usize = 50;

/// Values and their descriptions.
type Offers = BTreeMap<String, String>;

pub fn run(mut grammar: Command, mut words: Vec<OsString>) {
    grammar.build();
    let typed = words.pop().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let (offers, directive) =
        offers(&grammar, words, &typed).map_or((Offers::new(), FILES), |offers| (offers, NO_FILES));
    let mut lines = String::new();
    for (value, description) in offers {
        let tab = if description.is_empty() { "" } else { "\t" };
        lines += &format!("{}{tab}{}\n", escape(&value), escape(&description));
    }
    _ = writeln!(std::io::stdout(), "{lines}:{directive}");
}

/// `None` leaves it to the shell's file names.
fn offers(grammar: &Command, mut words: Vec<OsString>, typed: &str) -> Option<Offers> {
    let pending = words.pop_if(|last| argv::takes_next_word(grammar, &last.to_string_lossy()));
    let count = words.len();
    let words = argv::command_first(grammar, words);
    let (command, is_implied) = (grammar.find_subcommand(words.first()?)?, words.len() > count);
    let line = Line { matches: command.clone().ignore_errors(true).try_get_matches_from(&words).ok()?, command };
    let (flag, typed) = match (pending, typed.split_once('=')) {
        (Some(flag), _) => (Some(flag.to_string_lossy().into_owned()), typed),
        // Shells complete the part after `=` alone.
        (None, Some((flag, value))) if flag.starts_with('-') => (Some(flag.into()), value),
        _ => (None, typed),
    };
    let is_named = |arg: &&Arg, flag: &str| match flag.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long),
        None => arg.get_short() == flag.chars().last(),
    };
    let may_be_command = is_implied && flag.is_none() && line.operands().is_empty();
    let mut offers = match flag {
        Some(flag) => line.values_of(command.get_arguments().find(|arg| is_named(arg, &flag))?)?,
        None if typed.starts_with('-') => {
            let visible = command.get_arguments().filter(|arg| !arg.is_hide_set());
            visible.filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg.get_help()?.to_string()))).collect()
        }
        None => line.operands_like(typed).unwrap_or_default(),
    };
    if may_be_command {
        let commands = grammar.get_subcommands().filter(|command| command.get_name() != "help");
        offers.extend(
            commands.map(|c| (c.get_name().into(), c.get_about().map(ToString::to_string).unwrap_or_default())),
        );
    }
    offers.retain(|value, _| value.starts_with(typed));
    Some(offers)
}

/// What has been typed before the word being completed.
struct Line<'a> {
    command: &'a Command,
    matches: ArgMatches,
}

fn undescribed(values: impl IntoIterator<Item = String>) -> Offers {
    values.into_iter().map(|value| (value, String::new())).collect()
}

impl Line<'_> {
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

    fn flags(&self) -> Option<ConnectionFlags> {
        let flags = ConnectionFlags::from(ConnectionArguments::from_arg_matches(&self.matches).ok()?);
        Some(ConnectionFlags { request_timeout: flags.request_timeout.or(Some(PATIENCE)), ..flags })
    }

    fn cluster(&self) -> Option<Cluster> {
        Cluster::new(Settings::load(self.flags()?, files::read_value).ok()?, |_| {}).ok()
    }

    fn query(&self, cluster: &Cluster) -> Query {
        let namespace = self.raw("namespace").pop().unwrap_or(cluster.settings().namespace.clone());
        Query { namespace: (self.raw("all_namespaces") != ["true"]).then_some(namespace), ..Query::default() }
    }

    fn values_of(&self, flag: &Arg) -> Option<Offers> {
        if flag.get_value_names().is_some_and(|names| names.iter().any(|name| name == "FILE" || name == "DIR")) {
            return None;
        }
        let configured = |names: fn(KubeconfigNames) -> Vec<String>| {
            KubeconfigNames::load(&self.flags()?, files::read_value).ok().map(names).map(undescribed)
        };
        let offers = match flag.get_long()? {
            "namespace" => self.names_of("namespaces").map(undescribed),
            "context" => configured(|names| names.contexts),
            "cluster" => configured(|names| names.clusters),
            "user" => configured(|names| names.users),
            "manager" | "ignore-manager" | "transfer" | "to" | "release" | "field-manager" => {
                let entries = self.objects().into_iter().flat_map(|object| object.entries);
                Some(entries.map(|entry| (entry.owner.manager.clone(), entry.owner.role.description.into())).collect())
            }
            "field" | "ignore-field" => Some(self.paths()),
            _ => Some(undescribed(flag.get_possible_values().iter().map(|value| value.get_name().into()))),
        };
        Some(offers.unwrap_or_default())
    }

    fn operands_like(&self, typed: &str) -> Option<Offers> {
        let operands = self.operands();
        let names_object = operands.len() > 1 || operands.first().is_some_and(|first| first.contains('/'));
        match (self.command.get_name(), operands.first(), typed.split_once('/')) {
            ("plan", ..) => None,
            ("why", ..) if names_object || typed.starts_with('.') => Some(self.paths()),
            (_, _, Some((term, _))) => {
                Some(undescribed(self.names_of(term)?.into_iter().map(|name| format!("{term}/{name}"))))
            }
            (command, Some(term), _) if command != "scan" && !term.contains('/') => {
                Some(undescribed(self.names_of(term)?.into_iter().filter(|name| !operands.contains(name))))
            }
            _ => {
                let (earlier, catalog) =
                    (&typed[..typed.rfind(',').map_or(0, |at| at + 1)], self.cluster()?.catalog().ok()?);
                let readable = catalog.preferred().into_iter().filter(|resource| resource.supports("get"));
                Some(
                    readable.map(|resource| (format!("{earlier}{}", resource.name()), resource.kind.clone())).collect(),
                )
            }
        }
    }

    fn names_of(&self, term: &str) -> Option<Vec<String>> {
        let cluster = self.cluster()?;
        let query = Query { metadata_only: true, ..self.query(&cluster) };
        let (objects, _) = cluster.list_all(cluster.resolve(term).ok()?.first()?, &query).ok()?;
        Some(objects.into_iter().map(|object| object.id.name).collect())
    }

    /// A sample of the objects that the line names.
    fn objects(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        let mut keep = |found: Vec<Object>| {
            objects.extend(found);
            if objects.len() < SAMPLE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let saved: Vec<_> = self.raw("input").into_iter().filter(|path| path != "-").map(Into::into).collect();
        _ = files::read(&saved, false, &mut |document| keep(document.parse().into_iter().flatten().collect()));
        if let Some(cluster) = self.cluster().filter(|_| self.raw("input").is_empty()) {
            let query = self.query(&cluster);
            for target in targets::parse(&self.target_words()).unwrap_or_default() {
                for resource in cluster.resolve(&target.term).unwrap_or_default() {
                    match &target.name {
                        Some(name) => {
                            _ = keep(cluster.get(&resource, query.namespace.as_deref(), name).into_iter().collect())
                        }
                        None => {
                            _ = cluster.list(&resource, &query, &mut |item| keep(item.parse().into_iter().collect()))
                        }
                    }
                }
            }
        }
        objects
    }

    fn paths(&self) -> Offers {
        let mut offers = Offers::new();
        for subject in self.objects().into_iter().map(Subject::new) {
            let tree = Ownership::of(&subject);
            tree.fields(|path, node| {
                _ = offers.insert(path.to_string(), crate::model::entry::labels(&tree.owners(&node.owners)))
            });
        }
        offers
    }
}
