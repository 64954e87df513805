//! One object on a trail, and what every rule asks about a field of it.
//!
//! For each field of one object: whether its value comes from yet another, or why the trail ends here.
//!
//! Compares a field with what its object's deployer declares.
//!
//! Compares a field with the template that a controller made its object from.
//!
//! The HPA and the KEDA ScaledObject behind a count of replicas.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::{Value, json};

use super::controllers::{self, Lineage, Parent};
use super::neighbours::Neighbours;
use super::server_set;
use super::source::{Suppliers, SupplyLine};
use super::{Declaration, Link, ObjectStep, Origin, OriginStep, StrayValue, Supply, TrailEnd, Unwritten};
use crate::apply::defaults::compare::{Similarity, similarity};
use crate::apply::defaults::{LiveField, alias_of, means_unset_at, string_data};
use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{Baseline, BaselineKind, Cause, Drift, DriftChange};
use crate::deployers::KnownManager;
use crate::deployers::source::is_origin_annotation;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::ownership::Ownership;
use crate::model::path::{Element, Path};
use crate::model::value;
use crate::run::autoscaler::{is_scale_field, is_switched_off};
use crate::run::related_objects::RelatedObjects;

pub struct Station<'a> {
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: &'a Drift,
    /// Those that an audit log shows to have changed the object.
    pub webhooks: &'a [MutatingWebhook],
    /// How the trail came here. `None` for the object that was asked about.
    pub link: Option<Link>,
    /// The objects before this one.
    pub passed: &'a [Identity],
    pub related_objects: &'a dyn RelatedObjects,
    pub neighbours: &'a dyn Neighbours,
}

/// What the fields of one object share.
pub struct Visit<'a> {
    pub station: &'a Station<'a>,
    pub object: &'a Object,
    pub manifest: Option<&'a Value>,
    /// What the deployer adds to any manifest.
    pub added_metadata: Value,
    /// It can cost a request.
    pub lineage: &'a OnceCell<Lineage>,
    pub supply_line: SupplyLine<'a>,
    pub lookup: Lookup<'a>,
}

/// A field, and the steps that its trail has gained here.
pub struct Clue<'a> {
    pub path: &'a Path,
    pub value: Option<&'a Value>,
    pub owners: Owners,
    /// A map or item, whose contents have trails of their own.
    pub is_container: bool,
    pub is_unowned: bool,
    pub steps: Vec<OriginStep>,
}

pub enum Turn {
    End(TrailEnd),
    To(Link, Arc<Object>, Path),
}

