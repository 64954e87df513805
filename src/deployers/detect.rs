//! Every deployer, and the one answer to "who deploys this object?"

use std::rc::Rc;

use serde_json::{Value, json};

use super::kubectl::last_applied::{KUBECTL, LastApplied, declared_leaves};
use super::kubectl::{self, Kubectl};
use super::managers::{KnownManager, family};
use super::other::{self, OtherTool};
use super::{AnyDeployer, ClientOptions, Depth, Evidence, Method, Records, Tool, argocd, flux, helm};
use crate::model::entry::{Entry, Owner};
use crate::model::object::Object;

/// What `--client` can name.
pub static CLIENTS: [&Tool; 5] = [&kubectl::TOOL, &helm::TOOL, &flux::TOOL, &argocd::TOOL, &other::TOOL];

pub static DEFAULT_CLIENT: &Tool = &kubectl::TOOL;

/// The tools that manage whole applications. Of two that wrote in the same second, the later one here wins.
static MANAGING: [&Tool; 3] = [&helm::TOOL, &argocd::TOOL, &flux::TOOL];

/// The tool that a manifest itself points to, where no live object tells.
pub fn likely_tool(manifest: &Object) -> Option<&'static Tool> {
    helm::is_rendered(manifest).then_some(&helm::TOOL)
}

pub struct Detection {
    pub deployer: Option<AnyDeployer>,
    /// Every managing tool of which the object shows signs.
    pub claimants: Vec<AnyDeployer>,
    pub last_applied: Option<LastApplied>,
    depth: Depth,
}

impl Detection {
    /// `file` is a manifest of the object. It tells apart appliers that share it.
    pub fn of(object: &Object, file: Option<&Object>, records: &dyn Records, depth: Depth) -> Self {
        // Whether a tool's unit is still there decides between it and a rival.
        let depth = if has_rivals(object) { Depth::Switches } else { depth };
        let last_applied = LastApplied::of(object);
        let evidence = Evidence { object, last_applied: last_applied.as_ref(), records, depth };
        let claimants: Vec<_> = MANAGING.iter().filter_map(|tool| (tool.recognise)(&evidence)).collect();

        let mut writers = last_applied.iter().flat_map(|last_applied| &last_applied.writers);
        let is_claimants_annotation = writers.any(|writer| claimants.iter().any(|claimant| claimant.wrote(writer)));

        let deployer = latest(claimants.iter().filter(|claimant| !claimant.has_let_go()), object)
            .or_else(|| (kubectl::TOOL.recognise)(&evidence).filter(|_| !is_claimants_annotation))
            .or_else(|| principal(object, file, &claimants).map(|entry| behind(&entry.owner, &claimants)));

        Self { deployer, claimants, last_applied, depth }
    }

    /// Whether a unit's own resource is still to be read.
    pub fn may_deepen(&self) -> bool {
        let has_resource = |claimant: &AnyDeployer| claimant.unit().is_some() && claimant.release().is_none();
        self.depth == Depth::Baseline && self.claimants.iter().any(has_resource)
    }

    /// Whoever applied the annotation, although it may deploy the object no longer.
    pub fn applier_of(&self, last_applied: &LastApplied, object: &Object) -> AnyDeployer {
        let is_writer = |claimant: &&AnyDeployer| last_applied.writers.iter().any(|writer| claimant.wrote(writer));
        self.claimants.iter().find(is_writer).cloned().unwrap_or_else(|| Rc::new(Kubectl::behind(last_applied, object)))
    }

    /// The labels and annotations that tools left behind when their units went, as a manifest.
    pub fn former_marks(&self) -> Value {
        let formers = self.claimants.iter().filter(|claimant| claimant.has_let_go());
        formers.fold(json!({"metadata": {}}), |marks, former| former.request(marks))
    }

    /// Whether this is a `kubectl apply` over a tool that still deploys the object.
    pub fn is_hand_apply(&self, owner: &Owner, object: &Object) -> bool {
        let Some(deployer) = self.deployer.as_ref().filter(|deployer| deployer.tool().has_units) else { return false };
        let is_kubectl = family(owner) == Some(KUBECTL) && owner.deploys();
        is_kubectl && (owner.time.is_none() || owner.time >= last_write(deployer, object))
    }
}

fn has_rivals(object: &Object) -> bool {
    let deployers = object.entries_where(Owner::deploys);
    deployers.iter().any(|entry| !entry.owner.is_same_tool(&deployers[0].owner))
}

/// Every way in which the next apply may be made. With no deployer, that is either method of kubectl.
pub fn possibilities(deployer: Option<&AnyDeployer>) -> Vec<AnyDeployer> {
    match deployer {
        Some(deployer) => [deployer.clone()].into_iter().chain(deployer.alternative()).collect(),
        None => [Method::ClientSide, Method::ServerSide].into_iter().map(plain_kubectl).collect(),
    }
}

fn plain_kubectl(method: Method) -> AnyDeployer {
    Rc::new(Kubectl::wished(&ClientOptions { manager: None, method: Some(method) }))
}

fn last_write(deployer: &AnyDeployer, object: &Object) -> Option<jiff::Timestamp> {
    object.entries.iter().filter(|entry| deployer.wrote(&entry.owner)).filter_map(|entry| entry.owner.time).max()
}

fn latest<'d>(claimants: impl Iterator<Item = &'d AnyDeployer>, object: &Object) -> Option<AnyDeployer> {
    claimants.max_by_key(|claimant| last_write(claimant, object)).cloned()
}

/// Of several appliers, the one that holds the most of the file. With no file it is the latest of those that
/// hold much, since one with a field or two has only made a fix. A tool whose unit is `gone` comes last.
fn principal<'o>(object: &'o Object, file: Option<&Object>, gone: &[AnyDeployer]) -> Option<&'o Entry> {
    let mut appliers = object.entries_where(|owner| owner.deploys() && !gone.iter().any(|one| one.wrote(owner)));
    if appliers.is_empty() {
        appliers = object.entries_where(Owner::deploys);
    }
    if appliers.len() <= 1 {
        return appliers.pop();
    }
    if let Some(file) = file {
        return appliers.into_iter().max_by_key(|entry| declared_leaves(&entry.fields, &file.body).leaf_count());
    }

    let most = appliers.iter().map(|entry| entry.fields.leaf_count()).max()?;
    appliers.retain(|entry| entry.fields.leaf_count() * 2 >= most);
    // An apply that changed no value has no time. It is how a successor with the same manifest arrives.
    appliers.into_iter().max_by_key(|Entry { owner, .. }| (owner.time.is_none(), owner.time, owner.applies()))
}

/// The tool that left an entry.
pub fn behind(owner: &Owner, claimants: &[AnyDeployer]) -> AnyDeployer {
    if let Some(claimant) = claimants.iter().find(|claimant| claimant.wrote(owner)) {
        return claimant.clone();
    }
    match Kubectl::shown_by(owner) {
        Some(kubectl) => Rc::new(kubectl),
        None => Rc::new(OtherTool::shown_by(owner)),
    }
}
