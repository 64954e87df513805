//! `kubectl owners plan`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{self, Common, Format, Manifests, Saved, Scope};
use super::manifests::{Declared, Pair};
use super::output::{Exit, Output};
use super::predict::{self, Server};
use super::session::Session;
use super::source::Source;
use crate::analysis::notes;
use crate::analysis::plan::{self, Apply, Client, Outcome, Plan, Prediction};
use crate::model::object::Object;
use crate::model::problem::{Note, Problem};
use crate::model::schema::Inferred;
use crate::render::text::plan::Totals;
use crate::render::text::{self, Page};
use crate::render::{Privacy, json};

/// How often an object is read again when it changes under us.
const ATTEMPTS: usize = 5;

/// Show what a server-side apply will conflict on, change, delete and leave behind
#[derive(Args)]
#[command(
    visible_alias = "conflicts",
    after_help = "\
Examples:
  # What `kubectl apply --server-side -f web.yaml` will really do
  kubectl owners plan -f web.yaml

  # The same for a controller that applies as gitops
  kubectl owners plan -R -f manifests/ --field-manager gitops --client raw

  # What `helm upgrade --server-side=true` will do
  helm template web ./chart | kubectl owners plan -f - --client helm

Exit codes: 0 it applies; 1 a conflict, an invalid apply, or the loss of another manager's field; 2 an error."
)]
pub struct Arguments {
    /// The manifests: a file, a folder or -; repeatable
    #[arg(short, long, value_name = "FILE", required = true, value_delimiter = ',')]
    filename: Vec<PathBuf>,
    /// The name to apply as [default: kubectl, or helm for --client helm]
    #[arg(long, value_name = "NAME", value_parser = flags::manager_name)]
    field_manager: Option<String>,
    /// The program that will apply; raw is one plain request, as a controller sends
    #[arg(long, default_value = "kubectl", value_parser = flags::one_of(&Client::ALL, Client::name))]
    client: Client,
    /// The namespace of manifests that name none [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only the manifests with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    saved: Saved,
    /// Accepted so that an apply's flags can be pasted; a plan always covers the forced apply too
    #[arg(long, alias = "force-conflicts", hide = true, overrides_with = "server_side")]
    server_side: bool,
    #[command(flatten)]
    pub common: Common,
}

struct Planner<'a> {
    session: &'a Session,
    declared: &'a Declared<'a>,
    client: Client,
    manager: &'a str,
}

