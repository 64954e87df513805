//! Gets an apply's outcome from the server's dry runs, and computes what they cannot show.

use serde_json::Value;

use crate::analysis::plan::{Apply, Client, Prediction, Rejection};
use crate::apply::typed;
use crate::cluster::{Cluster, Failure, Patch, Resource};
use crate::model::object::{Identity, Object};
use crate::model::problem::{Note, Problem};
use crate::model::schema::Type;

#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub cluster: &'a Cluster,
    pub resource: &'a Resource,
    pub id: &'a Identity,
}

enum Reply {
    Accepted(Box<Object>),
    Conflicts(Vec<[String; 3]>),
    Invalid(Rejection),
    NoRights,
    NoNamespace(String),
}

impl Server<'_> {
    fn ask(self, patch: &Patch, notes: &mut Vec<Note>) -> Result<Reply, Problem> {
        let dry_run = self.cluster.dry_run(self.resource, self.id, patch);
        for note in dry_run
            .warnings
            .into_iter()
            .map(|warning| Note::new("server-warning", format!("The server warns: {warning}")))
        {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        let refusal = match dry_run.result {
            Ok(object) => return Ok(Reply::Accepted(object.into())),
            Err(Failure::Refused(refusal)) => refusal,
            Err(failure) => return Err(failure.into()),
        };
        // A manifest that does not fit the schema, or an entry in a dead version, is answered with 500.
        let blames_request = ["typed patch object", "invalid group/version", "to typed", "denied the request"];
        Ok(match refusal.code {
            409 if refusal.causes.iter().any(|cause| cause.reason == "FieldManagerConflict") => {
                Reply::Conflicts(refusal.causes.into_iter().map(|c| [c.reason, c.message, c.field]).collect())
            }
            _ if refusal.lacks_rights() => Reply::NoRights,
            404 if refusal.missing.as_deref() == Some("namespaces") => Reply::NoNamespace(refusal.message),
            code if refusal.is_status
                && (matches!(code, 400 | 403..=405 | 409 | 413 | 415 | 422)
                    || blames_request.iter().any(|w| refusal.message.contains(w))) =>
            {
                let fields = refusal.causes.into_iter().map(|cause| cause.field).collect();
                Reply::Invalid(Rejection { message: refusal.message, fields })
            }
            _ => return Err(Failure::Refused(refusal).into()),
        })
    }
}

fn estimated_because(why: &str) -> Note {
    Note::new(
        "estimate",
        format!("This is an estimate, because {why}. Validation, admission and some defaults are not checked."),
    )
}

const NO_RIGHTS: &str = "you may not send this apply, even as a dry run";
pub const OFFLINE: &str = "no server was asked";

/// What the schema alone can tell is wrong with a manifest.
fn local_rejection(manifest: &Value, ty: Type) -> Option<Rejection> {
    if manifest["metadata"].get("managedFields").is_some() {
        return Some(Rejection::new("metadata.managedFields must be nil"));
    }
    typed::fault_in(manifest, ty).map(|(path, fault)| Rejection::new(format!("{path} {fault}")))
}

/// For an object that does not exist. `unasked` says why there is no `server`.
pub fn creation(
    server: Result<Server, &str>,
    id: &Identity,
    manifest: &Value,
    manager: &str,
    namespace_is_declared: bool,
) -> Result<Prediction, Problem> {
    let mut prediction = Prediction::default();
    let why = match server
        .map(|server| server.ask(&Patch::Apply { manifest, manager, force: false }, &mut prediction.notes))
    {
        Err(why) => why,
        Ok(reply) => match reply? {
            Reply::Accepted(_) => return Ok(prediction),
            Reply::Conflicts(_) => {
                return Err(Problem::new("the object was created while it was being planned").hint("run again"));
            }
            Reply::NoRights => NO_RIGHTS,
            Reply::NoNamespace(_) if namespace_is_declared => {
                "its namespace does not exist until this input is applied"
            }
            Reply::NoNamespace(message) => {
                return Ok(Prediction { rejection: Some(Rejection::new(message)), ..prediction });
            }
            Reply::Invalid(rejection) => return Ok(Prediction { rejection: Some(rejection), ..prediction }),
        },
    };
    let rejection = local_rejection(manifest, Type::built_in(&id.api_version, &id.kind));
    Ok(Prediction { is_estimate: true, rejection, notes: vec![estimated_because(why)], ..Prediction::default() })
}

