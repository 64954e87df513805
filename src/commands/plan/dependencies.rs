//! What one object of a deploy depends on in the others. The server tries each object against the cluster as it is now,
//! but the real write comes after some of the others, and before the rest.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::dry_run::Dependency;
use crate::apply::rejection::Rejection;
use crate::deployers::hook::ReleaseAction;
use crate::deployers::{Deployer, WriteOrder, kubectl};
use crate::model::object::{Identity, Object};
use crate::model::references::{self, pod_template};
use crate::model::schema::Type;
use crate::model::value::{items, same};
use crate::run::manifests::{ManifestAndLive, Manifests};
use crate::run::{Run, autoscaler};

/// A group, a kind, a namespace and a name.
type ObjectName<'a> = (&'a str, &'a str, Option<&'a str>, &'a str);

/// The input, indexed for what objects depend on. Objects are given by their positions in it.
#[derive(Default)]
pub struct DependencyIndex<'a> {
    pairs: Vec<&'a ManifestAndLive>,
    by_name: HashMap<ObjectName<'a>, usize>,
    /// The HPAs, by the name of what they scale.
    autoscalers: HashMap<&'a str, Vec<&'a Object>>,
    /// The quotas and LimitRanges that are new or change, by namespace.
    changed_limits: HashMap<&'a str, Vec<usize>>,
    /// The Services that ask for each node port.
    wanted_ports: HashMap<u64, Vec<usize>>,
    /// The Service that has each node port, and that gives it up.
    freed_ports: HashMap<u64, usize>,
    /// The objects that are known not to exist until their turn. Saved objects cannot show that, and an object that is
    /// declared twice has two turns.
    new_objects: HashSet<usize>,
}

impl<'a> DependencyIndex<'a> {
    pub fn new(run: &Run, manifests: &'a Manifests) -> Self {
        let (mut index, pairs) = (Self::default(), Vec::from_iter(manifests.pairs()));

        for (position, pair) in pairs.iter().enumerate() {
            index.by_name.insert(name_of(&pair.manifest.id), position);
            if pair.live.is_none() && !run.is_offline() && !manifests.repeated.has(&pair.manifest.id) {
                index.new_objects.insert(position);
            }
            let scaled = pair.manifest.body["spec"]["scaleTargetRef"]["name"].as_str();
            if let Some(name) = scaled.filter(|_| pair.manifest.id.kind == "HorizontalPodAutoscaler") {
                index.autoscalers.entry(name).or_default().push(&pair.manifest);
            }
            if let Some(namespace) = pair.namespace().filter(|_| changes_limits(pair)) {
                index.changed_limits.entry(namespace).or_default().push(position);
            }
            for port in node_ports(&pair.manifest) {
                index.wanted_ports.entry(port).or_default().push(position);
            }
            index.freed_ports.extend(freed_ports(pair).into_iter().map(|port| (port, position)));
        }
        Self { pairs, ..index }
    }

    pub fn manifest_of(&self, id: &Identity) -> Option<&Object> {
        let by_name: &HashMap<ObjectName, usize> = &self.by_name;
        Some(&self.pairs[*by_name.get(&name_of(id))?].manifest)
    }

    pub fn autoscaler_of(&self, id: &Identity) -> Option<&Object> {
        let mut of_that_name = self.autoscalers.get(id.name.as_str())?.iter().copied();
        of_that_name.find(|one| one.id.namespace == id.namespace && autoscaler::targets(one, id))
    }

    pub fn of<'d>(
        &'d self,
        manifest: &'d Object,
        deployer: &'d dyn Deployer,
        action: ReleaseAction,
    ) -> Dependencies<'d> {
        let position = self.by_name.get(&name_of(&manifest.id)).copied().unwrap_or(self.pairs.len());
        let own_turn = (deployer.write_order(manifest, action), position);
        Dependencies { index: self, manifest, deployer, action, own_turn }
    }
}

/// The other objects of the input, as one manifest meets them.
pub struct Dependencies<'d> {
    index: &'d DependencyIndex<'d>,
    manifest: &'d Object,
    deployer: &'d dyn Deployer,
    action: ReleaseAction,
    own_turn: (WriteOrder, usize),
}

