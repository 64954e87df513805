//! `kubectl owners drift`.

use clap::Args;

use super::flags::{self, Common, Format, View};
use super::manifests::{Declared, Pair};
use super::output::{Exit, Output};
use super::session::{Comparison, Session, Study};
use super::source::Selection;
use super::usage;
use crate::analysis::drift::{self, Drift};
use crate::analysis::notes;
use crate::model::manager::Globs;
use crate::model::object::Object;
use crate::model::problem::{Note, Problem};
use crate::render::text::drift::Totals;
use crate::render::text::{self, Page};
use crate::render::{Privacy, json};

/// Show what differs from what was declared, and who did it
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Compare with last-applied, the Helm release or the applier, whichever is best
  kubectl owners drift deploy web

  # Gate CI on a whole cluster, leaving replicas to the autoscalers
  kubectl owners drift deploy,cm,svc -A --ignore-field .spec.replicas

  # Compare with manifests
  kustomize build . | kubectl owners drift -f -

Exit codes: 0 no drift; 1 drift; 2 an error; 3 no object had a baseline.")]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Compare only with this [default: the first that there is]
    #[arg(long, value_parser = flags::one_of(&drift::Source::ALL, drift::Source::name))]
    baseline: Option<drift::Source>,
    /// Also show what known controllers added, and possible defaults that kubectl create holds
    #[arg(long)]
    all: bool,
    /// Leave out this manager's changes; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    ignore_manager: Vec<String>,
    /// Leave out changes at and below this path; repeatable
    #[arg(long, value_name = "PATH")]
    ignore_field: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

struct Report {
    text: String,
    has_baseline: bool,
    has_drifted: bool,
    is_partial: bool,
}

fn report(view: View, copies: &[&Object], notes: &[Note], drift: &Drift) -> Report {
    let (id, privacy) = (&copies[0].id, Privacy::of(copies.iter().copied(), view.show_secrets));
    let text = match view.format {
        Format::Json => json::drift::write(id, notes, drift, &privacy),
        _ => Page::of(view.look, |page| {
            page.heading(id);
            text::drift::write(page, drift, &privacy);
            page.notes(0, notes);
        }),
    };
    let source = drift.baseline.as_ref().map(|(source, _)| *source);
    let is_partial = drift.partial || source == Some(drift::Source::Applier);
    Report { text, has_baseline: source.is_some(), has_drifted: !drift.changes.is_empty(), is_partial }
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let source = arguments.selection.source()?;
    if arguments.baseline == Some(drift::Source::File) && source.manifests.is_empty() {
        return Err(usage("--baseline file needs the manifests, given with -f", "drift -f manifests/"));
    }
    let session = Session::open(arguments.common, source.is_offline())?;
    let options = drift::Options {
        all: arguments.all,
        ignore_managers: Globs::new(&arguments.ignore_manager),
        ignore_fields: flags::selectors(&arguments.ignore_field),
    };
    let view = output.view;
    let compare = |live: Object, file: Option<&Object>| {
        session.study(
            live,
            Comparison { file, baseline: arguments.baseline, options: &options },
            |Study { tree, drift, .. }| {
                let copies: Vec<_> = [tree.object].into_iter().chain(file).collect();
                report(view, &copies, &notes::on_completeness(tree), &drift)
            },
        )
    };
    // A lone object is printed whatever its state, and that is only known at the end.
    let (mut totals, mut last_unprinted) = (Totals::default(), None);
    let consume = |output: &mut Output, report: Report| {
        match (report.has_baseline, report.has_drifted) {
            (false, _) => totals.not_compared += 1,
            (true, true) => totals.drifted += 1,
            (true, false) => {
                totals.clean += 1;
                totals.partly_compared += usize::from(report.is_partial);
            }
        }
        if report.has_drifted || output.is_json() {
            return output.result(&report.text);
        }
        last_unprinted = Some(report.text);
        std::ops::ControlFlow::Continue(())
    };
    if source.manifests.is_empty() {
        source.each(&session, output, |live| Ok(compare(live, None)), consume)?;
    } else {
        let work = |pair: Pair| match pair.live {
            Some(live) => Ok(compare(live, Some(&pair.manifest))),
            None if arguments.baseline.is_some_and(|source| source != drift::Source::File) => Err(pair.not_found()),
            None => Ok(report(
                view,
                &[&pair.manifest],
                &[],
                &Drift::missing(pair.manifest.origin.clone().unwrap_or_default()),
            )),
        };
        Declared::read(&source, &session, output)?.each(output, work, consume)?;
    }
    match totals.clean + totals.drifted + totals.not_compared {
        0 => {}
        1 => _ = output.result(&last_unprinted.unwrap_or_default()),
        _ => output.footer(|page| text::drift::totals(page, &totals)),
    }
    Ok(match totals {
        Totals { drifted: 1.., .. } => Exit::Found,
        Totals { clean: 0, .. } => Exit::NoBaseline,
        _ => Exit::Done,
    })
}
