//! The questions that a cluster and a set of files both answer.
//!
//! The result of fetching something that helps to explain an object, such as its Helm release or its autoscaler. Such a
//! read may fail without ending the run, so the result keeps "does not exist" apart from "could not be read".

mod batches;
pub mod cache;
pub mod cluster;
pub mod connection;
pub mod files;
mod live;
pub mod namespaces;
pub mod pipeline;
mod saved;
pub mod selection;

use std::collections::HashMap;
use std::ops::ControlFlow;

pub use self::batches::MOST_SINGLES;
use self::cache::Cache;
use self::cluster::DryRun;
use self::cluster::list::Query;
use self::files::dump::SeenObjects;
use self::files::sink::DocumentReceiver;
pub use self::live::LiveStore;
use self::pipeline::{Concurrency, Emit};
pub use self::saved::FileStore;
use crate::apply::dry_run::NoDryRun;
use crate::model::object::{Identity, Object};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::schema::Type;

/// Objects that have yet to be parsed or fetched, which is done on a worker's thread.
pub type Pending<'a> = Box<dyn FnOnce() -> Vec<Result<Object, Problem>> + Send + 'a>;

/// The kinds that an input's own CRDs define, by group and kind, and whether each has namespaces.
pub type NewKinds = HashMap<(String, String), bool>;

pub trait Store: Send + Sync {
    fn cache(&self) -> &Cache;

    fn concurrency(&self) -> Concurrency;

    /// Emits the objects that the run is about.
    fn select<'s>(&'s self, emit: Emit<Pending<'s>>) -> ControlFlow<()>;

    /// Once all have been emitted, what was named and does not exist.
    fn not_selected(&self) -> Vec<Problem>;

    /// Once all have been emitted, the named types of which the source cannot say that they have no objects.
    fn absent_types(&self) -> Vec<String> {
        Vec::new()
    }

    /// Gets ready to find the live objects of `manifests`, and says what it could not read.
    fn expect(&self, manifests: &[Object]) -> Result<Vec<Problem>, Vec<Problem>>;

    /// The live object of a manifest, which is given the namespace that it will have.
    fn counterpart(&self, manifest: &mut Object, new_kinds: &NewKinds) -> Result<Option<Object>, Problem>;

    /// An object as it is now, in the API version that `id` names.
    fn get(&self, id: &Identity) -> ReadResult<Object>;

    /// The same for what many objects may each ask for, which can be answered from one list of them all.
    fn look_up(&self, id: &Identity) -> ReadResult<Object> {
        self.get(id)
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>>;

    /// The same for a list that is too large to hold.
    fn walk(&self, api_version: &str, kind: &str, query: &Query, each: &mut dyn FnMut(Object)) -> ReadResult<()> {
        self.list(api_version, kind, query).map(|objects| objects.into_iter().for_each(each))
    }

    /// The API version in which to ask for a kind.
    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String>;

    fn schema(&self, api_version: &str, kind: &str) -> ReadResult<Type<'static>>;

    /// Best first.
    fn served_versions(&self, id: &Identity) -> ReadResult<Vec<String>>;

    fn plural(&self, id: &Identity) -> ReadResult<String>;

    fn dry_run(&self, id: &Identity, patch: &Patch) -> Result<DryRun, NoDryRun>;

    /// The source as a cluster, for what only a cluster can do.
    fn live(&self) -> Option<&LiveStore> {
        None
    }
}

/// Every object that `read` emits, once, and what could not be read.
pub fn read_all(read: impl FnOnce(DocumentReceiver) -> ControlFlow<()>) -> (Vec<Object>, Vec<Problem>) {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    let mut seen = SeenObjects::default();
    _ = read(&mut |document| {
        for object in document.parse() {
            match object {
                Ok(object) if seen.is_first(&object) => objects.push(object),
                Ok(_copy) => {}
                Err(problem) => problems.push(problem),
            }
        }
        ControlFlow::Continue(())
    });
    (objects, problems)
}

pub type ReadResult<T> = Result<T, ReadError>;

/// Why a read returned nothing. Only [`ReadError::Absent`] means that the thing does not exist.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadError {
    Absent,
    /// This source cannot tell: it is a set of files, or a cluster that does not serve the type.
    Unavailable,
    Forbidden(Problem),
    Failed(Problem),
}