impl<'a> Visit<'a> {
    /// A path from another object can go on inside a value that is atomic here.
    pub(super) fn clue(&self, path: &'a Path) -> Clue<'a> {
        let tree = self.station.tree;
        let exact = tree.node(path);
        let around = (1..path.len()).rev().find_map(|length| tree.node(&path[..length]));
        let node = exact.or(around.filter(|node| !node.is_container()));

        let mut owners = node.map(|node| tree.owners(&node.owners)).unwrap_or_default();
        if owners.is_empty() {
            owners = string_data::appliers_of(self.object, path);
        }
        let is_tracked = !self.object.entries.is_empty() && node.is_some_and(|node| tree.is_certain_of(node));

        Clue {
            path,
            value: exact.and_then(|node| node.value.as_deref()).or_else(|| self.lookup.find(&self.object.body, path)),
            is_container: exact.is_some_and(|node| node.is_container()),
            is_unowned: is_tracked && owners.is_empty() && !node.is_some_and(|node| node.is_container()),
            owners,
            steps: Vec::new(),
        }
    }

    pub(super) fn edits_by_hand(&self, owner: &Owner) -> bool {
        (owner.class() == Class::Manual && !owner.creates())
            || self.station.related_objects.detection().is_hand_apply(owner, self.object)
    }

    pub(super) fn deployer_among<'o>(&self, owners: &'o Owners) -> Option<&'o Arc<Owner>> {
        let deployer = self.station.related_objects.deployer()?;
        owners.iter().filter(|owner| deployer.wrote(owner)).max_by_key(|owner| owner.applies())
    }

    pub(super) fn lineage(&self) -> &'a Lineage {
        self.lineage.get_or_init(|| Lineage::of(self.object, self.station.neighbours))
    }

    /// Whether the live value is what the server makes of `written`. What admission adds to it gains a step.
    pub(super) fn is_made_from(&self, written: &Value, clue: &mut Clue) -> bool {
        let Some(live) = clue.value else { return false };
        if clue.is_container || value::same(written, live) {
            return true;
        }

        if let Some(causes) = server_set::additions(self.object, clue.path, Some(written), self.station.neighbours) {
            let step = |cause: Unwritten| OriginStep::Unwritten { is_guess: cause.is_unconfirmed(), cause };
            clue.steps.extend(causes.into_iter().map(step));
            return true;
        }
        similarity(written, live, self.station.tree.ty.at(clue.path)) == Similarity::Same
    }

    pub(super) fn declared(&self, path: &Path) -> Option<&'a Value> {
        let stored_as = string_data::stored_as(&self.object.id, path);
        self.lookup.find(self.manifest?, stored_as.as_ref().unwrap_or(path))
    }

    fn field<'l>(&'l self, clue: &Clue<'l>) -> Option<LiveField<'a, 'l>> {
        let (object, ty) = (self.object, self.station.tree.ty);
        Some(LiveField { object, ty, lookup: &self.lookup, path: clue.path, value: clue.value? })
    }

    pub(super) fn cause(&self, clue: &Clue) -> Option<Unwritten> {
        server_set::cause(&self.field(clue)?, self.station.neighbours)
    }

    pub(super) fn is_limited(&self, clue: &Clue) -> bool {
        self.field(clue).is_some_and(|field| server_set::is_from_limit_range(&field))
    }

    pub(super) fn by_admission(&self, clue: &mut Clue) -> TrailEnd {
        let causes: Vec<_> = self.station.webhooks.iter().cloned().map(Unwritten::Webhook).collect();
        if let [only] = &causes[..] {
            return unwritten_end(clue, only.clone(), true);
        }
        if causes.is_empty() {
            return unwritten_end(clue, Unwritten::Admission, true);
        }

        clue.steps.extend(causes.into_iter().map(|cause| OriginStep::Unwritten { cause, is_guess: true }));
        TrailEnd::Unwritten(Unwritten::Admission)
    }
}

pub fn unwritten_end(clue: &mut Clue, cause: Unwritten, is_guess: bool) -> TrailEnd {
    clue.steps.push(OriginStep::Unwritten { cause: cause.clone(), is_guess: is_guess || cause.is_unconfirmed() });
    TrailEnd::Unwritten(cause)
}

/// What one object says of one field.
pub enum Onward {
    Ends(Box<Origin>),
    Leads { steps: Vec<OriginStep>, link: Link, object: Arc<Object>, path: Path },
}

impl Station<'_> {
    pub fn onward(&self, paths: &[Path]) -> Vec<Onward> {
        let object = self.tree.object;
        // A file may be newer than what was applied, so it does not say where a live value is from.
        let applied = self.baseline.filter(|baseline| baseline.kind() != BaselineKind::File);
        let manifest = applied.and_then(|baseline| baseline.declared.as_deref());
        let manifest = manifest.map(|manifest| string_data::folded(&object.id, manifest));

        let paths: Vec<_> = paths.iter().map(|path| self.as_written(path, manifest.as_deref())).collect();

        let (suppliers, lineage) = (Suppliers::of(self.neighbours), OnceCell::new());
        let deployer = self.related_objects.deployer();
        let visit = Visit {
            station: self,
            object,
            manifest: manifest.as_deref(),
            added_metadata: deployer.map(|deployer| deployer.request(json!({"metadata": {}}))).unwrap_or_default(),
            lineage: &lineage,
            supply_line: SupplyLine::new(object, &suppliers, self.neighbours),
            lookup: Lookup::default(),
        };
        paths.iter().map(|path| visit.onward(path)).collect()
    }

    /// The server keeps a field's deprecated alias equal to it, so the alias comes from wherever the field does.
    fn as_written(&self, path: &Path, manifest: Option<&Value>) -> Path {
        let mut written = path.clone();
        if let Some(name @ "serviceAccountName") = alias_of(self.tree.ty, path)
            && manifest.and_then(|manifest| path.find(manifest)).is_none()
            && !self.tree.owners_at(path).iter().any(|owner| owner.applies())
        {
            written.splice(path.len() - 1.., [Element::field(name)]);
        }
        written
    }
}

