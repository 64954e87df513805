//! Finds the tool that deploys an object. In order, that is:
//!
//! 1. of the tools with releases that still deploy it, the one that wrote last;
//! 2. kubectl, if the last-applied annotation is current and is not one of those tools';
//! 3. whoever left the main deploying entry in its managedFields.

use std::rc::Rc;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::kubectl::last_applied::{LastApplied, declared_leaves};
use super::managers::KnownManager;
use super::{
    AnyDeployer, ClientOptions, DetectionDepth, DetectionInput, Method, ReleaseReader, TOOLS, Tool, argocd, kubectl,
    other,
};
use crate::model::entry::{Entry, Owner};
use crate::model::object::Object;

/// Lowest precedence first.
static TOOLS_WITH_RELEASES: LazyLock<Vec<&Tool>> = LazyLock::new(|| {
    let mut tools: Vec<_> = TOOLS.iter().copied().filter(|tool| tool.has_releases).collect();
    tools.sort_by_key(|tool| tool.precedence);
    tools
});

/// Who deploys one object.
pub struct Detection {
    pub deployer: Option<AnyDeployer>,
    /// Every tool with releases of which the object shows signs, whether or not it still deploys the object.
    pub claimants: Vec<AnyDeployer>,
    pub last_applied: Option<LastApplied>,
    depth: DetectionDepth,
}

impl Detection {
    /// `file` is a manifest of the object. It decides between several appliers.
    pub fn of(object: &Object, file: Option<&Object>, reader: &dyn ReleaseReader, depth: DetectionDepth) -> Self {
        // To choose between two tools, we must know whether each one's release still exists.
        let depth = if has_several_tools(object) { DetectionDepth::Settings } else { depth };
        let last_applied = LastApplied::of(object);
        let input = DetectionInput { object, last_applied: last_applied.as_ref(), reader, depth };
        let claimants: Vec<_> = TOOLS_WITH_RELEASES.iter().filter_map(|tool| (tool.recognise)(&input)).collect();

        let mut annotation_writers = last_applied.iter().flat_map(|last_applied| &last_applied.writers);
        let claimant_wrote_annotation = annotation_writers.any(|writer| is_by_any(writer, &claimants));

        let active = claimants.iter().filter(|claimant| !claimant.no_longer_deploys());
        let deployer = active
            .max_by_key(|claimant| last_write(claimant, object))
            .cloned()
            .or_else(|| (kubectl::TOOL.recognise)(&input).filter(|_| !claimant_wrote_annotation))
            .or_else(|| main_entry(object, file, &claimants).map(|entry| deployer_of_entry(&entry.owner, &claimants)));

        Self { deployer, claimants, last_applied, depth }
    }

    /// Whether a deeper detection would read a release's own resource. One that uses Helm's records is always read.
    /// To tell, it may have to search the Applications for an object that names none.
    pub fn has_unread_settings(&self, object: &Object, reader: &dyn ReleaseReader) -> bool {
        let is_read_later = |claimant: &AnyDeployer| claimant.release().is_some() && claimant.helm_name().is_none();
        self.depth == DetectionDepth::Baseline
            && (self.claimants.iter().any(is_read_later) || argocd::listed_by(object, reader).is_ok())
    }

    /// Whether only an Application can settle who deploys the object, and by which method.
    pub fn is_provisional(&self) -> bool {
        self.claimants.iter().all(|claimant| claimant.tool().name == argocd::TOOL.name)
    }

    /// Whoever wrote the annotation, although it may no longer deploy the object.
    pub fn applier_of(&self, last_applied: &LastApplied, object: &Object) -> AnyDeployer {
        let is_writer = |claimant: &&AnyDeployer| last_applied.writers.iter().any(|writer| claimant.wrote(writer));
        self.claimants.iter().find(is_writer).cloned().unwrap_or_else(|| kubectl::of_annotation(last_applied, object))
    }

    /// The labels and annotations of the tools other than its deployer, as a manifest.
    pub fn leftover_metadata(&self) -> Value {
        let is_deployer = |claimant: &AnyDeployer| self.deployer.as_ref().is_some_and(|one| Rc::ptr_eq(one, claimant));
        let former = self.claimants.iter().filter(|claimant| claimant.no_longer_deploys() || !is_deployer(claimant));
        former.fold(json!({"metadata": {}}), |manifest, claimant| claimant.request(manifest))
    }

    /// Whether this entry is from a `kubectl apply` over a tool that still deploys the object.
    pub fn is_hand_apply(&self, owner: &Owner, object: &Object) -> bool {
        let Some(deployer) = self.deployer.as_ref().filter(|deployer| deployer.tool().has_releases) else {
            return false;
        };
        let is_kubectl_apply = kubectl::is_kubectl(owner) && owner.deploys();
        is_kubectl_apply && (owner.time.is_none() || owner.time >= last_write(deployer, object))
    }
}

