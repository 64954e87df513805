//! For each field of one object: whether its value comes from yet another, or why the trail ends here.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::{Value, json};

use super::facts::{Link, ObjectStep, Origin, OriginStep, Supply, TrailEnd};
use super::supply::{Suppliers, SupplyLine};
use super::visit::{Clue, Station, Turn, Visit};
use super::{lineage, scalers};
use crate::analysis::autoscaler::is_scale_field;
use crate::analysis::drift::BaselineKind;
use crate::apply::stored::{alias_of, string_data};
use crate::model::lookup::Lookup;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};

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
        let deployer = self.surroundings.deployer();
        let visit = Visit {
            station: self,
            object,
            manifest: manifest.as_deref(),
            stamps: deployer.map(|deployer| deployer.request(json!({"metadata": {}}))).unwrap_or_default(),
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
            let (id, rollout) = (self.object.id.clone(), lineage::rollout_of(self.object));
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
        let applier = self.station.surroundings.deployer().map(|deployer| deployer.manager().into());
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
        scalers::behind(&self.object.id, &clue.owners, clue.value, self.station.neighbours)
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
