//! Finds the Helm template and the values keys, such as `image.tag`, that gave a field its value.
//!
//! Helm does not record this. So `run::charts` takes the chart and the values out of the release's record, and
//! [`ValuesFinder`] asks `deployers::helm::chart` about each field. That module runs the object's template with
//! placeholders for the values, and matches the output with the manifest that Helm rendered.

use std::cell::OnceCell;

use serde_json::Value;

use crate::deployers::helm::chart::{TracedObject, ValuesKey};
use crate::deployers::source::{ValuesContent, ValuesHolder, ValuesSource};
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::run::charts::ReleaseChart;
use crate::store::ReadResult;

/// A ConfigMap or Secret in a HelmRelease's `valuesFrom`. `None` for its `spec.values`.
pub type ValuesPlace = Option<ValuesHolder>;

/// Where in a Helm release one field comes from.
pub struct HelmSource {
    pub release: String,
    /// `Err` if the release could not be read.
    pub revision: ReadResult<u64>,
    /// The revision was read, and does not have the object.
    pub lacks_object: bool,
    /// The chart's name and version.
    pub chart: Option<String>,
    pub template: Option<String>,
    pub keys: Vec<ValuesKey>,
    /// For each of `keys`, the places of a HelmRelease that may set it. Empty for the release's own values.
    pub places: Vec<Vec<ValuesPlace>>,
}

impl HelmSource {
    /// The keys that the user set come first, unless that would reveal which part of a secret is the chart's default.
    pub fn likeliest_keys_first(&self, is_secret: bool) -> Vec<&ValuesKey> {
        let mut keys: Vec<_> = self.keys.iter().collect();
        keys.sort_by_key(|key| is_secret || !key.is_given);
        keys
    }

    pub fn places_of(&self, key: &ValuesKey) -> &[ValuesPlace] {
        let position = self.keys.iter().position(|other| other == key);
        position.and_then(|position| self.places.get(position)).map_or(&[], Vec::as_slice)
    }
}

/// Finds the values keys of the fields of one object.
pub struct ValuesFinder<'a> {
    id: &'a Identity,
    chart: &'a ReleaseChart,
    /// The object's template is run once, when the first field asks.
    traced: OnceCell<Option<TracedObject<'a>>>,
}

impl<'a> ValuesFinder<'a> {
    pub fn new(id: &'a Identity, chart: &'a ReleaseChart) -> Self {
        Self { id, chart, traced: OnceCell::new() }
    }

    fn traced(&self) -> Option<&TracedObject<'a>> {
        let chart: &'a ReleaseChart = self.chart;
        self.traced.get_or_init(|| chart.1.as_ref().ok()?.trace(self.id)).as_ref()
    }

    /// The keys that the value at `path` came from.
    fn keys(&self, path: &Path) -> Vec<ValuesKey> {
        self.traced().map(|traced| traced.keys(path)).unwrap_or_default()
    }

    /// `sources` gives the places from which a HelmRelease takes the values. It is called only if one of them matters.
    pub fn find<'s>(&self, path: &Path, sources: impl Fn() -> &'s [ValuesSource]) -> HelmSource {
        let (release, result) = self.chart;
        let (index, traced) = (result.as_ref().ok(), self.traced());

        let keys = self.keys(path);
        let places_of = |key: &ValuesKey| match index.and_then(|index| key.path.find(&index.chart.given_values)) {
            Some(given) => Some(places_that_set(&key.path, given, sources()))
                .filter(|places| places[..] != [None])
                .unwrap_or_default(),
            None => Vec::new(),
        };
        let places = keys.iter().map(places_of).collect();

        HelmSource {
            release: release.clone(),
            revision: result.as_ref().map(|index| index.chart.revision).map_err(Clone::clone),
            lacks_object: index.is_some() && traced.is_none(),
            chart: index.map(|index| format!("{}-{}", index.chart.name, index.chart.version)),
            template: traced.and_then(|traced| traced.rendered.template.clone()),
            keys,
            places,
        }
    }
}

/// The strongest source that has `key`, and any stronger one that was not read. `given` is the key's value in the
/// release's record.
fn places_that_set(key: &Path, given: &Value, sources: &[ValuesSource]) -> Vec<ValuesPlace> {
    let is_aimed_at_key =
        |source: &ValuesSource| matches!(&source.content, ValuesContent::OneKey(target) if key.starts_with(target));
    let mut places = Vec::new();

    for source in sources.iter().rev() {
        match &source.content {
            ValuesContent::Unread => places.push(source.holder.clone()),
            ValuesContent::OneKey(_) if is_aimed_at_key(source) => {
                return [places, vec![source.holder.clone()]].concat();
            }
            ValuesContent::OneKey(_) => {}
            ValuesContent::Values(values) => {
                let Some(value) = key.find(values) else { continue };
                // Flux lets a `targetPath` win over `spec.values` in some cases only, so the record has to tell.
                let has_rival = source.holder.is_none() && sources.iter().any(is_aimed_at_key);
                if !has_rival || value == given {
                    places.push(source.holder.clone());
                }
                if !has_rival || (value == given && key.len() == 1) {
                    return places;
                }
            }
        }
    }
    places
}