pub fn estimate(apply: &Apply, why: &str) -> Prediction {
    let mut prediction = Prediction { is_estimate: true, notes: vec![estimated_because(why)], ..Prediction::default() };
    prediction.rejection = local_rejection(apply.manifest, apply.ty);
    if prediction.rejection.is_some() {
        return prediction;
    }
    let (clashes, mut result) = apply.simulate();
    prediction.rejection = apply.rejection_of_nulls(&apply.live.object, &result);
    apply.settle(&mut result);
    if let Some(migration) = apply.migrate(&result) {
        prediction.taken_over = migration.taken_over;
        if apply.rejection_of_nulls(&result, &migration.object).is_none() {
            result = migration.object;
            apply.settle(&mut result);
        }
    }
    Prediction { clashes, result: Some(result), ..prediction }
}

/// `None` if the object changed between our read and the dry run, so that the two cannot be compared.
pub fn update(server: Server, apply: &Apply) -> Result<Option<Prediction>, Problem> {
    let mut prediction = Prediction::default();
    let patch = |force| Patch::Apply { manifest: apply.manifest, manager: apply.manager, force };
    let mut reply = server.ask(&patch(false), &mut prediction.notes)?;
    if let Reply::Conflicts(causes) = &reply {
        (prediction.clashes, prediction.unmatched) = apply.clashes_in(causes);
        reply = server.ask(&patch(true), &mut prediction.notes)?;
    }
    let applied = match reply {
        Reply::NoRights => return Ok(Some(estimate(apply, NO_RIGHTS))),
        Reply::Accepted(applied)
            if applied.metadata("resourceVersion") == apply.live.object.metadata("resourceVersion") =>
        {
            *applied
        }
        Reply::Accepted(_) | Reply::Conflicts(_) | Reply::NoNamespace(_) => return Ok(None),
        // With no fields named, the request itself was refused and there is no result to explain.
        Reply::Invalid(rejection) if rejection.fields.is_empty() => {
            return Ok(Some(Prediction { rejection: Some(rejection), ..prediction }));
        }
        Reply::Invalid(rejection) => {
            prediction.rejection = Some(rejection);
            let mut refused = apply.simulate().1;
            apply.settle(&mut refused);
            refused
        }
    };
    // kubectl stops at a refusal. Helm migrates first, so the state that was refused never arises.
    let migration = apply.migrate(&applied).filter(|_| prediction.rejection.is_none() || apply.client == Client::Helm);
    let Some(migration) = migration else { return Ok(Some(Prediction { result: Some(applied), ..prediction })) };
    prediction.taken_over = migration.taken_over;
    let mut result = migration.object;
    if result.body != applied.body {
        let patch = Patch::Json { operations: &apply.patch_towards(&result), manager: apply.manager };
        let reply = match apply.rejection_of_nulls(&applied, &result) {
            // A JSON patch would have the null dropped, where an apply has it refused.
            Some(rejection) => Reply::Invalid(rejection),
            None => server.ask(&patch, &mut prediction.notes)?,
        };
        match reply {
            Reply::Accepted(settled) if settled.metadata("resourceVersion") == applied.metadata("resourceVersion") => {
                (result.body, prediction.rejection) = (settled.body, None);
            }
            Reply::Invalid(rejection) if apply.client == Client::Helm => {
                prediction.rejection = Some(rejection);
                apply.settle(&mut result);
            }
            Reply::Invalid(rejection) => {
                let message = format!(
                    "kubectl takes over the client-side applied fields, but its second apply fails, and it only warns. \
                     Every later apply of this manifest will fail: {}",
                    rejection.message
                );
                prediction.notes.push(Note::new("second-apply-fails", message));
                (result, prediction.fails_later) = (applied, true);
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(Prediction { result: Some(result), ..prediction }))
}