impl<'a> Visit<'a> {
    fn onward(&self, path: &'a Path) -> Onward {
        let mut clue = self.clue(path);
        if let Some(link) = self.station.link {
            let (id, rollout) = (self.object.id.clone(), controllers::rollout_of(self.object));
            let step = ObjectStep { link, id, path: Some(path.clone()), rollout, owners: clue.owners.clone() };
            clue.steps.push(OriginStep::Object(step));
        }

        match self.turn(&mut clue) {
            Turn::To(link, object, path) => Onward::Leads { steps: clue.steps, link, object, path },
            Turn::End(end) => {
                let supply = self.supply(&clue, &end);
                Onward::Ends(Box::new(Origin { steps: clue.steps, holder: self.object.id.clone(), end, supply }))
            }
        }
    }

    fn turn(&self, clue: &mut Clue<'a>) -> Turn {
        if clue.path.is_status() {
            return Turn::End(TrailEnd::Status);
        }
        if let Some(turn) = self.through_reference(clue) {
            return turn;
        }
        if !clue.owners.is_empty() && clue.owners.iter().all(|owner| self.edits_by_hand(owner)) {
            return Turn::End(TrailEnd::HandEdit(self.stray_value(clue)));
        }
        if let Some(end) = self.autoscaled(clue) {
            return Turn::End(end);
        }

        // What nobody owns was in no controller's request.
        let is_made_here = clue.is_unowned || clue.value.is_none() || self.is_deployed_from_source(clue);
        let through_controller = if is_made_here { None } else { self.through_controller(clue) };
        through_controller.unwrap_or_else(|| Turn::End(self.by_deployer(clue)))
    }

    fn is_deployed_from_source(&self, clue: &Clue) -> bool {
        self.supply_line.is_known() && self.deployer_among(&clue.owners).is_some()
    }

    fn supply(&self, clue: &Clue, end: &TrailEnd) -> Supply {
        let path = clue.path;
        let is_followed = matches!(end, TrailEnd::Declared);
        let supply = if is_followed { self.supply_line.whole(path) } else { self.supply_line.near(path) };

        let controller = self.object.controller_id().filter(|_| !is_followed && !self.supply_line.is_known());
        let applier = self.station.related_objects.deployer().map(|deployer| deployer.manager().into());
        let autoscaler = if matches!(end, TrailEnd::HandEdit(_)) { self.scalers(clue).pop() } else { None };
        Supply { controller, autoscaler, applier, ..supply }
    }

    fn through_reference(&self, clue: &mut Clue) -> Option<Turn> {
        let (id, key) = reference(&self.object.id, clue.path, clue.value?).filter(|_| self.station.link.is_none())?;
        let path = Path::of(&["data", key]);

        let end = match self.station.neighbours.get(&id) {
            Ok(holder) if path.find(&holder.body).is_some() => return Some(Turn::To(Link::Reference, holder, path)),
            Ok(_) => TrailEnd::MissingKey(id.clone()),
            Err(miss) => TrailEnd::Unread(id.clone(), miss),
        };
        let step = ObjectStep { link: Link::Reference, id, path: Some(path), rollout: None, owners: Vec::new() };
        clue.steps.push(OriginStep::Object(step));
        Some(Turn::End(end))
    }

