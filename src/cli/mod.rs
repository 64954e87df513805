//! The top of the program. It parses the command line, opens a [`Run`], hands it to the command, and turns the outcome
//! into an exit code.

mod argv;
mod completion;
mod streams;

use std::ffi::OsString;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::streams::{Exit, StreamReporter};
use crate::commands::{drift, fix, history, plan, scan, show, watch, why};
use crate::flags::{self, Command};
use crate::model::value::STACK_BYTES;
use crate::output::terminal::print_stderr;
use crate::run::{self, Run};

/// Show which manager owns each field of a Kubernetes object, and what has drifted. It never changes
/// the cluster, and it hides the values of Secrets and other credentials.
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

Exit codes: 0 done; 1 drift, plan or scan found something; 2 an error; 3 something was not checked;
130 and 141 cut short by Ctrl-C or a closed pipe."
)]
struct Cli {
    #[command(subcommand)]
    command: CommandArguments,
}

// A run builds the flags of only its own command, which saves a short one a twentieth of its time.
#[derive(Subcommand)]
#[command(defer = true)]
enum CommandArguments {
    Show(show::ShowArguments),
    Drift(drift::DriftArguments),
    #[command(visible_alias = plan::CONFLICTS)]
    Plan(plan::PlanArguments),
    Why(why::WhyArguments),
    History(history::HistoryArguments),
    Scan(scan::ScanArguments),
    Watch(watch::WatchArguments),
    Fix(fix::FixArguments),
    /// Print the version of this plugin
    Version,
}

/// About how long a run takes to open its connection.
const TIME_TO_CONNECT: Duration = Duration::from_millis(1);

/// Runs the program with this process's arguments and standard streams.
pub fn main() -> ExitCode {
    // The thread ends the process itself, which saves a short run the switch back to this one.
    let work = || std::process::exit(execute(std::env::args_os().collect()) as i32);

    // Without the large stack only very deep objects are at risk.
    let Ok(thread) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work) else { return work() };
    // This thread is idle, so it loads the tables while the other waits for the server. A new thread is often queued
    // on its parent's core, so loading them at once would delay the first request.
    std::thread::sleep(TIME_TO_CONNECT);
    run::load_tables();
    thread.join().unwrap_or(ExitCode::from(Exit::Failed as u8))
}

fn execute(words: Vec<OsString>) -> Exit {
    let mut cli = Cli::command().mut_subcommands(|command| command.help_template(flags::HELP_LAYOUT));
    if let Some(typed) = words_to_complete(&words) {
        completion::run(cli, typed.to_vec());
        return Exit::Done;
    }

    let words: Vec<_> = words.into_iter().skip(1).collect();
    let rewritten = argv::expand_alias(argv::command_first(&cli, words.clone()));
    // The help describes every command.
    if matches!(&rewritten[..], [only] if cli.find_subcommand(only).is_none()) {
        cli.build();
    }
    let matches = cli.try_get_matches_from(["kubectl-owners".into()].into_iter().chain(rewritten));
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)).map(|program| program.command) {
        Ok(CommandArguments::Show(arguments)) => {
            let exit = run_command(&arguments);
            if exit == Exit::Failed
                && let Some(command) = argv::meant_command(&Cli::command(), words)
            {
                print_stderr(&format!("  hint: did you mean the command {command}?"));
            }
            exit
        }
        Ok(CommandArguments::Drift(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Plan(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Why(arguments)) => run_command(&arguments),
        Ok(CommandArguments::History(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Scan(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Watch(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Fix(arguments)) => run_command(&arguments),
        Ok(CommandArguments::Version) => {
            exit_after_printing(std::io::stdout().write_all(Cli::command().render_version().as_bytes()))
        }
        Err(error) => print_clap_error(&error),
    }
}

/// The words typed so far, if this is a request for completion. `__complete` is for a shim script, where the binary
/// cannot be linked under the completer's name.
fn words_to_complete(words: &[OsString]) -> Option<&[OsString]> {
    match words {
        [program, typed @ ..] if Path::new(program).file_stem().is_some_and(|name| name == completion::PROGRAM) => {
            Some(typed)
        }
        [_, first, typed @ ..] if first == "__complete" => Some(typed),
        _ => None,
    }
}

/// The output is closed however the command ends, so that a JSON document is always complete.
fn run_command(command: &dyn Command) -> Exit {
    let reporter = Arc::new(StreamReporter::new(command.common().format(), command.common().secrets()));

    if command.common().prints_document() {
        let reporter = reporter.clone();
        on_ctrl_c(move || reporter.interrupt());
    }

    let verdict = command.selection().and_then(|selection| {
        let run = Arc::new(Run::open(command.common().run_options(), selection, reporter.clone())?);
        // The process is about to end, which frees all that a run holds far sooner than dropping it would.
        let run = ManuallyDrop::new(run);
        command.run(&run).map_err(|problem| run.with_cluster_flags(problem))
    });
    reporter.close(verdict, command.is_gate())
}

/// clap also returns the help and the version as errors.
fn print_clap_error(error: &clap::Error) -> Exit {
    if error.use_stderr() {
        error.to_string().lines().for_each(print_stderr);
        return Exit::Failed;
    }
    exit_after_printing(error.print())
}

fn exit_after_printing(printed: std::io::Result<()>) -> Exit {
    match printed {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Exit::Failed,
        _ => Exit::Done,
    }
}

/// Runs `action` in place of ending the process. If that cannot be arranged, Ctrl-C ends it as usual.
fn on_ctrl_c(action: impl FnOnce() + Send + 'static) {
    _ = std::thread::Builder::new().spawn(|| {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() else { return };
        if runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            action();
        }
    });
}
