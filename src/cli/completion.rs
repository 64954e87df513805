//! Shell completion. kubectl runs this binary as `kubectl_complete-owners` with the words typed so far, and reads the
//! candidates from its output. A prompt has no place for an error, so anything that fails gives no candidates.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::argv;
use crate::config::reclassify;
use crate::deployers::KnownManager;
use crate::flags::connection::ConnectionArguments;
use crate::flags::targets::{self, STANDARD_INPUT};
use crate::flags::{self};
use crate::model::entry::labels;
use crate::model::object::Object;
use crate::model::ownership::select::tails;
use crate::model::ownership::{Ownership, TypedObject};
use crate::model::path::Path;
use crate::output::escape::escape;
use crate::redact::Secrets;
use crate::report::{ClusterFlags, ReportBuilder};
use crate::run::ConfigFile;
use crate::store::cluster::{Cluster, Query};
use crate::store::connection::{ConnectionFlags, KubeconfigNames, Settings};
use crate::store::selection::Selection;
use crate::store::{FileStore, LiveStore, Store, files};

pub const PROGRAM: &str = "kubectl_complete-owners";
/// Cobra's directives: let the shell offer files, or do not.
const FILES: u8 = 0;
const NO_FILES: u8 = 4;
/// A prompt must not hang on a cluster that is down.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub fn run(mut cli: Command, mut words: Vec<OsString>) {
    cli.build();
    let typed = words.pop().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let completions = completions(&cli, words, &typed);

    let mut lines = String::new();
    for (value, description) in completions.iter().flatten() {
        let tab = if description.is_empty() { "" } else { "\t" };
        lines += &format!("{}{tab}{}\n", escape(value), escape(description));
    }
    _ = writeln!(std::io::stdout(), "{lines}:{}", if completions.is_some() { NO_FILES } else { FILES });
}

/// `None` lets the shell complete file names.
fn completions(cli: &Command, mut words: Vec<OsString>, typed: &str) -> Option<Completions> {
    let pending = words.pop_if(|last| argv::takes_next_word(cli, &last.to_string_lossy()));
    let line = TypedLine::parse(cli, words)?;
    let (flag, typed) = match (pending, typed.split_once('=')) {
        (Some(flag), _) => (Some(flag.to_string_lossy().into_owned()), typed),
        // Shells complete the part after `=` alone.
        (None, Some((flag, value))) if flag.starts_with('-') => (Some(flag.into()), value),
        _ => (None, typed),
    };

    let mut completions = match &flag {
        Some(flag) => line.values_of(flag)?,
        None if typed.starts_with('-') => line.flags(),
        None => line.operands_like(typed).unwrap_or_default(),
    };
    if line.has_no_command && flag.is_none() && line.operands().is_empty() {
        completions.extend(commands(cli));
    }

    completions.retain(|value, _| value.starts_with(typed));
    Some(completions)
}

fn commands(cli: &Command) -> impl Iterator<Item = (String, String)> {
    let commands = cli.get_subcommands().filter(|command| command.get_name() != "help");
    commands
        .map(|command| (command.get_name().into(), command.get_about().map(ToString::to_string).unwrap_or_default()))
}

fn without_descriptions(values: impl IntoIterator<Item = String>) -> Completions {
    values.into_iter().map(|value| (value, String::new())).collect()
}

/// What has been typed before the word being completed.
struct TypedLine<'a> {
    command: &'a Command,
    matches: ArgMatches,
    has_no_command: bool,
}