/// The tool that left an entry.
pub fn deployer_of_entry(owner: &Owner, claimants: &[AnyDeployer]) -> AnyDeployer {
    let claimant = claimants.iter().find(|claimant| claimant.wrote(owner)).cloned();
    claimant.or_else(|| kubectl::of_entry(owner)).unwrap_or_else(|| other::of_entry(owner))
}

/// Every way in which the next apply may be made. With no deployer, that is either method of kubectl.
pub fn possible_deployers(deployer: Option<&AnyDeployer>) -> Vec<AnyDeployer> {
    let kubectl_with = |method| kubectl::with_options(&ClientOptions { manager: None, method: Some(method) });
    match deployer {
        Some(deployer) => [deployer.clone()].into_iter().chain(deployer.alternative()).collect(),
        None => vec![kubectl_with(Method::ClientSide), kubectl_with(Method::ServerSide)],
    }
}

/// The tool that a manifest itself points to, for when no live object tells.
pub fn likely_tool(manifest: &Object) -> Option<&'static Tool> {
    TOOLS.iter().copied().find(|tool| (tool.has_rendered)(manifest))
}

fn has_several_tools(object: &Object) -> bool {
    let entries = object.entries_where(Owner::deploys);
    entries.iter().any(|entry| !entry.owner.is_same_tool(&entries[0].owner))
}

fn is_by_any(owner: &Owner, deployers: &[AnyDeployer]) -> bool {
    deployers.iter().any(|deployer| deployer.wrote(owner))
}

fn last_write(deployer: &AnyDeployer, object: &Object) -> Option<Timestamp> {
    object.entries.iter().filter(|entry| deployer.wrote(&entry.owner)).filter_map(|entry| entry.owner.time).max()
}

/// Of several deploying entries, the one that holds the most of the file. With no file, the latest of the large ones,
/// since an entry with a field or two has only made a fix. The entries of `former` deployers count only if there is no
/// other.
fn main_entry<'o>(object: &'o Object, file: Option<&Object>, former: &[AnyDeployer]) -> Option<&'o Entry> {
    let mut entries = object.entries_where(|owner| owner.deploys() && !is_by_any(owner, former));
    if entries.is_empty() {
        entries = object.entries_where(Owner::deploys);
    }
    if entries.len() <= 1 {
        return entries.pop();
    }
    if let Some(file) = file {
        return entries.into_iter().max_by_key(|entry| declared_leaves(&entry.fields, &file.body).leaf_count());
    }

    let largest = entries.iter().map(|entry| entry.fields.leaf_count()).max()?;
    entries.retain(|entry| entry.fields.leaf_count() * 2 >= largest);
    // An apply that changed no value has no time. A new tool that applies the same manifest leaves such an entry.
    entries.into_iter().max_by_key(|Entry { owner, .. }| (owner.time.is_none(), owner.time, owner.applies()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deployers::tests::stage::{EngineStage, object};

    /// The tool that deploys a ConfigMap which each manager applied at its second.
    fn deployer_of(appliers: &[(&str, u8)]) -> &'static str {
        let entry = |(manager, second): &(&str, u8)| {
            json!({
                "manager": manager, "operation": "Apply", "apiVersion": "v1",
                "time": format!("2026-01-01T10:00:0{second}Z"),
                "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:a": {}}},
            })
        };
        let metadata = json!({"name": "web", "managedFields": appliers.iter().map(entry).collect::<Value>()});
        let live = object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "1"}}));
        Detection::of(&live, None, &EngineStage::default(), DetectionDepth::Baseline).deployer.unwrap().tool().name
    }

    #[test]
    fn the_last_tool_to_write_deploys_and_precedence_breaks_a_tie() {
        assert_eq!(deployer_of(&[("argocd-controller", 2), ("kustomize-controller", 1)]), "argocd");
        assert_eq!(deployer_of(&[("argocd-controller", 1), ("kustomize-controller", 1)]), "flux");
    }

    #[test]
    fn a_tool_with_releases_wins_over_a_later_apply_by_hand() {
        assert_eq!(deployer_of(&[("kustomize-controller", 1), ("kubectl", 2)]), "flux");
        assert_eq!(deployer_of(&[("Terraform", 1), ("kubectl", 2)]), "kubectl");
    }

    #[test]
    fn helm_leaves_the_objects_of_helm_controller_to_flux() {
        assert_eq!(deployer_of(&[("helm", 1)]), "helm");
        assert_eq!(deployer_of(&[("helm-controller", 1)]), "flux");
    }
}
