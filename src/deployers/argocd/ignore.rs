//! The `ignoreDifferences` rules about one object: those of its Application, and those in `argocd-cm`, which hold for
//! every Application. They hide fields from Argo CD's diff, and change a sync only if it is told to respect them.

use std::collections::BTreeMap;

use serde_json::Value;
use wildmatch::WildMatch;

use super::jq::JqPath;
use super::tracking::TRACKING_LABEL;
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::simulation::Simulation;
use crate::apply::typed;
use crate::apply::validation::ValidationError;
use crate::deployers::added_metadata::LABELS;
use crate::deployers::json::strings;
use crate::model::change::ChangeKind;
use crate::model::edit;
use crate::model::entry::fields_of;
use crate::model::field_set::FieldSet;
use crate::model::object::{Identity, LAST_APPLIED_PATH, Object};
use crate::model::path::Path;
use crate::model::schema::Type;
use crate::model::value::items;

/// The key in `argocd-cm` that holds the settings of every kind. It is the older form.
const ALL_CUSTOMIZATIONS: &str = "resource.customizations";
/// Followed by `GROUP_KIND`, `KIND` or `all`.
const RULES_OF_KIND: &str = "resource.customizations.ignoreDifferences.";

#[derive(Default)]
pub struct IgnoreRules {
    /// Argo CD removes these one after the other, so an index may shift.
    places: Vec<Places>,
    managers: Vec<String>,
    /// There is a jq expression that we cannot evaluate.
    pub has_unknown_expression: bool,
}

enum Places {
    Pointer(String),
    Jq(JqPath),
}

impl IgnoreRules {
    /// `settings` is the body of `argocd-cm`. Either body is null if it was not read.
    ///
    /// Follows `NewIgnoreNormalizer` and `HasIgnoreDifference` in util/argo.
    pub fn about(id: &Identity, application: &Value, settings: &Value) -> Self {
        let mut rules = Self::default();
        for rule in items(&application["spec"]["ignoreDifferences"]).filter(|rule| is_about(rule, id)) {
            rules.add_places(rule);
            rules.add_managers(rule);
        }

        for (key, text) in rules_by_kind(&settings["data"]) {
            let (group, kind) = key.split_once('/').unwrap_or(("", &key));
            if !is_of_kind(group, kind, id) {
                continue;
            }
            let rule = serde_saphyr::from_str(&text).unwrap_or_default();
            rules.add_places(&rule);
            // Managers are looked up by the exact key, so they are missed under a bare kind or a pattern.
            if key == "*/*" || key == format!("{}/{}", id.group(), id.kind) {
                rules.add_managers(&rule);
            }
        }
        rules
    }

    fn add_places(&mut self, rule: &Value) {
        self.places.extend(strings(&rule["jsonPointers"]).map(|pointer| Places::Pointer(pointer.into())));
        for expression in strings(&rule["jqPathExpressions"]) {
            match JqPath::parse(expression) {
                Some(path) => self.places.push(Places::Jq(path)),
                None => self.has_unknown_expression = true,
            }
        }
    }

    fn add_managers(&mut self, rule: &Value) {
        self.managers.extend(strings(&rule["managedFieldsManagers"]).map(String::from));
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.managers.is_empty()
    }

    /// What a sync sends if it respects the rules. The ignored fields are removed from the manifest, which then gets
    /// the patch that would put them back into the live object. For a custom resource that patch holds whole lists, so
    /// one ignored field keeps the list around it as it is.
    ///
    /// Follows `normalizeTargetResources` in controller/sync.go.
    pub fn with_live_values(&self, manifest: &Value, simulation: &Simulation) -> Result<Value, ValidationError> {
        let (live, ty) = (simulation.state(), simulation.ty());
        let [mut bare_live, bare_manifest] = self.without_ignored(live, manifest, ty);

        // The part of the manifest that we have not seen may declare any of the managers' fields.
        if !simulation.has_whole_manifest() {
            for path in self.fields_of_managers(live).leaves().iter().filter(|path| !path.is_key_field()) {
                edit::put(&mut bare_live, path, None);
            }
        }

        // Argo CD takes this label for what is left of an older way of tracking, and ignores it too.
        let label = Path::of(&["metadata", LABELS, TRACKING_LABEL]);
        if label.find(manifest).is_none() {
            edit::put(&mut bare_live, &label, None);
        }

        let patch = ClientPatch::three_way(PatchKind::for_type(ty), &live.body, &live.body, &bare_live, ty)?;
        patch.apply_to(&bare_manifest, ty)
    }

    /// Whether Argo CD sees no difference between the live object and what an apply would make of it.
    pub fn hide_changes(&self, live: &Object, applied: &Value, ty: Type) -> bool {
        let [before, after] = self.without_ignored(live, applied, ty);
        let mut deltas = typed::compare(&before, &after, ty).into_iter();
        deltas.all(|delta| delta.change.path.is(&LAST_APPLIED_PATH) || delta.change.path.is_status())
    }

    fn fields_of_managers(&self, live: &Object) -> FieldSet {
        fields_of(live.entries_where(|owner| self.managers.contains(&owner.manager)))
    }

    /// A manager's field is ignored only where both sides have it, with different values.
    fn without_ignored(&self, live: &Object, wanted: &Value, ty: Type) -> [Value; 2] {
        let mut sides = [live.body.clone(), wanted.clone()];

        let owned = self.fields_of_managers(live);
        let changes = typed::leaf_changes(&live.body, wanted, ty);
        for change in changes.filter(|change| change.kind == ChangeKind::Changed && owned.contains(&change.path)) {
            sides.iter_mut().for_each(|side| edit::put(side, &change.path, None));
        }

        for side in &mut sides {
            self.places.iter().for_each(|places| places.remove_from(side));
        }
        sides
    }
}

impl Places {
    fn remove_from(&self, body: &mut Value) {
        match self {
            Self::Pointer(pointer) => edit::remove_at_pointer(body, pointer),
            Self::Jq(path) => path.pointers(body).iter().rev().for_each(|one| edit::remove_at_pointer(body, one)),
        }
    }
}

/// The rules of `argocd-cm` as YAML, by `GROUP/KIND` or `KIND`. Follows `GetResourceOverrides` in util/settings.
fn rules_by_kind(data: &Value) -> BTreeMap<String, String> {
    let older = data[ALL_CUSTOMIZATIONS].as_str().and_then(|text| serde_saphyr::from_str::<Value>(text).ok());
    let older = older.iter().filter_map(Value::as_object).flatten();
    let older = older.map(|(key, settings)| (key.clone(), &settings["ignoreDifferences"]));

    let newer = data.as_object().into_iter().flatten().filter_map(|(key, text)| {
        let kind = key.strip_prefix(RULES_OF_KIND)?;
        Some((if kind == "all" { "*/*".into() } else { kind.replace('_', "/") }, text))
    });
    older.chain(newer).filter_map(|(key, text)| Some((key, text.as_str()?.into()))).collect()
}

fn is_about(rule: &Value, id: &Identity) -> bool {
    let field = |key: &str| rule[key].as_str().unwrap_or_default();
    let namespace = id.namespace.as_deref().unwrap_or_default();

    is_of_kind(field("group"), field("kind"), id)
        && ["", &id.name].contains(&field("name"))
        && ["", namespace].contains(&field("namespace"))
}

fn is_of_kind(group: &str, kind: &str, id: &Identity) -> bool {
    WildMatch::new(group).matches(id.group()) && WildMatch::new(kind).matches(&id.kind)
}
