//! The kinds of release that `--for` can name.

use std::rc::Rc;

use serde_json::Value;

use super::keeping::{IgnoreSyntax, SourceFormat};
use super::release::{Release, ReleaseId};
use super::{ReleaseReader, TOOLS};
use crate::model::object::{Object, split_api_version};
use crate::store::Store;

pub type AnyRelease = Rc<dyn Release>;

/// A Helm release, an Application, a Kustomization or a HelmRelease. A [`Tool`](super::Tool) lists those that it has.
pub struct ReleaseKind {
    /// What `--for` takes before the slash. We print the first, and the others are short names and plurals.
    pub names: &'static [&'static str],
    /// The `kind` of its releases' ids.
    pub(super) kind: &'static str,
    /// `None` if its releases are Helm's records, and no resources of their own.
    pub(super) api_version: Option<&'static str>,
    /// Where its tool keeps releases by default.
    pub usual_namespace: Option<&'static str>,
    /// What a release's manifests are made from, given the body of its resource or else null.
    pub(super) source_format: fn(&Value) -> SourceFormat,
    pub(super) ignore_syntax: Option<&'static IgnoreSyntax>,
    /// Whether deleting a release's resource, given by its body, also deletes what it has deployed.
    pub(super) deletes_objects: fn(&Value) -> bool,
    /// Reads one release. A read that fails shows in [`Release::state`].
    pub(super) open: fn(&ReleaseId, &dyn ReleaseReader) -> AnyRelease,
}

impl ReleaseKind {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TOOLS.iter().flat_map(|tool| tool.release_kinds).copied()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|kind| kind.names.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    pub fn of(id: &ReleaseId) -> &'static Self {
        Self::all().find(|kind| kind.kind == id.kind).expect("every id is made by a tool that lists its kind")
    }

    /// Whether the object is a release's resource whose deletion takes the release's objects with it.
    pub fn deletes_objects_with(object: &Object) -> bool {
        let is_of = |kind: &&Self| {
            kind.kind == object.id.kind
                && kind.api_version.is_some_and(|own| split_api_version(own).0 == object.id.group())
        };
        Self::all().find(is_of).is_some_and(|kind| (kind.deletes_objects)(&object.body))
    }

    /// Its name in a sentence.
    pub fn title(&self) -> &'static str {
        if self.has_resources() { self.kind } else { "Helm release" }
    }

    pub fn has_resources(&self) -> bool {
        self.api_version.is_some()
    }

    /// It goes by the cached discovery, so that a cluster without the tool costs no request.
    pub fn may_be_installed(&self, store: &dyn Store) -> bool {
        let group = split_api_version(self.api_version.unwrap_or_default()).0;
        let catalog = store.live().and_then(|live| live.cluster.catalog().ok());
        catalog.is_none_or(|catalog| !catalog.versions_of(group, self.kind).is_empty())
    }

    /// Whether its tool has an entry in the object.
    pub fn has_written(&self, object: &Object) -> bool {
        let mut tools = TOOLS.iter().filter(|tool| tool.release_kinds.iter().any(|kind| kind.kind == self.kind));
        tools.any(|tool| object.entries.iter().any(|entry| tool.is_own_name(&entry.owner.manager)))
    }

    pub fn id(&self, namespace: Option<&str>, name: &str) -> ReleaseId {
        let namespace = namespace.map(String::from);
        ReleaseId { kind: self.kind, namespace, name: name.into(), api_version: self.api_version }
    }

    pub fn open(&self, id: &ReleaseId, reader: &dyn ReleaseReader) -> AnyRelease {
        (self.open)(id, reader)
    }
}

impl dyn Release + '_ {
    pub fn source_format(&self) -> SourceFormat {
        (ReleaseKind::of(self.id()).source_format)(self.resource().map_or(&Value::Null, |resource| &resource.body))
    }

    pub fn ignore_syntax(&self) -> Option<&'static IgnoreSyntax> {
        ReleaseKind::of(self.id()).ignore_syntax
    }
}
