//! Writes hand edits as Helm values. `deployers::helm::chart` names the keys behind a field, and renders the
//! chart with new values, to be sure of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::manifest;
use crate::commands::drift::changes::DriftChange;
use crate::deployers::helm::ReleaseName;
use crate::deployers::helm::chart::{ChartIndex, NoValues, ValuesEditor};
use crate::model::change::ChangeKind;
use crate::model::path::{Element, Path};
use crate::model::schema::Type;
use crate::run::charts::read_chart;
use crate::run::context::ObjectContext;
use crate::store::cache::lock;

/// The values of each release, with the edits that have been kept so far.
///
/// A values file holds a list whole, and two objects can be made from one list. So each object starts from the values
/// that the one before it left, and the objects take turns.
#[derive(Default)]
pub struct ReleaseValues {
    pub turn: Mutex<()>,
    changed: Mutex<BTreeMap<ReleaseName, ChangedValues>>,
}

#[derive(Clone)]
pub struct ChangedValues {
    chart: Arc<ChartIndex>,
    values: Value,
}

impl ChangedValues {
    /// A chart that prints `REPOSITORY:TAG` can print a digest only if the repository ends in its algorithm.
    pub fn splits_digest(&self) -> bool {
        let count = |values: &Value| values.to_string().matches("@sha256\"").count();
        count(&self.values) > count(self.chart.values())
    }
}

/// The values that keep some edits of one object.
pub struct ValuesDraft {
    pub changed: ChangedValues,
    /// The manifest that the chart renders with them.
    pub manifest: Value,
    /// For each change, why it has no values.
    pub refusals: Vec<Option<String>>,
}

impl ReleaseValues {
    /// `declared` is the manifest in the release's record. An error is the reason why no edit can be kept.
    pub fn draft(
        &self,
        context: &ObjectContext,
        release: &ReleaseName,
        declared: &Value,
        changes: &[&DriftChange],
        ty: Type,
    ) -> Result<ValuesDraft, String> {
        let live = &*context.object;
        let (_, index) = read_chart(context).ok_or("no Helm release deploys it")?;
        let index = index.map_err(|_| "the chart in its Helm release was not read")?;
        let traced = index.trace(&live.id);

        let values = lock(&self.changed).get(release).map_or(index.values(), |changed| &changed.values).clone();
        let edited = manifest::with_edits(declared, live, changes, ty);
        let mut editor =
            ValuesEditor::new(&index, values, &live.id, ty, [declared, &edited]).map_err(|why| describe(&why))?;

        let mut refusals = Vec::new();
        for change in changes {
            // An added item can be a declared one under another key.
            let source = match change.path().split_last() {
                Some((Element::Key(_), list)) if change.kind() == ChangeKind::Added => Path(list.to_vec()),
                _ => change.path().clone(),
            };
            let keys: Vec<_> = traced.iter().flat_map(|traced| traced.keys(&source)).map(|key| key.path).collect();
            refusals.push(editor.keep(change.path(), &keys).err().map(|why| describe(&why)));
        }

        let manifest = manifest::with_values_of(declared, &editor.rendered, live, changes, ty);
        Ok(ValuesDraft { changed: ChangedValues { chart: index.clone(), values: editor.values }, manifest, refusals })
    }

    pub fn commit(&self, release: &ReleaseName, changed: ChangedValues) {
        lock(&self.changed).insert(release.clone(), changed);
    }

    /// The values file of each release.
    pub fn files(&self) -> Vec<Value> {
        lock(&self.changed).values().map(ChangedValues::file).collect()
    }
}

impl ChangedValues {
    pub fn file(&self) -> Value {
        self.chart.values_file(&self.values)
    }
}

fn describe(why: &NoValues) -> String {
    match why {
        NoValues::InSubchart => "Helm's record has no templates of a subchart, so no key can be checked".into(),
        NoValues::NotRendered => "we do not render it from the chart as Helm did, so no key can be checked".into(),
        NoValues::NoKey => "the chart seems to have no key for it".into(),
        NoValues::AlsoChanges { key, other } => {
            format!("its key {key} also changes {other}. If you want that too, set the key yourself")
        }
        NoValues::Refused { key } => format!("the chart's schema or templates refuse the value that {key} would need"),
        NoValues::UnknownFunction { key, function } => {
            format!("its key is {key}, but the chart also gives that to {function}, which we cannot run")
        }
        NoValues::SchemaUnchecked { key } => {
            format!(
                "its key is {key}, but the chart's schema refers to other files or is invalid, so no value can be checked"
            )
        }
        NoValues::MustBeRemoved { key } => format!("a values file cannot say that: take {key} out of your values"),
    }
}
