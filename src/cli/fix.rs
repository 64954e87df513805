//! `kubectl owners fix`.

use std::ops::ControlFlow;

use clap::{ArgGroup, Args};

use super::flags::{self, Common, Format};
use super::output::{Exit, Output, complain};
use super::session::Session;
use super::source::{Selection, Source};
use super::usage;
use crate::analysis::findings::Inspection;
use crate::analysis::repair::{self, Action, Choice, Repair, Repairer, full_version};
use crate::analysis::subject::Version;
use crate::cluster::{Failure, Patch, Settings};
use crate::model::entry::{Operation, labels};
use crate::model::manager::Globs;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::schema::{Inferred, Type};
use crate::render::script::{self, Aim, Step};
use crate::render::{Privacy, json};

/// How often an object is read again when it changes before its dry run.
const ATTEMPTS: usize = 3;

/// Print, but never run, the commands that repair ownership
#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(flags::formats(&["script", "json"])).default_value("script")))]
#[command(group(ArgGroup::new("action").args(["transfer", "release", "rewrite_version"])), after_help = "\
Examples:
  # List the repairs that suit an object
  kubectl owners fix deploy/web

  # Hand a renamed manager's fields to its new name; read the script, then run it
  kubectl owners fix deploy -A --transfer op-v1 --to op-v2 > fix.sh

  # Get ready to drop replicas from a manifest, so that an HPA can have it
  kubectl owners fix deploy/web --release gitops --field .spec.replicas --park handover

  # Repair entries that name a removed CRD version
  kubectl owners fix widgets -A --rewrite-version v1alpha1=v1")]
pub struct Arguments {
    /// Move this manager's fields to --to; takes * and ?; repeatable
    #[arg(long, value_name = "OLD", requires = "to")]
    transfer: Vec<String>,
    /// The manager whose Apply entry receives them
    #[arg(long, value_name = "NEW", requires = "transfer", value_parser = flags::manager_name)]
    to: Option<String>,
    /// Make this manager give up the fields that --field names
    #[arg(long, value_name = "MANAGER", requires = "field")]
    release: Vec<String>,
    /// Keep released fields under this name, so that no apply prunes them
    #[arg(long, value_name = "NAME", requires = "release", value_parser = flags::manager_name)]
    park: Option<String>,
    /// Rewrite the entries that name a removed API version
    #[arg(long, value_name = "OLD=NEW", conflicts_with_all = ["field", "operation"])]
    rewrite_version: Option<String>,
    /// Only this path and what is below it; repeatable
    #[arg(long, value_name = "PATH", requires = "action")]
    field: Vec<String>,
    /// Only the manager's entries of this operation
    #[arg(long, requires = "action", ignore_case = true, value_parser = flags::one_of(&[Operation::Apply, Operation::Update], Operation::name))]
    operation: Option<Operation>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    fn action(&self) -> Result<Option<Action>, Problem> {
        let choice = |managers| Choice {
            managers: Globs::new(managers),
            operation: self.operation,
            fields: flags::selectors(&self.field),
        };
        Ok(match (&self.to, self.rewrite_version.as_ref().map(|pair| pair.split_once('='))) {
            (Some(to), _) => Some(Action::Transfer { from: choice(&self.transfer), to: to.clone() }),
            (_, Some(Some((old, new)))) if !old.is_empty() && !new.is_empty() => {
                Some(Action::RewriteVersion { old: old.into(), new: new.into() })
            }
            (_, Some(_)) => {
                return Err(usage("--rewrite-version takes OLD=NEW", "fix widgets --rewrite-version v1alpha1=v1"));
            }
            _ if self.release.is_empty() => None,
            _ => Some(Action::Release { from: choice(&self.release), park: self.park.clone() }),
        })
    }
}

fn aim(settings: &Settings) -> Aim {
    let flags = &settings.flags;
    let file = |path: &Option<String>| Some(std::path::absolute(path.as_ref()?).ok()?.display().to_string());
    let named = [
        ("context", settings.context.clone()),
        ("cluster", flags.cluster.clone()),
        ("user", flags.user.clone()),
        ("server", flags.server.as_ref().map(|_| settings.server())),
        ("tls-server-name", flags.tls_server_name.clone()),
        ("certificate-authority", file(&flags.certificate_authority)),
        ("client-certificate", file(&flags.client_certificate)),
        ("client-key", file(&flags.client_key)),
        ("insecure-skip-tls-verify", flags.insecure_skip_tls_verify.then(|| "true".into())),
        ("as", flags.impersonate.clone()),
        ("as-uid", flags.impersonate_uid.clone()),
    ];
    let groups = flags.impersonate_groups.iter().map(|group| ("as-group", Some(group.clone())));
    let mut words: Vec<_> =
        named.into_iter().chain(groups).filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
    let kubeconfig = match &settings.files[..] {
        [] => None,
        [only] => {
            words.insert(0, format!("--kubeconfig={}", only.display()));
            None
        }
        several => std::env::join_paths(several).ok().map(|list| list.to_string_lossy().into_owned()),
    };
    Aim { kubeconfig, flags: words, needs_token: flags.token.is_some() }
}