    /// An autoscaler overrides whoever wrote the count, so it is the place to change it even before it has acted.
    fn autoscaled(&self, clue: &mut Clue) -> Option<TrailEnd> {
        let scalers = self.scalers(clue);
        let outermost = scalers.last()?.clone();
        clue.steps.extend(scalers.into_iter().map(OriginStep::Autoscaler));
        Some(TrailEnd::Autoscaled(outermost))
    }

    fn scalers(&self, clue: &Clue) -> Vec<Identity> {
        let is_made_by_deployment = self.object.id.kind == "ReplicaSet" && self.object.controller_id().is_some();
        if !is_scale_field(clue.path, &clue.owners) || is_made_by_deployment {
            return Vec::new();
        }
        behind(&self.object.id, &clue.owners, clue.value, self.station.neighbours)
    }
}

/// The ConfigMap or Secret that a variable takes its value from, and the key.
fn reference<'v>(user: &Identity, path: &Path, selector: &'v Value) -> Option<(Identity, &'v str)> {
    let [.., Element::Field(parent), Element::Field(last)] = &path[..] else { return None };
    let kind = match (parent.as_str(), last.as_str()) {
        ("valueFrom", "configMapKeyRef") => "ConfigMap",
        ("valueFrom", "secretKeyRef") => "Secret",
        _ => return None,
    };

    let (namespace, name) = (user.namespace.clone(), selector["name"].as_str()?.into());
    Some((Identity { api_version: "v1".into(), kind: kind.into(), namespace, name }, selector["key"].as_str()?))
}

impl<'a> Visit<'a> {
    pub(super) fn by_deployer(&self, clue: &mut Clue) -> TrailEnd {
        let deployer = self.deployer_among(&clue.owners).cloned();
        if deployer.is_some() && self.is_stamp(clue.path) {
            return TrailEnd::Stamp;
        }

        let declared = self.declared(clue.path);
        if declared.is_some_and(|declared| self.is_made_from(declared, clue)) {
            return TrailEnd::Declared;
        }
        if clue.value.is_none() {
            return if deployer.is_some() { TrailEnd::Declared } else { TrailEnd::Unexplained(self.stray_value(clue)) };
        }

        // An Update entry also owns the defaults that its write brought about, and an Apply entry only what was sent.
        let is_stated = declared.is_some_and(|declared| !means_unset_at(self.station.tree.ty, clue.path, declared));
        let may_be_unwritten = !is_stated && !clue.owners.iter().any(|owner| owner.applies());
        if let Some(cause) = may_be_unwritten.then(|| self.cause(clue)).flatten()
            && (clue.owners.is_empty() || matches!(cause, Unwritten::Default))
        {
            let is_certain = clue.is_unowned || (deployer.is_some() && self.manifest.is_some());
            // Scaling from 0 leaves no owner either.
            return unwritten_end(clue, cause, !is_certain || is_scale_field(clue.path, &clue.owners));
        }

        match deployer {
            Some(_) if self.manifest.is_none() || clue.is_container => TrailEnd::Declared,
            Some(_) if self.was_changed_on_its_way(clue.path) => self.by_admission(clue),
            Some(_) => TrailEnd::Unexplained(self.stray_value(clue)),
            None => self.by_others(clue),
        }
    }

    fn is_stamp(&self, path: &Path) -> bool {
        let is_stamped = path.len() > 2 && path.find(&self.added_metadata).is_some();
        is_stamped || path.is(&LAST_APPLIED_PATH) || is_origin_annotation(path)
    }

    fn was_changed_on_its_way(&self, path: &Path) -> bool {
        self.station.drift.change_containing(path).is_some_and(|change| change.cause == Some(Cause::ProbablyAdmission))
    }

