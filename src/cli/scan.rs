//! `kubectl owners scan`.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use clap::Args;

use super::flags::{self, Common, Format, Manifests, Saved, Scope, View};
use super::output::{Exit, Output};
use super::pipeline::{self, Pace};
use super::session::Session;
use super::source::{Source, has_piped_input};
use crate::analysis::census::Census;
use crate::analysis::findings::{Code, Inspection, Narrowing};
use crate::cluster::{Cluster, Failure, Query, Resource};
use crate::model::duration;
use crate::model::manager::Globs;
use crate::model::object::Object;
use crate::model::problem::{Problem, counted};
use crate::render::json;
use crate::render::text::{self, Page};

/// Find objects that were edited by hand or have broken ownership
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Every kind in the whole cluster
  kubectl owners scan -A

  # Hand edits to workloads in the last day
  kubectl owners scan deploy,sts,ds -A --only hand-edit --since 24h

  # What one manager holds, anywhere
  kubectl owners scan -A --manager old-operator

Exit codes: 0 no findings; 1 findings; 2 an error, or something could not be seen.")]
pub struct Arguments {
    /// The types to scan [default: every listable kind but Events]
    #[arg(value_name = "TYPES")]
    types: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    saved: Saved,
    /// Only findings about this manager, and all that it holds; takes * and ?; repeatable
    #[arg(long, value_name = "GLOB")]
    manager: Vec<String>,
    /// Only managers that last wrote within this time, such as 24h
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Only these findings; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(&Code::ALL, Code::name))]
    only: Vec<Code>,
    /// Leave these findings out; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = flags::one_of(&Code::ALL, Code::name), hide_possible_values = true)]
    ignore: Vec<Code>,
    #[command(flatten)]
    pub common: Common,
}

/// The result for some objects.
#[derive(Default)]
struct Batch {
    texts: Vec<String>,
    census: Census,
    faults: usize,
    problems: Vec<Problem>,
}

impl Batch {
    /// Prints `other` and keeps only its counts.
    fn deliver(&mut self, other: Batch, output: &mut Output) -> ControlFlow<()> {
        self.census.absorb(other.census);
        self.faults += other.faults;
        other.problems.into_iter().for_each(|problem| output.problem(problem));
        other.texts.iter().try_for_each(|text| output.result(text))
    }
}

struct Scanner<'a> {
    session: &'a Session,
    narrowing: Narrowing,
    view: View,
}