enum Check {
    Verified,
    Unverified(&'static str),
    Outdated,
}

fn dry_run(session: &Session, object: &Object, repair: &Repair, ty: Type) -> Result<Check, Problem> {
    let Some(cluster) = &session.cluster else { return Ok(Check::Unverified("no server was asked")) };
    let Some(resource) = cluster.resource_of(&object.id.api_version, &object.id.kind)? else {
        return Ok(Check::Outdated);
    };
    match cluster
        .dry_run(&resource, &object.id, &Patch::Json { operations: &repair.patch(object), manager: "kubectl-patch" })
        .result
    {
        Ok(after) => repair.verify(object, &after, ty).map(|()| Check::Verified),
        Err(Failure::Refused(refusal)) if refusal.lacks_rights() => {
            Ok(Check::Unverified("you may not patch this object, even as a dry run"))
        }
        Err(Failure::Refused(refusal)) if refusal.message.contains("does not support dry run") => {
            Ok(Check::Unverified("a webhook does not support dry runs"))
        }
        Err(failure) if failure.code() == Some(409) => Ok(Check::Outdated),
        Err(failure) => Err(Problem::from(failure).about("refused: its dry run failed")),
    }
}

/// `None` if there is nothing to do.
fn prepare<R>(
    session: &Session,
    action: &Action,
    mut object: Object,
    print: impl Fn(&Step) -> R,
) -> Result<Option<R>, Problem> {
    for _ in 0..ATTEMPTS {
        let mut subject = session.typed_subject(object, None);
        let id = subject.object.id.clone();
        if let Action::RewriteVersion { new, .. } = action {
            let api_version = full_version(&id, new);
            if api_version != id.api_version {
                let (object, ty) =
                    (session.read_as(&subject.object, &api_version), Type::built_in(&api_version, &id.kind));
                subject.versions.push(Version { api_version, object, ty });
            }
        }
        let inferred = Inferred::from(&subject.object.entries);
        let ty = inferred.unless(subject.ty);
        let Some(repair) = Repairer { subject: &subject, ty, commands: &session.commands }.repair(action)? else {
            return Ok(None);
        };
        let unverified = match dry_run(session, &subject.object, &repair, ty)? {
            Check::Verified => None,
            Check::Unverified(why) => Some(why),
            Check::Outdated => {
                object = session.read_as(&subject.object, &id.api_version).unwrap_or(subject.object);
                continue;
            }
        };
        return Ok(Some(print(&Step { id: &id, repair: &repair, patch: &repair.patch(&subject.object), unverified })));
    }
    Err(Problem::new("it kept changing, so any script would already be stale")
        .hint("`kubectl owners watch` shows who changes it"))
}

pub fn run(arguments: Arguments, output: &mut Output) -> Result<Exit, Problem> {
    let action = arguments.action()?;
    let source = arguments.selection.source()?;
    let session = Session::open(arguments.common, source.is_offline())?;
    let Some(action) = action else { return suggest(&source, &session, output) };
    let (view, aim) =
        (output.view, session.cluster.as_ref().map(|cluster| aim(cluster.settings())).unwrap_or_default());
    let work = |object: Object| {
        let (id, privacy) = (object.id.clone(), Privacy::of([&object], view.show_secrets));
        let managers = labels(object.entries.iter().map(|entry| &entry.owner));
        let print = |step: &Step| match view.format {
            Format::Json => (json::fix::repair(step), String::new()),
            _ => (script::explanation(step), script::command(step, &aim)),
        };
        let scrubbed = |problem: Problem| Problem { message: privacy.scrub(&problem.message), ..problem }.about(id);
        Ok(prepare(&session, &action, object, print).map_err(scrubbed)?.ok_or(managers))
    };
    // All the comments come first, so that the consequences are read before any command.
    let (mut comments, mut commands, mut repaired, mut untouched) = (String::new(), String::new(), 0, None);
    source.each(&session, output, work, |output, prepared| {
        repaired += usize::from(prepared.is_ok());
        match prepared {
            Ok((text, _)) if output.is_json() => return output.result(&text),
            Ok((text, command)) => {
                comments += &text;
                commands += &command;
            }
            Err(managers) => untouched = Some(managers),
        }
        ControlFlow::Continue(())
    })?;
    if !commands.is_empty() {
        _ = output.write(&[script::OPENING, &comments, &script::setup(&aim), &commands, script::CLOSING]);
    }
    match untouched.filter(|_| repaired == 0 && !output.has_problems()) {
        Some(managers) => {
            Err(Problem::new("nothing to repair: no entry has fields that match").hint(match managers.is_empty() {
                true => "the object has no managedFields; kubectl saves them only with --show-managed-fields".into(),
                false => format!("check the names and paths; the managers here include {managers}"),
            }))
        }
        None => Ok(Exit::Done),
    }
}

fn suggest(source: &Source, session: &Session, output: &mut Output) -> Result<Exit, Problem> {
    let is_json = output.is_json();
    let work = |object: Object| {
        let served = session.served_versions(&object.id);
        let inspection = Inspection { object: &object, served: served.as_deref(), commands: &session.commands };
        let repairs = repair::suggest(&inspection, &|| session.autoscaler_of(&object.id));
        Ok(match is_json {
            true => json::fix::suggestions(&object.id, &repairs),
            false if repairs.is_empty() => String::new(),
            false => script::suggestions(&object.id, &repairs),
        })
    };
    let mut has_suggested = false;
    source.each(session, output, work, |output, text| {
        has_suggested |= !text.is_empty();
        output.result(&text)
    })?;
    if !has_suggested && !output.has_problems() {
        complain("No repair is called for. `kubectl owners fix --help` lists the actions.");
    }
    Ok(Exit::Done)
}