    fn by_others(&self, clue: &mut Clue) -> TrailEnd {
        // No apply can have released a field of a Pod that a controller made.
        let is_made_pod = self.object.id.is_core("Pod") && self.object.controller_id().is_some();

        if clue.is_unowned && (is_made_pod || !self.station.webhooks.is_empty()) {
            self.by_admission(clue)
        } else if clue.is_unowned {
            TrailEnd::Unexplained(self.stray_value(clue))
        } else if clue.owners.iter().all(|owner| owner.class() == Class::Placeholder) {
            TrailEnd::Untracked
        } else if clue.owners.iter().all(|owner| owner.creates()) {
            TrailEnd::CreatedByHand(clue.owners.clone())
        } else {
            TrailEnd::OtherWriter(self.stray_value(clue))
        }
    }

    pub(super) fn stray_value(&self, clue: &Clue) -> Box<StrayValue> {
        let (declaration, declared) = self.declaration(clue);
        // The report hides what the asked object keeps secret, and knows nothing of an object that it refers to.
        let is_shown = self.station.link != Some(Link::Reference) && !clue.is_container;

        Box::new(StrayValue {
            writers: clue.owners.clone(),
            declaration,
            declared: declared.filter(|_| is_shown).map(|value| (clue.path.clone(), value.clone())),
            change: self.station.drift.change_containing(clue.path).map(DriftChange::without_values),
        })
    }

    fn declaration(&self, clue: &Clue) -> (Declaration, Option<&'a Value>) {
        if let Some(baseline) = self.station.baseline {
            let declared = match (self.manifest, &baseline.declared) {
                (Some(_), _) => Some(self.declared(clue.path)),
                (None, file) => file.as_deref().map(|file| self.lookup.find(file, clue.path)),
            };
            let has_field = declared.map(|declared| declared.is_some());
            return (Declaration::Manifest(baseline.source.clone(), has_field), declared.flatten());
        }

        let parent = if clue.owners.is_empty() { None } else { Some(self.lineage()) };
        let Some(Lineage::Parent(parent)) = parent else { return (Declaration::None, None) };
        let Some(counterpart) = parent.counterpart(&self.object.id, clue.path) else {
            return (Declaration::None, None);
        };
        let in_template = self.lookup.find(&parent.object.body, &counterpart.path);
        (Declaration::Template(parent.object.id.clone(), in_template.is_some()), in_template)
    }
}

impl<'a> Visit<'a> {
    /// `None` where no controller gave the object this field.
    pub(super) fn through_controller(&self, clue: &mut Clue<'a>) -> Option<Turn> {
        let (id, end) = match self.lineage() {
            Lineage::Root => return None,
            Lineage::Parent(parent) if self.has_passed(&parent.object.id) => {
                return Some(Turn::End(TrailEnd::Cycle(parent.object.id.clone())));
            }
            Lineage::Parent(parent) => return self.through_template(clue, parent),
            Lineage::Foreign(id) if self.has_passed(id) => return Some(Turn::End(TrailEnd::Cycle(id.clone()))),
            _ if !self.is_of_maker(clue) => return None,
            Lineage::Foreign(id) => (id, TrailEnd::OtherController(id.clone())),
            Lineage::Unread(id, miss) => (id, TrailEnd::Unread(id.clone(), miss.clone())),
            Lineage::Replaced(id) => (id, TrailEnd::OwnerReplaced(id.clone())),
        };

        let step = ObjectStep { link: Link::Controller, id: id.clone(), path: None, rollout: None, owners: Vec::new() };
        clue.steps.push(OriginStep::Object(step));
        Some(Turn::End(end))
    }

    fn has_passed(&self, id: &Identity) -> bool {
        self.station.passed.iter().chain([&self.object.id]).any(|passed| id.declares(passed))
    }

