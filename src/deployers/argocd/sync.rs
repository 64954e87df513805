//! The writes that one sync makes to one object. Follows `applyObject` in gitops-engine/pkg/sync/sync_context.go.

use serde_json::Value;

use super::ignore::IgnoreRules;
use super::sync_options::{SyncOptions, object_has_option};
use super::{USER_AGENT, rbac};
use crate::apply::dry_run::NoDryRun;
use crate::apply::rejection::Rejection;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{OtherVersions, Simulation, SimulationError};
use crate::apply::validation::validate_manifest;
use crate::deployers::{Caveat, Method, kubectl};
use crate::model::object::Object;
use crate::model::patch::Validation;
use crate::model::schema::Type;

pub struct Sync<'a> {
    pub request: &'a Value,
    pub method: Method,
    pub manager: &'a str,
    pub options: SyncOptions<'a>,
    pub rules: IgnoreRules,
}

impl Sync<'_> {
    pub fn play(&self, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let (live, ty) = (simulation.state(), simulation.ty());
        let is_hook = super::hook::hook(self.request).is_some();
        if self.options.skips_synced_objects() && !is_hook && self.is_in_sync(&self.rules, live, ty) {
            simulation.leave_unchanged();
            return Ok(());
        }

        let manifest = &self.manifest(simulation)?;
        let is_forced = [manifest, &live.body].iter().any(|body| object_has_option(body, "Force=true"));
        match self.method {
            Method::Replace if is_forced && !is_never_deleted(live) => recreate(manifest, self.manager, simulation),
            Method::Replace => simulation.replace(manifest, self.manager),
            Method::ServerSide if is_forced => Err(SimulationError::Refused(Rejection::ForcedServerSide)),
            _ if rbac::recreates(manifest, live) => {
                recreate(&kubectl::creation(manifest.clone(), self.method), USER_AGENT, simulation)
            }
            _ => self.apply(manifest, is_forced, simulation),
        }
    }

    /// What is sent.
    fn manifest(&self, simulation: &Simulation) -> Result<Value, SimulationError> {
        if self.options.respects_ignore_rules() {
            Ok(self.rules.with_live_values(self.request, simulation)?)
        } else {
            Ok(self.request.clone())
        }
    }

    fn apply(&self, manifest: &Value, is_forced: bool, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let removed = rbac::removed_field(manifest, simulation.state());
        let applied = if self.method == Method::ServerSide {
            simulation.take_over(self.manager, OtherVersions::Dropped, |owner| self.options.migrates(owner));
            kubectl::apply_server_side(self.forced(manifest), simulation)
        } else {
            self.apply_client_side(manifest, simulation)
        };

        match applied {
            Err(SimulationError::Refused(rejection)) if is_forced && is_invalid(&rejection) => {
                recreate(&kubectl::creation(manifest.clone(), self.method), self.manager, simulation)
            }
            Err(error) => Err(error),
            Ok(()) => {
                removed.iter().for_each(|path| simulation.remove(path));
                Ok(())
            }
        }
    }

    /// Argo CD never passes kubectl's `--validate` on to the server, whatever its own option `Validate` says.
    fn apply_client_side(&self, manifest: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        kubectl::apply_client_side(manifest, self.manager, Validation::Lenient, simulation)
    }

    fn forced<'m>(&'m self, manifest: &'m Value) -> ApplyRequest<'m> {
        ApplyRequest { manifest, manager: self.manager, force: Force::Always }
    }

    /// Whether only the ignore rules keep Argo CD from seeing that the object is out of sync.
    pub fn is_hidden_by_rules(&self, live: &Object) -> bool {
        let ty = Type::built_in(&live.id.api_version, &live.id.kind);
        !self.rules.is_empty()
            && self.is_in_sync(&self.rules, live, ty)
            && !self.is_in_sync(&IgnoreRules::default(), live, ty)
    }

    /// Argo CD's diff shows what a plain apply would change, even where the sync replaces the object.
    fn is_in_sync(&self, rules: &IgnoreRules, live: &Object, ty: Type) -> bool {
        let applied = Simulation::play(live, ty, Err(NoDryRun::Offline), |simulation| {
            simulation.skip_validation();
            match self.method {
                Method::ServerSide => simulation.apply(self.forced(self.request)),
                _ => self.apply_client_side(self.request, simulation),
            }
        });
        let result = applied.ok().filter(|applied| applied.rejection.is_none()).and_then(|applied| applied.result);
        result.is_some_and(|result| rules.hide_changes(live, &result.body, ty))
    }

    /// Where Argo CD 3.5 does something else than the 3.4 that we follow. Nothing tells which of them runs.
    pub fn version_caveat(&self, live: &Object) -> Option<Caveat> {
        let selector = &self.request["spec"]["selector"];
        let changes_budget_selector = live.id.group() == "policy"
            && live.id.kind == "PodDisruptionBudget"
            && *selector != live.body["spec"]["selector"];

        if self.method == Method::ServerSide && rbac::recreates(self.request, live) {
            Some(Caveat::DependsOnVersion(
                "Argo CD 3.4 deletes this binding and creates it again. From 3.5 a server-side sync only applies it, \
                 and fails if it names another role.",
            ))
        } else if self.options.respects_ignore_rules() && changes_budget_selector {
            Some(Caveat::DependsOnVersion(
                "With RespectIgnoreDifferences, Argo CD 3.4 keeps this object's live selector. 3.5 applies the manifest's.",
            ))
        } else {
            None
        }
    }
}

/// Deleting one of these would delete other objects too, so a sync only updates it.
fn is_never_deleted(live: &Object) -> bool {
    live.id.is_core("Namespace") || super::is_definition(&live.id)
}

/// `kubectl apply --force` deletes the object only after this answer.
fn is_invalid(rejection: &Rejection) -> bool {
    match rejection {
        Rejection::Server(rejection) => rejection.code == 422,
        _ => true,
    }
}

fn recreate(manifest: &Value, manager: &str, simulation: &mut Simulation) -> Result<(), SimulationError> {
    // A plain creation accepts unknown fields and repeated keys, and the apply with which we would try it does not.
    if validate_manifest(manifest, simulation.ty()).is_some() {
        simulation.recreate(manifest, manager);
        return Ok(());
    }
    simulation.delete_and_apply(manifest, manager)
}