impl Scanner<'_> {
    fn inspect(&self, object: &Object, served: Option<&[String]>, batch: &mut Batch) {
        let findings = Inspection { object, served, commands: &self.session.commands }.findings(&self.narrowing);
        batch.census.count(object, &self.narrowing);
        batch.faults += findings.iter().filter(|finding| finding.code != Code::Holds).count();
        batch.texts.extend((!findings.is_empty()).then(|| match self.view.format {
            Format::Json => json::scan::write(&object.id, &findings),
            _ => Page::of(self.view.look, |page| text::scan::findings(page, &object.id, &findings)),
        }));
    }

    /// Metadata is enough, except to tell an untracked object from an empty one. So a kind that
    /// has objects with no entries is listed a second time, in full, for those alone.
    fn scan_kind(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        query: &Query,
        batch: &mut Batch,
    ) -> Result<(), Failure> {
        let served = cluster.served_versions(resource.group(), &resource.kind)?;
        let mut pass = |query: &Query, is_turn: &mut dyn FnMut(&Object) -> bool| {
            cluster.list(resource, query, &mut |item| {
                match item.parse() {
                    Ok(object) if is_turn(&object) => {
                        batch.problems.extend(object.damage.iter().cloned());
                        self.inspect(&self.session.classified(object), served.as_deref(), batch);
                    }
                    Ok(_) => {}
                    Err(problem) => batch.problems.push(problem),
                }
                ControlFlow::Continue(())
            })
        };
        let may_be_untracked = self.narrowing.wants(Code::Untracked);
        let mut deferred = BTreeSet::new();
        pass(&Query { metadata_only: true, ..query.clone() }, &mut |object| {
            !(may_be_untracked && object.entries.is_empty() && deferred.insert(object.id.clone()))
        })?;
        let names: BTreeSet<_> = deferred.iter().map(|id| id.name.as_str()).collect();
        let queries: Vec<_> = match names.len() {
            ..=3 => names.into_iter().map(|name| query.clone().named(name)).collect(),
            _ => vec![query.clone()],
        };
        for query in queries {
            pass(&query, &mut |object| deferred.remove(&object.id))?;
        }
        Ok(())
    }

    /// Returns what could not be seen.
    fn scan_cluster(
        &self,
        cluster: &Cluster,
        source: &Source,
        output: &mut Output,
        total: &mut Batch,
    ) -> Result<Vec<String>, Problem> {
        let (catalog, query) = (cluster.fresh_catalog()?, source.query(cluster));
        let (mut resources, mut unseen) = (Vec::new(), Vec::new());
        for target in &source.targets {
            catalog
                .resolve(&target.term)
                .map_or_else(|problem| output.problem(problem), |found| resources.extend(found));
        }
        if source.targets.is_empty() {
            let is_event = |r: &Resource| r.kind == "Event" && matches!(r.group(), "" | "events.k8s.io");
            // What cannot be written, such as metrics, has no owners.
            let is_wanted = |r: &&Resource| {
                r.supports("list") && r.supports("patch") && !is_event(r) && (r.namespaced || query.namespace.is_none())
            };
            resources.extend(catalog.preferred().into_iter().filter(is_wanted).cloned());
            unseen.extend(catalog.unavailable.iter().map(|version| format!("{version}: the API is down")));
        }
        resources.sort_by_key(|resource| (resource.group().to_string(), resource.plural.clone()));
        resources.dedup();
        let work = |resource: &Resource| {
            let mut batch = Batch::default();
            (resource.name(), self.scan_kind(cluster, resource, &query, &mut batch), batch)
        };
        let (mut forbidden, mut done) = (Vec::new(), 0);
        pipeline::run(
            Pace::requests(resources.len()),
            |emit| resources.iter().try_for_each(emit),
            work,
            |(name, result, batch)| {
                match result {
                    Err(failure) if failure.code() == Some(403) => forbidden.push(name),
                    Err(failure) => unseen.push(Problem::from(failure).about(name).message),
                    Ok(()) => {}
                }
                done += 1;
                progress("");
                let flow = total.deliver(batch, output);
                progress(&format!(
                    "Scanning: {done} of {} kinds, {}",
                    resources.len(),
                    counted(total.census.objects, "object")
                ));
                flow
            },
        )?;
        progress("");
        unseen.extend((!forbidden.is_empty()).then(|| {
            format!("{} that you are forbidden to list: {}", counted(forbidden.len(), "kind"), forbidden.join(", "))
        }));
        Ok(unseen)
    }
}

/// Rewrites the last line of a terminal. An empty text clears it.
fn progress(text: &str) {
    if std::io::stderr().is_terminal() {
        _ = write!(std::io::stderr(), "\r{text:60}\r");
    }
}

pub fn run(mut arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let Scope { namespace, all_namespaces, .. } = &arguments.scope;
    if arguments.types.is_empty()
        && arguments.saved.input.is_empty()
        && namespace.is_none()
        && !all_namespaces
        && has_piped_input()
    {
        arguments.saved.input.push("-".into());
    }
    // `scan cm deploy` names two types. Only TYPE/NAME names an object.
    let names_objects = arguments.types.iter().any(|word| word.contains('/'));
    let words =
        if names_objects || arguments.types.is_empty() { arguments.types } else { vec![arguments.types.join(",")] };
    let source = Source::new(&words, arguments.scope, arguments.saved, Manifests::default())?;
    let session = Session::open(arguments.common, source.is_offline())?;
    let since = arguments.since.and_then(|since| output.view.look.now.checked_sub(since).ok());
    let narrowing =
        Narrowing { managers: Globs::new(&arguments.manager), since, only: arguments.only, ignore: arguments.ignore };
    let scanner = Scanner { session: &session, narrowing, view: output.view };
    let (mut total, mut unseen) = (Batch::default(), Vec::new());
    match session.cluster.as_ref().filter(|_| !names_objects) {
        Some(cluster) => {
            unseen = scanner.scan_cluster(cluster, &source, output, &mut total)?;
            output.incomplete(&unseen);
        }
        None => {
            let work = |object: Object| {
                let mut batch = Batch::default();
                scanner.inspect(&object, session.served_versions(&object.id).as_deref(), &mut batch);
                Ok(batch)
            };
            source.each(&session, output, work, |output, batch| total.deliver(batch, output))?;
            if source.is_offline() && scanner.narrowing.wants(Code::DeadApiVersion) {
                unseen.push("dead-api-version: only a cluster knows which versions it serves".into());
            }
        }
    }
    output.summary = Some(("summary", json::scan::summary(&total.census, &unseen)));
    output.footer(|page| text::scan::summary(page, &total.census, total.faults, &unseen));
    Ok(if total.faults > 0 { Exit::Found } else { Exit::Done })
}
