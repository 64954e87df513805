//! Finds the Helm template and the values keys, such as `image.tag`, that gave a field its value.
//!
//! Helm does not record this. So [`read_chart`] takes the chart and the values out of the release's record, and
//! [`ValuesFinder`] asks `deployers::helm::chart` about each field. That module runs the object's template with
//! placeholders for the values, and matches the output with the manifest that Helm rendered.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::deployers::ReleaseReader;
use crate::deployers::helm::chart::{ChartIndex, TracedObject, ValuesKey};
use crate::deployers::helm::{self, ReleaseName};
use crate::deployers::release::Release;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::{ReadError, ReadResult};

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
    /// The ConfigMaps and Secrets in a HelmRelease's `valuesFrom` that may set the keys.
    pub values_from: Vec<Identity>,
}

impl HelmSource {
    /// The keys that the user set come first, unless that would reveal which part of a secret is the chart's default.
    pub fn likeliest_keys_first(&self, is_secret: bool) -> Vec<&ValuesKey> {
        let mut keys: Vec<_> = self.keys.iter().collect();
        keys.sort_by_key(|key| is_secret || !key.is_given);
        keys
    }
}

/// The name of a Helm release, and its chart if that could be read.
pub type ReleaseChart = (String, ReadResult<Arc<ChartIndex>>);

/// The chart of the Helm release that deploys the object. `None` if none does. Each is parsed once in a run.
pub fn read_chart(context: &ObjectContext) -> Option<ReleaseChart> {
    let name = context.deployer()?.helm_name()?;
    let chart = context.run.store.cache().get(name.clone(), || parse_chart(context, name));
    Some((name.name.clone(), chart))
}

fn parse_chart(context: &ObjectContext, name: &ReleaseName) -> ReadResult<Arc<ChartIndex>> {
    let unreadable = || ReadError::Failed(Problem::new(format!("the chart of release {} cannot be read", name.name)));
    let chart = helm::read_chart(&*context.helm_revisions(name)?).ok_or_else(unreadable)?;
    Ok(Arc::new(ChartIndex::new(chart)))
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

    /// `installer` is the GitOps release that deploys the object, if there is one.
    pub fn find(&self, path: &Path, installer: Option<&dyn Release>) -> HelmSource {
        let (release, result) = self.chart;
        let index = result.as_ref().ok();
        let traced = self.traced.get_or_init(|| index?.trace(self.id)).as_ref();

        let keys = traced.map(|traced| traced.keys(path)).unwrap_or_default();
        let values_from = match (installer, keys.iter().rfind(|key| key.is_given)) {
            (Some(installer), Some(key)) => installer.values_from(&key.path),
            _ => Vec::new(),
        };

        HelmSource {
            release: release.clone(),
            revision: result.as_ref().map(|index| index.chart.revision).map_err(Clone::clone),
            lacks_object: index.is_some() && traced.is_none(),
            chart: index.map(|index| format!("{}-{}", index.chart.name, index.chart.version)),
            template: traced.and_then(|traced| traced.rendered.template.clone()),
            keys,
            values_from,
        }
    }
}