impl Dependencies<'_> {
    /// What the deploy writes first, with its name, so that the server's refusal for it would no longer hold.
    pub fn written_first(&self) -> Vec<(Dependency, String)> {
        // A tool that tries every object before it writes any meets the same refusals as we do.
        if self.deployer.release().is_some_and(|release| release.dry_runs_first()) {
            return Vec::new();
        }

        // A limit that is new can only refuse more.
        let limits = self.limits().filter(|position| self.index.pairs[*position].live.is_some()).map(|position| {
            let is_quota = self.id_at(position).kind == "ResourceQuota";
            (if is_quota { Dependency::Quota } else { Dependency::LimitRange }, position)
        });
        let freers = node_ports(self.manifest).into_iter().filter_map(|port| self.index.freed_ports.get(&port));
        let freers = freers.map(|position| (Dependency::NodePort, *position));

        let all = self.named().into_iter().chain(limits).chain(freers);
        let earlier = all.filter(|(_, position)| self.is_earlier(*position));
        earlier.map(|(dependency, position)| (dependency, self.id_at(position).name.clone())).collect()
    }

    /// A new or changed quota or LimitRange that the server has not held a new object to.
    pub fn unchecked_limit(&self) -> Option<Identity> {
        let is_limited = ["Pod", "PersistentVolumeClaim", "Service"].iter().any(|kind| self.manifest.id.is_core(kind));
        let applies = |limit: &&Identity| limit.kind != "LimitRange" || !self.manifest.id.is_core("Service");
        let earlier = self.limits().filter(|position| self.is_earlier(*position));
        earlier.map(|position| self.id_at(position)).find(applies).filter(|_| is_limited).cloned()
    }

    /// Why the write fails in the order of this deploy, if the input alone shows that.
    pub fn rejection(&self, live: Option<&Object>) -> Option<Rejection> {
        self.missing_namespace().or_else(|| self.missing_for_hook()).or_else(|| self.taken_port(live))
    }

    /// Other tools sort namespaces first, or can be told to create their own.
    fn missing_namespace(&self) -> Option<Rejection> {
        let name = self.manifest.id.namespace.as_deref().filter(|_| kubectl::apply_command(self.deployer).is_some())?;
        self.written_too_late(("", "Namespace", None, name))
    }

    /// The deploy waits for a hook's Pod, which cannot start without its account and its configuration.
    fn missing_for_hook(&self) -> Option<Rejection> {
        let runs_pod = matches!(self.manifest.id.kind.as_str(), "Pod" | "Job");
        self.deployer.hook(&self.manifest.body).filter(|_| runs_pod)?;
        let (spec, namespace) = (&pod_template(self.manifest)?["spec"], self.manifest.id.namespace.as_deref());

        let configuration = references::all(spec);
        let required = configuration.iter().filter(|one| !one.is_optional).map(|one| (one.kind, one.name.as_str()));
        let account = spec["serviceAccountName"].as_str().filter(|name| *name != "default");

        let mut needed = account.map(|name| ("ServiceAccount", name)).into_iter().chain(required);
        needed.find_map(|(kind, name)| self.written_too_late(("", kind, namespace, name)))
    }

    fn written_too_late(&self, name: ObjectName) -> Option<Rejection> {
        let position = *self.index.by_name.get(&name)?;
        let is_missing = self.index.new_objects.contains(&position) && !self.is_earlier(position);
        is_missing.then(|| Rejection::WrittenLater(self.id_at(position).clone()))
    }

    /// A Service that has its port already keeps it, and the server itself refuses the other.
    fn taken_port(&self, live: Option<&Object>) -> Option<Rejection> {
        let held = live.map(node_ports).unwrap_or_default();
        node_ports(self.manifest).into_iter().filter(|port| !held.contains(port)).find_map(|port| {
            let rival = self.index.wanted_ports.get(&port)?.iter().find(|position| self.is_earlier(**position))?;
            Some(Rejection::NodePortTaken { port, by: self.id_at(*rival).clone() })
        })
    }

    /// The objects of the input that the manifest names, and that the server looks up when it admits it.
    fn named(&self) -> Vec<(Dependency, usize)> {
        let (body, namespace) = (&self.manifest.body, self.manifest.id.namespace.as_deref());
        let (role_group, role_kind) =
            ("rbac.authorization.k8s.io", body["roleRef"]["kind"].as_str().unwrap_or_default());
        let role_namespace = namespace.filter(|_| role_kind == "Role");

        let find = |dependency, group, kind, namespace, name: &Value| {
            Some((dependency, *self.index.by_name.get(&(group, kind, namespace, name.as_str()?))?))
        };
        let found = [
            find(Dependency::Account, "", "ServiceAccount", namespace, &body["spec"]["serviceAccountName"]),
            find(
                Dependency::PriorityClass,
                "scheduling.k8s.io",
                "PriorityClass",
                None,
                &body["spec"]["priorityClassName"],
            ),
            find(Dependency::Role, role_group, role_kind, role_namespace, &body["roleRef"]["name"]),
        ];
        found.into_iter().flatten().collect()
    }

    /// The quotas and LimitRanges of the manifest's namespace that are new or change.
    fn limits(&self) -> impl Iterator<Item = usize> {
        let in_namespace = self.manifest.id.namespace.as_deref().and_then(|name| self.index.changed_limits.get(name));
        in_namespace.into_iter().flatten().copied()
    }

    fn id_at(&self, position: usize) -> &Identity {
        &self.index.pairs[position].manifest.id
    }

    fn is_earlier(&self, position: usize) -> bool {
        (self.deployer.write_order(&self.index.pairs[position].manifest, self.action), position) < self.own_turn
    }
}

