//! Where objects come from. [`Store`] hides whether that is a cluster ([`LiveStore`]) or saved files ([`FileStore`]).
//!
//! A store emits the objects that the user selected, and answers side reads: requests for other things that explain an
//! object, such as its Helm release or its autoscaler. A side read may fail without ending the run, so [`ReadError`]
//! keeps "does not exist" apart from "could not be read".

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

pub use self::batches::MAX_SINGLE_GETS;
use self::cache::Cache;
use self::cluster::{DryRun, Query};
pub use self::live::LiveStore;
use self::pipeline::{Concurrency, Emit};
pub use self::saved::FileStore;
use crate::apply::dry_run::NoDryRun;
use crate::model::object::{Identity, Object};
use crate::model::patch::Patch;
use crate::model::problem::Problem;
use crate::model::schema::Type;

/// The questions that a cluster and a set of files both answer.
pub trait Store: Send + Sync {
    /// Emits the objects that the user selected.
    fn select<'s>(&'s self, emit: Emit<PendingObjects<'s>>) -> ControlFlow<()>;

    /// How many threads should work on those objects.
    fn concurrency(&self) -> Concurrency;

    /// After [`Self::select`], an error for each object or namespace that the user named and that does not exist.
    fn missing_targets(&self) -> Vec<Problem>;

    /// After [`Self::select`], the named types that saved files lack. Files cannot show that the cluster had none.
    fn absent_types(&self) -> Vec<String> {
        Vec::new()
    }

    /// Prepares for [`Self::live_object_of`]. Returns what could not be read, as `Err` if no manifest can be paired.
    fn prefetch(&self, manifests: &[Object]) -> Result<Vec<Problem>, Vec<Problem>>;

    /// The live object of a manifest. It also sets the manifest's namespace to the one that it would be applied in.
    fn live_object_of(&self, manifest: &mut Object, new_kinds: &NewKinds) -> Result<Option<Object>, Problem>;

    /// Prepares for [`Self::get_listed`].
    fn prefetch_listed(&self, _ids: &[Identity]) -> Result<(), Problem> {
        Ok(())
    }

    /// An object that a release lists. It changes `id` to the API version and the scope that the store has for its kind.
    fn get_listed(&self, id: &mut Identity) -> ReadResult<Object>;

    /// An object as it is now, in the API version that `id` names.
    fn get(&self, id: &Identity) -> ReadResult<Object>;

    /// Like [`Self::get`], for a kind that many objects may ask for. The answer can come from one cached list.
    fn get_batched(&self, id: &Identity) -> ReadResult<Object> {
        self.get(id)
    }

    fn list(&self, api_version: &str, kind: &str, query: &Query) -> ReadResult<Vec<Object>>;

    /// Like [`Self::list`], for a list that is too large to hold in memory.
    fn list_each(&self, api_version: &str, kind: &str, query: &Query, each: &mut dyn FnMut(Object)) -> ReadResult<()> {
        self.list(api_version, kind, query).map(|objects| objects.into_iter().for_each(each))
    }

    /// The API version in which to ask for a kind.
    fn version_of(&self, group: &str, kind: &str) -> ReadResult<String>;

    /// The one place to keep an answer that many objects share.
    fn cache(&self) -> &Cache;

    /// The store as a cluster. `None` for files.
    fn live(&self) -> Option<&LiveStore> {
        None
    }
}

/// The questions that only a cluster answers. For files they are [`ReadError::Unavailable`].
impl dyn Store + '_ {
    pub fn schema(&self, api_version: &str, kind: &str) -> ReadResult<Type<'static>> {
        self.live().ok_or(ReadError::Unavailable)?.schema(api_version, kind)
    }

    /// The API versions of the object's kind, preferred first.
    pub fn served_versions(&self, id: &Identity) -> ReadResult<Vec<String>> {
        self.live().ok_or(ReadError::Unavailable)?.served_versions(id)
    }

    pub fn plural(&self, id: &Identity) -> ReadResult<String> {
        self.live().ok_or(ReadError::Unavailable)?.plural(id)
    }

    pub fn dry_run(&self, id: &Identity, patch: &Patch) -> Result<DryRun, NoDryRun> {
        self.live().ok_or(NoDryRun::Offline)?.dry_run(id, patch)
    }
}

/// Objects that have yet to be parsed or fetched. A worker thread calls it.
pub type PendingObjects<'a> = Box<dyn FnOnce() -> Vec<Result<Object, Problem>> + Send + 'a>;

/// The kinds that the manifests' own CRDs define, by group and kind, and whether each is namespaced.
pub type NewKinds = HashMap<(String, String), bool>;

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