impl<'a> TypedLine<'a> {
    fn parse(cli: &'a Command, words: Vec<OsString>) -> Option<Self> {
        let typed_count = words.len();
        let words = argv::command_first(cli, words);
        let command = cli.find_subcommand(words.first()?)?;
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
        let connection = ConnectionFlags { request_timeout: flags.request_timeout.or(Some(REQUEST_TIMEOUT)), ..flags };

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

    fn flags(&self) -> Completions {
        let visible = self.command.get_arguments().filter(|arg| !arg.is_hide_set());
        visible.filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg.get_help()?.to_string()))).collect()
    }

    /// `None` for a flag that takes a file.
    fn values_of(&self, word: &str) -> Option<Completions> {
        let flag = self.command.get_arguments().find(|arg| match word.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_short() == word.chars().last(),
        })?;

        let takes_file = flag.get_value_names().into_iter().flatten().any(|name| name == "FILE" || name == "DIR");
        (!takes_file).then(|| self.values(flag).unwrap_or_default())
    }

    fn values(&self, flag: &Arg) -> Option<Completions> {
        match flag.get_long()? {
            "namespace" => self.completer()?.names_of("namespaces").map(without_descriptions),
            "context" => Some(without_descriptions(self.completer()?.kubeconfig()?.contexts)),
            "cluster" => Some(without_descriptions(self.completer()?.kubeconfig()?.clusters)),
            "user" => Some(without_descriptions(self.completer()?.kubeconfig()?.users)),
            "manager" | "ignore-manager" | "transfer" | "to" | "release" | "field-manager" => {
                self.completer()?.managers()
            }
            "field" | "ignore-field" => self.completer()?.paths(),
            _ => Some(without_descriptions(flag.get_possible_values().iter().map(|value| value.get_name().into()))),
        }
    }

    fn operands_like(&self, typed: &str) -> Option<Completions> {
        let (completer, operands) = (self.completer()?, self.operands());
        let has_object = operands.len() > 1 || operands.first().is_some_and(|first| first.contains('/'));

        match (self.command.get_name(), operands.first(), typed.split_once('/')) {
            ("plan", ..) => None,
            _ if self.raw("all_kinds") == ["true"] => None,
            ("why", ..) if typed.starts_with('.') => completer.paths(),
            ("why", ..) if has_object => completer.tails(),
            (_, _, Some((term, _))) => {
                Some(without_descriptions(completer.names_of(term)?.into_iter().map(|name| format!("{term}/{name}"))))
            }
            (command, Some(term), _) if command != "scan" && !term.contains('/') => Some(without_descriptions(
                completer.names_of(term)?.into_iter().filter(|name| !operands.contains(name)),
            )),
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

/// Managers and paths are gathered from this many objects at most.
const SAMPLE_SIZE: usize = 50;

/// Values and their descriptions.
type Completions = BTreeMap<String, String>;

/// Finds candidates in the kubeconfig, the cluster or the saved files.
struct Completer {
    connection: ConnectionFlags,
    /// What has been typed so far.
    selection: Selection,
    config: Option<ConfigFile>,
}

impl Completer {
    fn kubeconfig(&self) -> Option<KubeconfigNames> {
        KubeconfigNames::load(&self.connection, files::read_value).ok()
    }

    fn live(&self) -> Option<LiveStore> {
        let settings = Settings::load(self.connection.clone(), files::read_value).ok()?;
        Some(LiveStore::new(Cluster::new(settings, |_| {}).ok()?, self.selection.clone()))
    }

    fn types(&self) -> Option<Completions> {
        let catalog = self.live()?.cluster.catalog().ok()?;
        let readable = catalog.preferred().into_iter().filter(|resource| resource.supports("get"));
        Some(readable.map(|resource| (resource.name(), resource.kind.clone())).collect())
    }

    fn names_of(&self, term: &str) -> Option<Vec<String>> {
        let live = self.live()?;
        let query = Query { metadata_only: true, ..live.query.clone() };
        let (objects, _) = live.cluster.list_all(live.cluster.resolve(term).ok()?.first()?, &query).ok()?;
        Some(objects.into_iter().map(|object| object.id.name).collect())
    }

    fn managers(&self) -> Option<Completions> {
        let config = self.config.as_ref().and_then(|file| file.read().ok()).unwrap_or_default();
        let mut objects = self.sample()?;
        objects.iter_mut().for_each(|object| reclassify(object, &config.managers));

        let entries = objects.into_iter().flat_map(|object| object.entries);
        Some(entries.map(|entry| (entry.owner.manager.clone(), entry.owner.description().into())).collect())
    }

    fn paths(&self) -> Option<Completions> {
        self.complete_paths(|_, whole| vec![whole])
    }

    /// The last steps of paths. A path with a redacted step has none, because they could reveal that step.
    fn tails(&self) -> Option<Completions> {
        self.complete_paths(|path, whole| tails(path).filter(|_| whole == path.to_string()).map(String::from).collect())
    }

    /// `to_words` gets each field's path, and the same path as it may be printed.
    fn complete_paths(&self, to_words: impl Fn(&Path, String) -> Vec<String>) -> Option<Completions> {
        let (mut completions, cluster_flags) = (Completions::new(), ClusterFlags::default());
        for object in self.sample()? {
            let typed_object = TypedObject::new(object.into());
            let (tree, builder) = (
                Ownership::of(&typed_object),
                ReportBuilder::new(&typed_object.object, Vec::new(), Secrets::Hidden, &cluster_flags),
            );
            tree.fields(|path, node| {
                for word in to_words(path, builder.whole_path(path)) {
                    completions.insert(word, labels(&tree.owners(&node.owners)));
                }
            });
        }
        Some(completions)
    }

    fn sample(&self) -> Option<Vec<Object>> {
        let store: Box<dyn Store> = if self.selection.is_offline() {
            Box::new(FileStore::new(self.selection.clone()).ok()?)
        } else {
            Box::new(self.live()?)
        };

        let mut objects = Vec::new();
        _ = store.select(&mut |pending| {
            objects.extend(pending().into_iter().flatten());
            if objects.len() < SAMPLE_SIZE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Some(objects)
    }
}