fn name_of(id: &Identity) -> ObjectName<'_> {
    (id.group(), &id.kind, id.namespace.as_deref(), &id.name)
}

fn changes_limits(ManifestAndLive { manifest, live, .. }: &ManifestAndLive) -> bool {
    let is_limit = manifest.id.is_core("ResourceQuota") || manifest.id.is_core("LimitRange");
    let differs = |live: &Object| {
        let ty = Type::built_in(&live.id.api_version, &live.id.kind).field("spec");
        divergence(&bounds_of(manifest), &bounds_of(live), ty) != Divergence::Same
    };
    is_limit && live.as_ref().is_none_or(differs)
}

/// The server fills in a LimitRange's defaults from its bounds, so those would always seem to change.
fn bounds_of(limit: &Object) -> Value {
    let mut spec = limit.body["spec"].clone();
    let items = spec.get_mut("limits").and_then(Value::as_array_mut).into_iter().flatten();
    for item in items.filter_map(Value::as_object_mut) {
        item.retain(|key, _| !key.starts_with("default"));
    }
    spec
}

fn has_node_ports(object: &Object) -> bool {
    object.id.is_core("Service") && matches!(object.body["spec"]["type"].as_str(), Some("NodePort" | "LoadBalancer"))
}

fn node_ports(object: &Object) -> Vec<u64> {
    let ports = items(&object.body["spec"]["ports"]).filter(|_| has_node_ports(object));
    ports.filter_map(|port| port["nodePort"].as_u64()).filter(|port| *port > 0).collect()
}

/// A node port that is only left out of a manifest stays. It goes with its type, or when another takes its place.
fn freed_ports(ManifestAndLive { manifest, live, .. }: &ManifestAndLive) -> Vec<u64> {
    let Some(live) = live.as_ref().filter(|live| live.id.is_core("Service")) else { return Vec::new() };
    let (spec, wanted) = (&manifest.body["spec"], node_ports(manifest));

    let is_left_out = |held: &Value| {
        items(&spec["ports"]).any(|port| same(&port["port"], &held["port"]) && port["nodePort"].is_null())
    };
    let freed = items(&live.body["spec"]["ports"]).filter(|held| !has_node_ports(manifest) || !is_left_out(held));
    freed.filter_map(|held| held["nodePort"].as_u64()).filter(|port| !wanted.contains(port)).collect()
}
