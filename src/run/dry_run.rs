//! Has the server try writes to one object, and reads its refusals.

use std::cell::RefCell;

use super::context::ObjectContext;
use crate::apply::dry_run::{DryRunReply, DryRunner, NoDryRun};
use crate::apply::rejection::ServerRejection;
use crate::apply::server_side::ReportedConflict;
use crate::model::object::Identity;
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::report::note::Note;
use crate::report::unread::SideRead;
use crate::store::ReadError;
use crate::store::cluster::{ErrorResponse, RequestError};

/// A manifest that does not fit the schema, or an entry in a dead version, is answered with 500 and these words.
const BLAMES_REQUEST: [&str; 4] = ["typed patch object", "invalid group/version", "to typed", "denied the request"];

pub struct ServerDryRunner<'a> {
    context: &'a ObjectContext<'a>,
    id: &'a Identity,
    /// The same input declares the object's namespace.
    pub expects_namespace: bool,
    /// The same input declares the ServiceAccount of this Pod.
    pub expects_account: bool,
    warnings: RefCell<Vec<String>>,
}

impl<'a> ServerDryRunner<'a> {
    pub fn new(context: &'a ObjectContext, id: &'a Identity) -> Self {
        Self { context, id, expects_namespace: false, expects_account: false, warnings: RefCell::default() }
    }

    pub fn warnings(&self) -> Vec<Note> {
        self.warnings.borrow().iter().cloned().map(Note::ServerWarning).collect()
    }

    fn remember(&self, warnings: Vec<String>) {
        let mut known = self.warnings.borrow_mut();
        for warning in warnings {
            if !known.contains(&warning) {
                known.push(warning);
            }
        }
    }

    /// Gives the refusal back if it says nothing about the write.
    fn read(&self, refusal: ErrorResponse) -> Result<DryRunReply, ErrorResponse> {
        if refusal.is_rbac_denial() {
            let cause = Problem::new(format!("you may not write {}, so nothing is verified by the server", self.id));
            _ = self.context.track_read::<()>(|| SideRead::DryRun, Err(ReadError::Forbidden(cause)));
            return Ok(DryRunReply::NoDryRun(NoDryRun::NoRights));
        }
        if refusal.message.contains("does not support dry run") {
            return Ok(DryRunReply::NoDryRun(NoDryRun::WebhookHasSideEffects));
        }

        if self.expects_account && refusal.message.contains("error looking up service account") {
            return Ok(DryRunReply::NoDryRun(NoDryRun::AccountIsNew));
        }

        if refusal.causes.iter().any(|cause| cause.reason == "FieldManagerConflict") {
            let conflicts =
                refusal.causes.into_iter().map(|cause| ReportedConflict { message: cause.message, field: cause.field });
            return Ok(DryRunReply::Conflicts(conflicts.collect()));
        }
        match (refusal.code, refusal.missing.as_deref()) {
            (404, Some("namespaces")) if self.expects_namespace => Ok(DryRunReply::NoDryRun(NoDryRun::NamespaceIsNew)),
            (404, Some("namespaces")) => Ok(DryRunReply::NoNamespace(rejection(refusal))),
            _ if blames_request(&refusal) => Ok(DryRunReply::Invalid(rejection(refusal))),
            _ => Err(refusal),
        }
    }
}

impl DryRunner for ServerDryRunner<'_> {
    fn dry_run(&self, patch: &Patch) -> Result<DryRunReply, Problem> {
        let dry_run = match self.context.run.store.dry_run(self.id, patch) {
            Ok(dry_run) => dry_run,
            Err(why) => return Ok(DryRunReply::NoDryRun(why)),
        };
        self.remember(dry_run.warnings);

        let reply = match dry_run.result {
            Ok(object) => Ok(DryRunReply::Accepted(self.context.run.classified(object).into())),
            Err(RequestError::Refused(refusal)) => self.read(refusal).map_err(RequestError::Refused),
            Err(failure) => Err(failure),
        };
        reply.map_err(|failure| Problem::from(failure).about(format!("the dry run of {} failed", self.id)))
    }
}

fn blames_request(refusal: &ErrorResponse) -> bool {
    let is_clients_fault = matches!(refusal.code, 400 | 403..=405 | 409 | 413 | 415 | 422);
    refusal.is_status && (is_clients_fault || BLAMES_REQUEST.iter().any(|words| refusal.message.contains(words)))
}

fn rejection(refusal: ErrorResponse) -> ServerRejection {
    ServerRejection { message: refusal.message, fields: refusal.causes.into_iter().map(|cause| cause.field).collect() }
}
