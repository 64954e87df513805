//! Sends the dry runs for one object, and sorts the server's refusals: conflicts, an invalid request, or a reason why
//! no dry run is possible.

use std::cell::RefCell;

use serde_json::Value;

use super::context::ObjectContext;
use crate::apply::dry_run::{Dependency, DryRunReply, DryRunner, NoDryRun};
use crate::apply::rejection::ServerRejection;
use crate::apply::server_side::ReportedConflict;
use crate::model::edit;
use crate::model::object::Identity;
use crate::model::patch::Patch;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::report::note::Note;
use crate::report::unread::SideRead;
use crate::store::ReadError;
use crate::store::cluster::{ErrorResponse, RequestError};

/// A manifest that does not fit the schema, or an entry in a dead version, is answered with 500 and these words.
const INVALID_REQUEST_MESSAGES: [&str; 5] = [
    "typed patch object",
    "unable to convert unstructured object",
    "invalid group/version",
    "to typed",
    "denied the request",
];

const NAME_OF_COPY: &str = "kubectl-owners-dry-run";

/// A [`DryRunner`] that asks the API server, and collects its warnings.
pub struct ServerDryRunner<'a> {
    context: &'a ObjectContext<'a>,
    id: &'a Identity,
    /// The same input declares the object's namespace.
    pub expects_namespace: bool,
    /// What the same deploy writes before this object, each with its name.
    pub written_first: Vec<(Dependency, String)>,
    /// The same input changes the CRD of the object's kind.
    pub expects_new_schema: bool,
    warnings: RefCell<Vec<String>>,
}

impl<'a> ServerDryRunner<'a> {
    pub fn new(context: &'a ObjectContext, id: &'a Identity) -> Self {
        Self {
            context,
            id,
            expects_namespace: false,
            written_first: Vec::new(),
            expects_new_schema: false,
            warnings: RefCell::default(),
        }
    }

    pub fn warnings(&self) -> Vec<Note> {
        self.warnings.borrow().iter().cloned().map(Note::ServerWarning).collect()
    }

    fn add_warnings(&self, warnings: Vec<String>) {
        let mut known = self.warnings.borrow_mut();
        for warning in warnings {
            if !known.contains(&warning) {
                known.push(warning);
            }
        }
    }

    /// Returns the response as `Err` if it says nothing about the write, as when the server is overloaded.
    fn classify(&self, response: ErrorResponse) -> Result<DryRunReply, ErrorResponse> {
        if response.is_rbac_denial() {
            let cause =
                Problem::new(format!("you may not patch or create {}, so the server has not checked it", self.id));
            _ = self.context.track_read::<()>(|| SideRead::DryRun, Err(ReadError::Forbidden(cause)));
            return Ok(DryRunReply::NoDryRun(NoDryRun::NoRights));
        }
        if response.message.contains("does not support dry run") {
            return Ok(DryRunReply::NoDryRun(NoDryRun::WebhookHasSideEffects));
        }

        if let Some((dependency, _)) =
            self.written_first.iter().find(|(one, name)| is_refused_for(*one, name, &response))
        {
            return Ok(DryRunReply::NoDryRun(NoDryRun::WrittenFirst(*dependency)));
        }

        if is_escalation(&response) {
            return Ok(DryRunReply::NoDryRun(NoDryRun::GrantsMoreRights));
        }

        if response.causes.iter().any(|cause| cause.reason == "FieldManagerConflict") {
            let conflicts = response
                .causes
                .into_iter()
                .map(|cause| ReportedConflict { message: cause.message, field: cause.field });
            return Ok(DryRunReply::Conflicts(conflicts.collect()));
        }
        match (response.code, response.missing.as_deref()) {
            (404, Some("namespaces")) if self.expects_namespace => Ok(DryRunReply::NoDryRun(NoDryRun::NamespaceIsNew)),
            (404, Some("namespaces")) => Ok(DryRunReply::NoNamespace(rejection(response))),
            _ if is_invalid_request(&response) => Ok(DryRunReply::Invalid(rejection(response))),
            _ => Err(response),
        }
    }
}

