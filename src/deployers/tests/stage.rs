//! A cluster of one object, on which the apply engine stands in for the server and for every tool.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::stories::{Refused, Stage, Writer};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::dry_run::NoDryRun;
use crate::apply::rejection::RejectionCause;
use crate::apply::server_side::{ApplyRequest, Force};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::apply::typed;
use crate::deployers::helm::{CurrentRevisions, ReleaseName};
use crate::deployers::release::ReleaseId;
use crate::deployers::{ClientOptions, Method, ReleaseReader, TOOLS};
use crate::model::object::{Object, set_metadata};
use crate::model::patch::Validation;
use crate::model::schema::Type;
use crate::store::{ReadError, ReadResult};

#[derive(Default)]
pub struct EngineStage {
    object: Option<Object>,
    release: Option<Arc<CurrentRevisions>>,
    /// Each write is one second after the last.
    clock: i64,
}

/// A story's tool, as `--client` and `--server-side` name it.
pub fn client(tool: &str) -> (&str, Method) {
    match tool {
        "helm3" => ("helm", Method::ClientSide),
        "helm4" => ("helm", Method::ServerSide),
        _ => match tool.strip_suffix("-client") {
            Some(client) => (client, Method::ClientSide),
            None => (tool.trim_end_matches("-server"), Method::ServerSide),
        },
    }
}

pub fn object(body: &Value) -> Object {
    Object::new(body.clone(), None).unwrap()
}

impl EngineStage {
    pub fn live(&self) -> &Object {
        self.object.as_ref().unwrap()
    }

    fn ty(&self) -> Type<'static> {
        Type::built_in(&self.live().id.api_version, &self.live().id.kind)
    }

    fn simulate(&mut self, writes: impl FnOnce(&mut Simulation) -> Result<(), SimulationError>) -> Result<(), Refused> {
        let simulated = Simulation::play(self.live(), self.ty(), Err(NoDryRun::Offline), writes).ok().unwrap();
        if !simulated.conflicts.is_empty() {
            return Err(Refused::Conflicts(
                simulated.conflicts.iter().map(|conflict| conflict.path.to_string()).collect(),
            ));
        }

        // The first write stands for a creation, which may set what can never be changed.
        let is_creation = self.clock == 0;
        if simulated.rejection.is_some_and(|rejection| !is_creation || rejection.cause() != RejectionCause::Immutable) {
            return Err(Refused::Invalid);
        }

        let mut result = simulated.result.unwrap();
        self.clock += 1;
        for entry in result.entries.iter_mut().filter(|entry| entry.owner.time.is_none()) {
            Arc::make_mut(&mut entry.owner).time = Timestamp::from_second(self.clock).ok();
        }
        self.object = Some(result);
        Ok(())
    }

    fn deploy(&mut self, client: &str, client_options: ClientOptions, manifest: &Value) -> Result<(), Refused> {
        let tool = TOOLS.iter().find(|tool| tool.client == client).unwrap();
        let deployer = tool.assumed(&client_options, self.live(), self);
        self.simulate(|simulation| deployer.deploy(&deployer.request(manifest.clone()), simulation))
    }

    fn run_tool(&mut self, tool: &str, manifest: &Value) -> Result<(), Refused> {
        let (client, method) = client(tool);
        let client_options = ClientOptions { manager: None, method: Some(method) };
        if client != "helm" {
            return self.deploy(client, client_options, manifest);
        }

        let mut marked = manifest.clone();
        set_metadata(&mut marked, "annotations", "meta.helm.sh/release-name", "web");
        set_metadata(&mut marked, "annotations", "meta.helm.sh/release-namespace", "shop");
        self.deploy(client, client_options, &marked)?;

        self.release = Some(Arc::new(CurrentRevisions::of_manifest(manifest, method == Method::ServerSide)));
        Ok(())
    }

    fn patch(&mut self, manager: &str, patch: &Value) -> Result<(), Refused> {
        let patch = ClientPatch { kind: PatchKind::Strategic, body: patch.clone() };
        self.simulate(|simulation| simulation.patch(&patch, manager, Validation::Lenient))
    }

    /// The engine never scales, so the entry is made here. It has no time, and a count of zero leaves none.
    fn scale(&mut self, manager: &str, patch: &Value) -> Result<(), Refused> {
        const PLACEHOLDER: &str = "scaling";
        self.patch(PLACEHOLDER, patch)?;

        let entries = &mut self.object.as_mut().unwrap().entries;
        entries.retain(|entry| entry.owner.manager != PLACEHOLDER || patch["spec"]["replicas"] != 0);
        for entry in entries.iter_mut().filter(|entry| entry.owner.manager == PLACEHOLDER) {
            let owner = Arc::make_mut(&mut entry.owner);
            (owner.manager, owner.subresource, owner.time) = (manager.into(), Some("scale".into()), None);
        }
        Ok(())
    }
}

impl Stage for EngineStage {
    fn write(&mut self, writer: Writer, content: &Value) -> Result<(), Refused> {
        let blank =
            json!({"apiVersion": content["apiVersion"], "kind": content["kind"], "metadata": content["metadata"]});
        self.object.get_or_insert_with(|| object(&blank));

        match writer {
            Writer::Apply(manager) => {
                self.deploy("raw", ClientOptions { manager: Some(manager.into()), method: None }, content)
            }
            Writer::Force(manager) => self.simulate(|simulation| {
                simulation.apply(ApplyRequest { manifest: content, manager, force: Force::Always })
            }),
            Writer::Patch(manager) => self.patch(manager, content),
            Writer::Scale(manager) => self.scale(manager, content),
            Writer::Tool(tool) => self.run_tool(tool, content),
        }
    }

    fn field(&self, path: &str) -> Option<(Value, Vec<String>)> {
        let live = self.live();
        let path = typed::all_paths(&live.body, self.ty()).members().into_iter().find(|one| one.to_string() == path)?;
        let managers = live.owners_of(&path).iter().map(|owner| owner.manager.clone()).collect();
        Some((path.find(&live.body)?.clone(), managers))
    }
}

impl ReleaseReader for EngineStage {
    fn helm_revisions(&self, _: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.release.clone().ok_or(ReadError::Absent)
    }

    fn resource(&self, _: &ReleaseId) -> ReadResult<Arc<Object>> {
        Err(ReadError::Unavailable)
    }
}