    /// Whether the field can be from whoever made the object for its owner, and is not known to be another's.
    fn is_of_maker(&self, clue: &Clue) -> bool {
        let signs = [Path::of(&["metadata", "ownerReferences"]), Path::of(&["spec", "accessModes"])];
        let entries = self.object.entries.iter();
        let mut makers = entries.filter(|entry| signs.iter().any(|sign| !entry.fields.at(sign).is_empty())).peekable();

        clue.owners.is_empty() || makers.peek().is_none() || makers.any(|maker| clue.owners.contains(&maker.owner))
    }

    fn through_template(&self, clue: &mut Clue<'a>, parent: &'a Parent) -> Option<Turn> {
        let generated = Turn::End(TrailEnd::Generated(parent.workload()));
        let Some(counterpart) = parent.counterpart(&self.object.id, clue.path) else {
            return self.is_of_maker(clue).then_some(generated);
        };

        let in_template = self.lookup.find(&parent.object.body, &counterpart.path);
        if in_template.is_some_and(|written| self.is_made_from(written, clue)) {
            return Some(Turn::To(Link::Controller, parent.object.clone(), counterpart.path));
        }
        if !self.is_of_maker(clue) {
            return None;
        }
        if in_template.is_none()
            && let Some(cause) = self.cause(clue)
        {
            // A controller that sends the field may have chosen it, and a template that has changed may have had it.
            let is_default = matches!(cause, Unwritten::Default);
            if is_default || clue.owners.is_empty() || self.is_limited(clue) {
                return Some(Turn::End(unwritten_end(clue, cause, counterpart.can_be_outdated)));
            }
        }

        let is_pod_admitted =
            self.object.id.is_core("Pod") && in_template.is_some() && !is_set_for_daemons(clue, parent);
        if counterpart.can_be_outdated && !controllers::is_generated_key(clue.path) {
            Some(Turn::End(TrailEnd::Outdated(parent.object.id.clone())))
        } else if clue.owners.is_empty() {
            Some(Turn::End(TrailEnd::Untracked))
        } else if is_pod_admitted {
            Some(Turn::End(self.by_admission(clue)))
        } else {
            Some(generated)
        }
    }
}

/// A DaemonSet's controller adds tolerations to each Pod, and ties it to its node.
fn is_set_for_daemons(clue: &Clue, parent: &Parent) -> bool {
    parent.workload().kind == "DaemonSet" && matches!(clue.path.name_at(1), Some("tolerations" | "affinity"))
}

const SCALED_OBJECT: &str = "ScaledObject";
const KEDA_VERSION: &str = "keda.sh/v1alpha1";

/// From the scaled object outwards. A ScaledObject works through an HPA of its own, except while it is paused.
fn behind(scaled: &Identity, owners: &Owners, count: Option<&Value>, neighbours: &dyn Neighbours) -> Vec<Identity> {
    if let Some(autoscaler) = neighbours.horizontal_autoscaler() {
        let scaled_object = autoscaler.controller_id().filter(|owner| owner.kind == SCALED_OBJECT);
        // KEDA itself scales to 0 and back.
        let active = (!is_switched_off(&autoscaler, count)).then_some(autoscaler.id);
        return active.into_iter().chain(scaled_object).collect();
    }

    // Scaling can leave no owner, and so can the default.
    let is_by_program = owners.iter().all(|owner| owner.writes("scale") && owner.class() != Class::Manual);
    let may_be_default = owners.is_empty() && count.is_none_or(|count| count == 1);
    if !is_by_program || may_be_default {
        return Vec::new();
    }
    let scaled_objects = neighbours.list(KEDA_VERSION, SCALED_OBJECT).unwrap_or_default();
    scaled_objects.iter().find(|one| scales(one, scaled)).map(|one| one.id.clone()).into_iter().collect()
}

fn scales(scaled_object: &Object, id: &Identity) -> bool {
    let target = &scaled_object.body["spec"]["scaleTargetRef"];
    target["name"] == *id.name && target["kind"].as_str().unwrap_or("Deployment") == id.kind
}
