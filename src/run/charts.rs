//! Reads the chart that a Helm release was rendered from.

use std::sync::Arc;

use super::Run;
use super::context::ObjectContext;
use super::related_objects::RelatedObjects;
use crate::deployers::ReleaseReader;
use crate::deployers::helm::ReleaseName;
use crate::deployers::helm::chart::{ChartIndex, Renumbering};
use crate::model::object::Object;
use crate::store::ReadResult;

/// The name of a Helm release, and its chart if that could be read.
pub type ReleaseChart = (String, ReadResult<Arc<ChartIndex>>);

/// `None` if no Helm release deploys the object. Each chart is parsed once in a run.
pub fn read_chart(context: &ObjectContext) -> Option<ReleaseChart> {
    let name = context.deployer()?.helm_name()?;
    Some((name.name.clone(), chart_of(context.run, name, context)))
}

fn chart_of(run: &Run, name: &ReleaseName, reader: &dyn ReleaseReader) -> ReadResult<Arc<ChartIndex>> {
    run.store.cache().get(name.clone(), || {
        let chart = run.helm_storage().chart(name, &*reader.helm_revisions(name)?)?;
        Ok(Arc::new(ChartIndex::new(chart)))
    })
}

/// The revision of a Helm release that some manifests stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StandsFor {
    Deployed,
    Next,
}

/// Gives a manifest from `helm template` the revision's number, wherever the release's chart prints that.
pub fn renumber(run: &Run, manifest: &mut Object, name: &ReleaseName, stands_for: StandsFor) {
    if manifest.chart_file.is_none() {
        return;
    }
    let renumbering: ReadResult<Arc<Renumbering>> = run.store.cache().get((name.clone(), stands_for), || {
        let revisions = run.helm_revisions(name)?;
        let revision = match stands_for {
            StandsFor::Deployed => rendered_for(run, name, revisions.base.number, revisions.base.rolls_back_to),
            StandsFor::Next => revisions.newest().number.saturating_add(1),
        };
        Ok(Arc::new(Renumbering::to(revision, &*chart_of(run, name, run)?)))
    });
    if let Ok(renumbering) = renumbering {
        renumbering.apply_to(manifest);
    }
}

/// A rollback renders nothing. It copies the manifest of an earlier revision, which may be a rollback too.
fn rendered_for(run: &Run, name: &ReleaseName, number: u64, rolls_back_to: Option<u64>) -> u64 {
    let Some(mut copied) = rolls_back_to else { return number };
    for revision in run.helm_storage().history(name, None).unwrap_or_default().iter().rev() {
        if revision.number == copied {
            copied = revision.rolls_back_to.unwrap_or(copied);
        }
    }
    copied
}
