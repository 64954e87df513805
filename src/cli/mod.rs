//! Arguments, exit codes, and a file per command.

mod argv;
mod complete;
mod connection;
mod drift;
mod fix;
mod flags;
mod manifests;
mod output;
mod pipeline;
mod plan;
mod predict;
mod scan;
mod session;
mod show;
mod source;
mod targets;
mod watch;
mod why;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{Exit, Output, complain};
use crate::model::problem::Problem;
use crate::model::value::STACK_BYTES;

/// Show which manager owns each field of a Kubernetes object, and what has drifted. It never changes
/// the cluster, and it hides the values of Secrets.
#[derive(Parser)]
#[command(
    name = "kubectl-owners",
    bin_name = "kubectl owners",
    version,
    propagate_version = true,
    args_override_self = true,
    max_term_width = 110,
    override_usage = "kubectl owners TYPE[/NAME] [NAME...] [flags]\n       kubectl owners COMMAND [flags]",
    help_template = flags::HELP_LAYOUT,
    after_help = "\
Examples:
  # Who owns each field of a ConfigMap, and what has drifted from last-applied
  kubectl owners cm test-cm

  # The same for a saved object, with no cluster
  kubectl get deploy web -o yaml --show-managed-fields | kubectl owners

  # The flags of the default command
  kubectl owners show --help

Exit codes: 0 done; 1 drift, plan or scan found something; 2 an error; 3 drift had no baseline."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Show(show::Arguments),
    Drift(drift::Arguments),
    Plan(plan::Arguments),
    Why(why::Arguments),
    Scan(scan::Arguments),
    Watch(watch::Arguments),
    Fix(fix::Arguments),
}

/// Runs the program with this process's arguments and standard streams.
pub fn run() -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| execute(std::env::args_os().collect()));
    let exit = match thread {
        Ok(thread) => thread.join().unwrap_or(Exit::Failed),
        // Without the large stack only very deep objects are at risk.
        Err(_) => execute(std::env::args_os().collect()),
    };
    ExitCode::from(exit as u8)
}

fn grammar() -> clap::Command {
    Arguments::command().mut_subcommands(|command| command.help_template(flags::HELP_LAYOUT))
}

fn execute(words: Vec<OsString>) -> Exit {
    let grammar = grammar();
    let (program, words) = words.split_first().map_or((OsStr::new(""), &[][..]), |(program, words)| (program, words));
    if Path::new(program).file_stem().is_some_and(|name| name == complete::PROGRAM) {
        complete::run(grammar, words.to_vec());
        return Exit::Done;
    }
    // For a shim script, where the binary cannot be linked under that name.
    if words.first().is_some_and(|word| word == "__complete") {
        complete::run(grammar, words[1..].to_vec());
        return Exit::Done;
    }
    let words = argv::command_first(&grammar, words.to_vec());
    let parsed = grammar.try_get_matches_from(["kubectl-owners".into()].into_iter().chain(words));
    match parsed.and_then(|matches| Arguments::from_arg_matches(&matches)).map(|arguments| arguments.command) {
        Ok(Command::Show(arguments)) => Output::run(arguments.common.view(), |output| show::run(arguments, output)),
        Ok(Command::Drift(arguments)) => Output::run(arguments.common.view(), |output| drift::run(arguments, output)),
        Ok(Command::Plan(arguments)) => Output::run(arguments.common.view(), |output| plan::run(arguments, output)),
        Ok(Command::Why(arguments)) => Output::run(arguments.common.view(), |output| why::run(arguments, output)),
        Ok(Command::Scan(arguments)) => Output::run(arguments.common.view(), |output| scan::run(arguments, output)),
        Ok(Command::Watch(arguments)) => {
            Output::framed(arguments.common.view(), false, |output| watch::run(arguments, output))
        }
        Ok(Command::Fix(arguments)) => Output::run(arguments.common.view(), |output| fix::run(arguments, output)),
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(complain);
            Exit::Failed
        }
        Err(help) => match help.print() {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Exit::Failed,
            _ => Exit::Done,
        },
    }
}

/// A mistake in the arguments that clap cannot see.
fn usage(message: impl Into<String>, example: &str) -> Problem {
    Problem::new(message).hint(format!("for example `kubectl owners {example}`; see `kubectl owners --help`"))
}
