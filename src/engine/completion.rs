//! What a shell can offer. A prompt has no place for an error, so whatever fails offers nothing.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::run::ConfigFile;
use super::selection::Selection;
use super::source::{LiveSource, SavedSource, Source};
use crate::analysis::ownership::Ownership;
use crate::analysis::selection::tails;
use crate::analysis::subject::Subject;
pub use crate::cluster::KubeconfigNames;
use crate::cluster::{Cluster, ConnectionFlags, Query, Settings};
use crate::input::files;
use crate::model::config::reclassify;
use crate::model::entry::labels;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::report::{Aim, Secrets, Wording};
use crate::tools::Catalogued;

/// Managers and paths are gathered from this many objects at most.
const SAMPLE: usize = 50;

/// Values and their descriptions.
pub type Offers = BTreeMap<String, String>;

pub struct Completer {
    pub connection: ConnectionFlags,
    /// What has been typed so far.
    pub selection: Selection,
    pub config: Option<ConfigFile>,
}

impl Completer {
    pub fn kubeconfig(&self) -> Option<KubeconfigNames> {
        KubeconfigNames::load(&self.connection, files::read_value).ok()
    }

    fn live(&self) -> Option<LiveSource> {
        let settings = Settings::load(self.connection.clone(), files::read_value).ok()?;
        Some(LiveSource::new(Cluster::new(settings, |_| {}).ok()?, self.selection.clone()))
    }

    pub fn types(&self) -> Option<Offers> {
        let catalog = self.live()?.cluster.catalog().ok()?;
        let readable = catalog.preferred().into_iter().filter(|resource| resource.supports("get"));
        Some(readable.map(|resource| (resource.name(), resource.kind.clone())).collect())
    }

    pub fn names_of(&self, term: &str) -> Option<Vec<String>> {
        let live = self.live()?;
        let query = Query { metadata_only: true, ..live.query.clone() };
        let (objects, _) = live.cluster.list_all(live.cluster.resolve(term).ok()?.first()?, &query).ok()?;
        Some(objects.into_iter().map(|object| object.id.name).collect())
    }

    pub fn managers(&self) -> Option<Offers> {
        let config = self.config.as_ref().and_then(|file| file.read().ok()).unwrap_or_default();
        let mut objects = self.sample()?;
        objects.iter_mut().for_each(|object| reclassify(object, &config.managers));

        let entries = objects.into_iter().flat_map(|object| object.entries);
        Some(entries.map(|entry| (entry.owner.manager.clone(), entry.owner.description().into())).collect())
    }

    pub fn paths(&self) -> Option<Offers> {
        self.spellings(|_, whole| vec![whole])
    }

    /// Those of a path with a hidden step could give it away.
    pub fn tails(&self) -> Option<Offers> {
        self.spellings(|path, whole| tails(path).filter(|_| whole == path.to_string()).map(String::from).collect())
    }

    /// `spell` is given each field's path, and that as it may be printed.
    fn spellings(&self, spell: impl Fn(&Path, String) -> Vec<String>) -> Option<Offers> {
        let (mut offers, aim) = (Offers::new(), Aim::default());
        for object in self.sample()? {
            let subject = Subject::new(object.into());
            let (tree, wording) =
                (Ownership::of(&subject), Wording::new(&subject.object, Vec::new(), Secrets::Hidden, &aim));
            tree.fields(|path, node| {
                for spelling in spell(path, wording.whole_path(path)) {
                    offers.insert(spelling, labels(&tree.owners(&node.owners)));
                }
            });
        }
        Some(offers)
    }

    fn sample(&self) -> Option<Vec<Object>> {
        let source: Box<dyn Source> = if self.selection.is_offline() {
            Box::new(SavedSource::new(self.selection.clone()).ok()?)
        } else {
            Box::new(self.live()?)
        };

        let mut objects = Vec::new();
        _ = source.select(&mut |pending| {
            objects.extend(pending().into_iter().flatten());
            if objects.len() < SAMPLE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Some(objects)
    }
}