impl DryRunner for ServerDryRunner<'_> {
    fn dry_run(&self, patch: &Patch) -> Result<DryRunReply, Problem> {
        if self.expects_new_schema {
            return Ok(DryRunReply::NoDryRun(NoDryRun::KindChanges));
        }
        let dry_run = match self.context.run.store.dry_run(self.id, patch) {
            Ok(dry_run) => dry_run,
            Err(why) => return Ok(DryRunReply::NoDryRun(why)),
        };
        self.add_warnings(dry_run.warnings);

        let reply = match dry_run.result {
            Ok(object) => Ok(DryRunReply::Accepted(self.context.run.classified(object).into())),
            Err(RequestError::Refused(response)) => self.classify(response).map_err(RequestError::Refused),
            Err(error) => Err(error),
        };
        reply.map_err(|error| Problem::from(error).about(format!("the dry run of {} failed", self.id)))
    }

    fn dry_run_copy(&self, manifest: &Value, manager: &str) -> Result<DryRunReply, Problem> {
        let id = Identity { name: NAME_OF_COPY.into(), ..self.id.clone() };
        let mut copy = manifest.clone();
        edit::put(&mut copy, &Path::of(&["metadata", "name"]), Some(NAME_OF_COPY.into()));

        let Ok(dry_run) = self.context.run.store.dry_run(&id, &Patch::Apply { manifest: &copy, manager, force: true })
        else {
            return Ok(DryRunReply::NoDryRun(NoDryRun::Offline));
        };
        match dry_run.result {
            Ok(object) => Ok(DryRunReply::Accepted(object.into())),
            Err(RequestError::Refused(mut response)) if response.code == 422 => {
                // The name is not the real one, and the real object still holds its address and ports.
                let is_of_copy = |message: &str| message.contains(NAME_OF_COPY) || message.contains("allocated");
                response.causes.retain(|cause| cause.field != "metadata.name" && !is_of_copy(&cause.message));
                if response.causes.is_empty() {
                    return Ok(DryRunReply::NoDryRun(NoDryRun::OnlyByCreating));
                }
                response.message = response.message.replace(NAME_OF_COPY, &self.id.name);
                Ok(DryRunReply::Invalid(rejection(response)))
            }
            // A quota or a role may refuse a second object, and not the one that replaces the first.
            Err(RequestError::Refused(response)) if is_invalid_request(&response) => {
                Ok(DryRunReply::NoDryRun(NoDryRun::OnlyByCreating))
            }
            Err(error) => Err(Problem::from(error).about(format!("the dry run of {} failed", self.id))),
        }
    }
}

fn is_refused_for(dependency: Dependency, name: &str, response: &ErrorResponse) -> bool {
    let says = |words: &str| response.message.contains(words);
    match dependency {
        Dependency::Account => says("error looking up service account"),
        Dependency::PriorityClass => says("no PriorityClass with name"),
        Dependency::Role => response.code == 404 && says(".rbac.authorization.k8s.io"),
        Dependency::Quota => says(&format!("exceeded quota: {name},")) || says(&format!("failed quota: {name}:")),
        Dependency::LimitRange => says(" usage per "),
        Dependency::NodePort => {
            says("already allocated") && response.causes.iter().all(|cause| cause.field.ends_with("nodePort"))
        }
    }
}

/// A user may write a role or a binding only with the rights that it grants, or with `escalate` or `bind`. The refusal
/// is about the user, and says nothing of the manifest.
///
/// See kubernetes/kubernetes v1.34.3, `ConfirmNoEscalation` in `pkg/registry/rbac/validation`.
fn is_escalation(response: &ErrorResponse) -> bool {
    let says = |words: &str| response.message.contains(words);
    response.code == 403 && (says("is attempting to grant RBAC permissions") || says("to use the aggregationRule"))
}

fn is_invalid_request(response: &ErrorResponse) -> bool {
    let is_client_error = matches!(response.code, 400 | 403..=405 | 409 | 413 | 415 | 422);
    response.is_status
        && (is_client_error || INVALID_REQUEST_MESSAGES.iter().any(|words| response.message.contains(words)))
}

fn rejection(response: ErrorResponse) -> ServerRejection {
    ServerRejection {
        code: response.code,
        message: response.message,
        fields: response.causes.into_iter().map(|cause| cause.field).collect(),
    }
}
