//! Reads the chart that an object's Helm release was rendered from.

use std::sync::Arc;

use super::context::ObjectContext;
use super::related_objects::RelatedObjects;
use crate::deployers::ReleaseReader;
use crate::deployers::helm::ReleaseName;
use crate::deployers::helm::chart::ChartIndex;
use crate::store::ReadResult;

/// The name of a Helm release, and its chart if that could be read.
pub type ReleaseChart = (String, ReadResult<Arc<ChartIndex>>);

/// `None` if no Helm release deploys the object. Each chart is parsed once in a run.
pub fn read_chart(context: &ObjectContext) -> Option<ReleaseChart> {
    let name = context.deployer()?.helm_name()?;
    let chart = context.run.store.cache().get(name.clone(), || parse_chart(context, name));
    Some((name.name.clone(), chart))
}

fn parse_chart(context: &ObjectContext, name: &ReleaseName) -> ReadResult<Arc<ChartIndex>> {
    let chart = context.run.helm_storage().chart(name, &*context.helm_revisions(name)?)?;
    Ok(Arc::new(ChartIndex::new(chart)))
}
