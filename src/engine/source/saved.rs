//! Objects that were saved to files.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::shelves::Shelves;
use super::{NewKinds, Pending, Source, read_all};
use crate::apply::forecast::Unasked;
use crate::cluster::{DryRun, Query};
use crate::engine::pipeline::{Emit, Pace};
use crate::engine::selection::Selection;
use crate::input::dump::Dump;
use crate::model::labels::LabelSelector;
use crate::model::object::{Identity, Namesakes, Object};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::schema::Type;

pub struct SavedSource {
    selection: Selection,
    dump: Dump,
    shelves: Shelves,
    labels: LabelSelector,
    /// Whether each target has matched an object.
    matched: Vec<AtomicBool>,
    /// The same, leaving the namespace and the labels aside.
    present: Vec<AtomicBool>,
    /// For manifests to be paired with, by namespace. Without manifests the files are only streamed.
    held: OnceLock<HashMap<Namesakes, BTreeMap<Option<String>, Object>>>,
}

impl SavedSource {
    pub fn new(selection: Selection) -> Result<Self, Problem> {
        let [matched, present] = [(); 2].map(|()| selection.targets.iter().map(|_| AtomicBool::new(false)).collect());
        let (dump, labels) = (Dump::new(&selection.saved, selection.recursive), selection.label_selector()?);
        Ok(Self { selection, dump, shelves: Shelves::default(), labels, matched, present, held: OnceLock::new() })
    }

    fn is_selected(&self, object: &Object) -> bool {
        let Selection { targets, namespace, all_namespaces, .. } = &self.selection;
        for (target, present) in targets.iter().zip(&self.present) {
            if !present.load(Ordering::Relaxed) && target.means(&object.id) {
                present.store(true, Ordering::Relaxed);
            }
        }

        let is_elsewhere =
            namespace.as_ref().zip(object.id.namespace.as_ref()).is_some_and(|(wanted, own)| wanted != own);
        if (is_elsewhere && !all_namespaces) || !self.labels.matches(&object.body["metadata"]["labels"]) {
            return false;
        }

        let mut is_meant = targets.is_empty();
        for (_, matched) in targets.iter().zip(&self.matched).filter(|(target, _)| target.means(&object.id)) {
            matched.store(true, Ordering::Relaxed);
            is_meant = true;
        }
        is_meant
    }
}

impl Source for SavedSource {
    fn pace(&self) -> Pace {
        Pace::parsing()
    }

    fn select<'s>(&'s self, emit: Emit<Pending<'s>>) -> ControlFlow<()> {
        self.dump.read_batches(&mut |batch| emit(Box::new(move || batch.parse(|object| self.is_selected(object)))))
    }

    fn not_selected(&self) -> Vec<Problem> {
        let unmatched =
            self.selection.targets.iter().zip(&self.matched).filter(|(_, matched)| !matched.load(Ordering::Relaxed));
        unmatched.filter(|(target, _)| target.name.is_some()).map(|(target, _)| target.not_in_input()).collect()
    }

    /// Whoever saved the files may have left the type out.
    fn absent_types(&self) -> Vec<String> {
        let targets = self.selection.targets.iter().zip(&self.present);
        let absent = targets.filter(|(target, present)| target.name.is_none() && !present.load(Ordering::Relaxed));
        absent.map(|(target, _)| target.term.clone()).collect()
    }

    fn expect(&self, _: &[Object]) -> Result<Vec<Problem>, Vec<Problem>> {
        let (objects, problems) = read_all(|emit| self.dump.read(emit));
        // An object that is missing only because its file is damaged must not pass for deleted.
        if objects.is_empty() && !problems.is_empty() {
            return Err(problems);
        }

        let mut held = HashMap::<_, BTreeMap<_, _>>::new();
        for object in objects {
            held.entry(object.id.namesakes()).or_default().insert(object.id.namespace.clone(), object);
        }
        self.held.get_or_init(|| held);
        Ok(problems)
    }

    fn counterpart(&self, manifest: &mut Object, _: &NewKinds) -> Result<Option<Object>, Problem> {
        let namespace = self.selection.namespace_for(&manifest.id)?;
        manifest.set_namespace(namespace.as_deref());
        let Some(by_namespace) = self.held.get().and_then(|held| held.get(&manifest.id.namesakes())) else {
            return Ok(None);
        };

        let live = match namespace {
            Some(_) => by_namespace.get(&namespace).or(by_namespace.get(&None)),
            None if by_namespace.len() > 1 => {
                let message = format!("the input has {} in several namespaces", manifest.id.reference());
                return Err(Problem::new(message).hint("pick one with -n"));
            }
            None => by_namespace.values().next(),
        };
        if let Some(live) = live {
            manifest.set_namespace(live.id.namespace.as_deref());
        }
        Ok(live.cloned())
    }

    fn get(&self, id: &Identity) -> Reading<Object> {
        self.shelves.get(id, &self.dump)
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> Reading<Vec<Object>> {
        self.shelves.list(api_version, kind, query, &self.dump)
    }

    /// A list of saved objects goes by the group alone.
    fn version_of(&self, group: &str, kind: &str) -> Reading<String> {
        let saved = self.list(&format!("{group}/"), kind, &Query::default())?;
        saved.into_iter().next().map(|object| object.id.api_version).ok_or(Miss::OutOfReach)
    }

    fn schema(&self, _: &str, _: &str) -> Reading<Type<'static>> {
        Err(Miss::OutOfReach)
    }

    fn served_versions(&self, _: &Identity) -> Reading<Vec<String>> {
        Err(Miss::OutOfReach)
    }

    fn plural(&self, _: &Identity) -> Reading<String> {
        Err(Miss::OutOfReach)
    }

    fn dry_run(&self, _: &Identity, _: &Patch) -> Result<DryRun, Unasked> {
        Err(Unasked::Offline)
    }
}
