//! `kubectl owners [show]`.

use clap::Args;

use super::flags::{self, Common, Format, Narrowing};
use super::output::{Exit, Output};
use super::session::{Comparison, Session, Study};
use super::source::Selection;
use crate::analysis::show::Show;
use crate::analysis::{drift, notes};
use crate::model::problem::Problem;
use crate::render::text::{self, Page};
use crate::render::{Privacy, json, yaml};

/// Show who owns each field, and what has drifted (the default command)
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::formats(&["table", "wide", "yaml", "json"]))), after_help = "\
Examples:
  # The owners of a Deployment's fields
  kubectl owners deploy web

  # Every field that was set by hand, in all namespaces
  kubectl owners deploy -A --manager kubectl-edit --manager kubectl-set

  # Who owns the image, with times and API versions
  kubectl owners deploy/web --field image -o wide

  # A saved object as YAML, with the owners in comments
  kubectl owners -i web.yaml -o yaml")]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    narrowing: Narrowing,
    #[command(flatten)]
    pub common: Common,
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let source = arguments.selection.source()?;
    let session = Session::open(arguments.common, source.is_offline())?;
    let (view, filter) = (output.view, arguments.narrowing.filter());
    let comparison = Comparison { file: None, baseline: None, options: &drift::Options::default() };
    let names_objects = source.targets.iter().any(|target| target.name.is_some());
    let mut shown = 0;
    let work = |object| {
        Ok(session.study(object, comparison, |Study { subject, tree, drift, .. }| {
            let show = Show::new(tree, notes::on_ownership(subject, tree), drift, &filter);
            let privacy = Privacy::of([tree.object], view.show_secrets);
            match view.format {
                Format::Json => json::show::write(&show, &privacy),
                Format::Yaml => yaml::write(view.look, &show, &privacy),
                // Among many objects, those with no matching field would bury the ones that have one.
                _ if !names_objects && show.matches_nothing() => String::new(),
                _ => Page::of(view.look, |page| text::show::write(page, &show, &privacy)),
            }
        }))
    };
    let mut seen = 0;
    source.each(&session, output, work, |output, text| {
        (seen, shown) = (seen + 1, shown + usize::from(!text.is_empty()));
        output.result(&text)
    })?;
    if seen > 0 && shown == 0 {
        super::output::complain("No field matches.");
    }
    Ok(Exit::Done)
}
