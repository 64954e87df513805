//! Any other program that keeps an object to a manifest, such as Terraform. We know it only by its managedFields
//! entry, and assume that it sends one plain request.

use std::rc::Rc;

use serde_json::Value;

use super::managers::KnownManager;
use super::{
    AnyDeployer, Caveat, ClientOptions, Deployer, DeployerInfo, DetectionInput, IdleReason, Method, OnRepeat, Tool,
    kubectl,
};
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::simulation::{Simulation, SimulationError};
use crate::apply::typed;
use crate::model::entry::{Operation, Owner, fields_of};
use crate::model::object::Object;
use crate::model::patch::Validation;

pub static TOOL: Tool = Tool {
    name: "other",
    title: "another tool",
    client: "raw",
    default_manager: kubectl::SERVER_SIDE_MANAGER,
    patch_manager: None,
    own_names: &[],
    has_releases: false,
    release_kinds: &[],
    forces: false,
    force_flag: None,
    always_applies: true,
    library: None,
    precedence: 0,
    recognise: |_| None,
    assume,
    has_rendered: |_| false,
    hook: |_| None,
    write_order: super::write_order::by_kind,
};

struct OtherTool {
    info: DeployerInfo,
    owner: Owner,
}

/// The program that left this entry.
pub fn of_entry(owner: &Owner) -> AnyDeployer {
    deployer(owner, Method::of_entry(owner))
}

fn assume(options: &ClientOptions, _: &DetectionInput) -> AnyDeployer {
    let manager = options.manager.as_deref().unwrap_or(TOOL.default_manager);
    of_entry(&Owner::new(manager, Operation::Apply, ""))
}

fn deployer(owner: &Owner, method: Method) -> AnyDeployer {
    let manager = owner.manager.clone();
    let info = DeployerInfo { tool: &TOOL, method, manager, stored: None, release: None, no_longer_deploys: false };
    Rc::new(OtherTool { info, owner: owner.clone() })
}

impl Deployer for OtherTool {
    fn info(&self) -> &DeployerInfo {
        &self.info
    }

    fn wrote(&self, owner: &Owner) -> bool {
        owner.subresource.is_none() && owner.is_same_tool(&self.owner)
    }

    fn takes_over(&self, _: &Owner) -> bool {
        false
    }

    /// A patch and a replacement both leave an Update entry.
    fn alternative(&self) -> Option<AnyDeployer> {
        (self.info.method == Method::ClientSide).then(|| deployer(&self.owner, Method::Replace))
    }

    fn request(&self, manifest: Value) -> Value {
        manifest
    }

    fn creation(&self, request: Value) -> Value {
        request
    }

    fn deploy(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        let manager = &self.info.manager;
        match self.info.method {
            Method::ServerSide => simulation.apply(kubectl::unforced(request, manager)),
            Method::Replace => simulation.replace(request, manager),
            Method::ClientSide => {
                let (live, ty) = (simulation.state(), simulation.ty());
                let own_fields = fields_of(live.entries_where(|owner| self.wrote(owner)));
                let original = typed::extract(&live.body, &own_fields, ty);
                let patch = ClientPatch::three_way(PatchKind::for_type(ty), &original, request, &live.body, ty)?;
                simulation.patch(&patch, manager, Validation::Lenient)
            }
        }
    }

    fn restore(&self, request: &Value, simulation: &mut Simulation) -> Result<(), SimulationError> {
        self.deploy(request, simulation)
    }

    fn idle_reason(&self, _: &Value, _: Option<&Object>) -> Option<IdleReason> {
        None
    }

    fn caveats(&self, _: &Value, _: Option<&Object>) -> Vec<Caveat> {
        Vec::new()
    }

    fn on_repeat(&self, _: Option<&Object>) -> OnRepeat {
        OnRepeat::SendsEach
    }
}