impl Planner<'_> {
    fn plan(&self, pair: &Pair) -> Result<Plan, Problem> {
        let id = &pair.manifest.id;
        let server = self.session.cluster.as_ref().zip(pair.resource.as_ref()).map(|(cluster, resource)| Server {
            cluster,
            resource,
            id,
        });
        if self.client == Client::Helm && pair.manifest.annotation("helm.sh/hook").is_some() {
            let note = Note::new(
                "helm-hook",
                "This is a hook. Helm creates it anew when it runs, and never applies it over a live object.",
            );
            return Ok(Plan::bare(Prediction { is_estimate: true, notes: vec![note], ..Prediction::default() }));
        }
        let Some(mut live) = pair.live.clone() else {
            let manifest = self.client.request(&pair.manifest, None, &mut Vec::new());
            let unasked = if self.session.cluster.is_some() {
                "its kind does not exist until this input is applied"
            } else {
                predict::OFFLINE
            };
            let has_namespace = id.namespace.as_ref().is_some_and(|name| self.declared.has_namespace(name));
            return predict::creation(server.ok_or(unasked), id, &manifest, self.manager, has_namespace)
                .map(Plan::bare);
        };
        for _ in 0..ATTEMPTS {
            if let Some(plan) = self.plan_update(server, &pair.manifest, live.clone())? {
                return Ok(plan);
            }
            live = self.session.read_as(&live, &id.api_version).unwrap_or(live);
        }
        Err(Problem::new(format!("{id} kept changing while it was being planned"))
            .hint("`kubectl owners watch` shows who changes it"))
    }

    fn plan_update(&self, server: Option<Server>, manifest: &Object, live: Object) -> Result<Option<Plan>, Problem> {
        if live.id.api_version != manifest.id.api_version {
            let problem = format!(
                "the manifest is in {}, but the saved object is in {}",
                manifest.id.api_version, live.id.api_version
            );
            return Err(Problem::new(problem).hint("save it in the manifest's version: kubectl get TYPE.VERSION.GROUP"));
        }
        let mut notes: Vec<_> = notes::untracked(&live).into_iter().chain(notes::deleting(&live)).collect();
        let request = self.client.request(manifest, Some(&live), &mut notes);
        let mut live = self.session.typed_subject(live, Some(manifest));
        plan::start_tracking(&mut live);
        let inferred = Inferred::from(&live.object.entries);
        let apply = Apply {
            live: &live,
            manifest: &request,
            manager: self.manager,
            client: self.client,
            ty: inferred.unless(live.ty),
        };
        let prediction = match server {
            Some(server) => predict::update(server, &apply)?,
            None => Some(predict::estimate(&apply, predict::OFFLINE)),
        };
        Ok(prediction.map(|prediction| {
            let mut plan = Plan::of(&apply, prediction);
            plan.notes.extend(notes);
            if plan.is_estimate && !live.versions.is_empty() {
                let message =
                    "Entries in another API version are taken to use this version's paths, so conflicts may be missed.";
                plan.notes.push(Note::new("other-version", message));
            }
            plan.advice =
                plan::advise(&plan, &apply, &self.session.commands, &|| self.session.autoscaler_of(&live.object.id));
            plan
        }))
    }
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let scope = Scope { namespace: arguments.namespace, selector: arguments.selector, ..Scope::default() };
    let source = Source::new(&[], scope, arguments.saved, Manifests { filename: arguments.filename })?;
    let session = Session::open(arguments.common, source.is_offline())?;
    let declared = Declared::read(&source, &session, output)?;
    let (client, view) = (arguments.client, output.view);
    let manager = arguments.field_manager.as_deref().unwrap_or(client.default_manager());
    let planner = Planner { session: &session, declared: &declared, client, manager };
    let work = |pair: Pair| {
        let privacy = Privacy::of([&pair.manifest].into_iter().chain(&pair.live), view.show_secrets);
        let mut plan =
            planner.plan(&pair).map_err(|problem| Problem { message: privacy.scrub(&problem.message), ..problem })?;
        if let Some(origin) = pair.manifest.origin.as_ref().filter(|_| plan.outcome == Outcome::Invalid) {
            plan.advice.push(format!("The manifest is in {origin}."));
        }
        let text = match view.format {
            Format::Json => json::plan::write(&pair.manifest.id, &plan, &privacy),
            _ => Page::of(view.look, |page| text::plan::write(page, &pair.manifest.id, &plan, &privacy)),
        };
        Ok((text, plan))
    };
    let mut totals = Totals::default();
    declared.each(output, work, |output, (text, plan)| {
        *match plan.outcome {
            _ if plan.fails_later => &mut totals.invalid,
            Outcome::Applies => &mut totals.applies,
            Outcome::Creates => &mut totals.creates,
            Outcome::Conflicts => &mut totals.conflicts,
            Outcome::Invalid => &mut totals.invalid,
        } += 1;
        totals.destructive +=
            usize::from(plan.outcome != Outcome::Invalid && plan.changes.iter().any(|c| c.is_loss_to_others(manager)));
        totals.estimates += usize::from(plan.is_estimate);
        output.result(&text)
    })?;
    output.footer(|page| text::plan::totals(page, &totals, &format!("as {manager} (client: {})", client.name())));
    Ok(if totals.conflicts + totals.invalid + totals.destructive > 0 { Exit::Found } else { Exit::Done })
}
