//! Reads the audit logs that the user names, once for all objects of a run, and indexes the writes by the object that
//! they were made to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::Run;
use crate::audit::read::{self, ReadProgress};
use crate::audit::write::{LogSpan, LoggedObject, LoggedWrite, WHOLE_COLLECTION};
use crate::audit::{AuditLog, LogCoverage, WriteFilter, WriteQuery};
use crate::deployers::helm::{Revision, is_record_name};
use crate::model::catalog::built_in_resource;
use crate::model::object::{Identity, Object};
use crate::output::notice::Notice;

/// By name, then by namespace, which is empty for an object with none.
type WritesByName = HashMap<String, HashMap<String, Vec<LoggedWrite>>>;

/// The wanted writes of the audit logs, by object.
#[derive(Default)]
pub struct AuditIndex {
    writes: WritesByName,
    /// The time for which it has every wanted write. `None` without a log.
    pub coverage: Option<LogCoverage>,
    pub damaged_lines: usize,
}

impl AuditIndex {
    /// With a `query`, it keeps only the writes that were asked for and those that explain them. It shows its progress,
    /// and reports the files that failed. The caller reports damaged lines in its notes.
    pub fn read(logs: &[PathBuf], run: &Run, is_wanted: WriteFilter, query: Option<WriteQuery>) -> Self {
        if logs.is_empty() {
            return Self::default();
        }

        let show_progress = |ReadProgress { bytes, total, is_second_pass }| {
            run.reporter.progress(Some(Notice::ReadingAuditLog { bytes, total, is_second_pass }));
        };
        let log = read::read(logs, is_wanted, query, &show_progress);
        run.reporter.progress(None);

        log.failures.iter().for_each(|problem| run.problem(problem.clone()));
        if !log.other_files.is_empty() {
            run.reporter.notice(Notice::NotAuditLogs { files: log.other_files.clone() });
        }
        Self::of(log)
    }

    /// Reads the writes to these objects, and to Helm's records.
    pub fn read_for(objects: &[Object], logs: &[PathBuf], run: &Run) -> Self {
        if logs.is_empty() || objects.is_empty() {
            return Self::default();
        }
        let index = ObjectIndex::new(objects, run);
        Self::read(
            logs,
            run,
            &|write| index.position(write.object).is_some() || is_record_name(&write.object.name),
            None,
        )
    }

    pub fn span(&self) -> Option<LogSpan> {
        self.coverage.as_ref().map(|coverage| coverage.span)
    }

    fn of(log: AuditLog) -> Self {
        let mut writes = WritesByName::new();
        for mut write in log.writes {
            let by_namespace = writes.entry(write.object.name.clone()).or_default();
            let writes = by_namespace.entry(namespace_of(&write.object).unwrap_or_default().into());
            // Most objects have one write, and a vector would start with room for four.
            let writes = writes.or_insert_with(|| Vec::with_capacity(1));

            let previous = writes.iter().rfind(|other| other.object.resource == write.object.resource);
            let since_previous = previous.map(|other| other.received.as_second()..=write.received.as_second());
            let between = log.coverage.as_ref().zip(since_previous);
            write.follows_gap = between.is_some_and(|(coverage, seconds)| !coverage.covers(&seconds));
            writes.push(write);
        }
        Self { writes, coverage: log.coverage, damaged_lines: log.damaged_lines }
    }

    /// Oldest first. They include the deletions of its namespace and of its collection.
    pub fn writes_to(&self, id: &Identity, run: &Run) -> Vec<&LoggedWrite> {
        let indexed = ObjectIndexEntry::new(id, run);
        let is_named_by_kind = |logged: &LoggedObject| logged.group == id.group() && logged.resource == id.kind;
        let has_type = |write: &&LoggedWrite| indexed.is_of_type(&write.object) || is_named_by_kind(&write.object);

        let mut writes: Vec<_> = self.named(&id.name, id.namespace.as_deref()).filter(has_type).collect();
        if id.name != WHOLE_COLLECTION {
            let namespace = id.namespace.as_deref().unwrap_or_default();
            writes.extend(self.named(WHOLE_COLLECTION, Some(namespace)).filter(has_type));
        }
        if let Some(namespace) = &id.namespace {
            writes.extend(self.named(namespace, Some("")).filter(|write| write.is_wide_deletion()));
        }

        writes.sort_by_key(|write| write.received);
        writes
    }

    /// A saved object can lack its namespace, and is then looked for in all.
    fn named(&self, name: &str, namespace: Option<&str>) -> impl Iterator<Item = &LoggedWrite> + use<'_> {
        let by_place: Vec<_> = match (self.writes.get(name), namespace) {
            (None, _) => Vec::new(),
            (Some(by_namespace), Some(namespace)) => by_namespace.get(namespace).into_iter().collect(),
            (Some(by_namespace), None) => by_namespace.values().collect(),
        };
        by_place.into_iter().flatten()
    }

    /// Frees the memory that an object's history took.
    pub fn forget_parsed_bodies(&mut self, id: &Identity) {
        let namespace = id.namespace.as_deref().unwrap_or_default();
        let writes = self.writes.get_mut(&id.name).and_then(|by_namespace| by_namespace.get_mut(namespace));
        for write in writes.into_iter().flatten() {
            write.request.forget_parsed();
            write.response.forget_parsed();
        }
    }

    /// The write that created a Helm revision's record. A reinstalled release reuses record names, so the time must
    /// match too.
    pub fn creation_of(&self, revision: &Revision) -> Option<&LoggedWrite> {
        let record = &revision.record;
        let writes = self.writes.get(&record.name)?.get(record.namespace.as_deref()?)?;
        let start = revision.started.as_second();

        let is_at_start = |write: &LoggedWrite| write.seconds().any(|second| (start - 1..=start + 1).contains(&second));
        writes
            .iter()
            .rfind(|write| write.verb == "create" && record.has_plural(&write.object.resource) && is_at_start(write))
    }

    /// Every object that was written to, in order.
    pub fn objects(&self, run: &Run) -> Vec<Identity> {
        let mut last_writes = BTreeMap::new();
        for write in self.writes.values().flat_map(HashMap::values).flatten() {
            let LoggedObject { group, resource, namespace, name } = &write.object;
            let last = last_writes.entry((namespace, group, resource, name)).or_insert(write);
            if write.subresource.is_none() && write.has_body() && (write.verb != "patch" || write.response.is_logged())
            {
                *last = write;
            }
        }
        last_writes.into_values().map(|write| identity_of(write, run)).collect()
    }
}

/// Whether a write to this subresource is a change worth showing. Nobody declares status, and most other subresources,
/// such as `exec`, store nothing.
pub fn changes_object(subresource: Option<&str>) -> bool {
    matches!(subresource, None | Some("scale" | "ephemeralcontainers" | "resize" | "eviction"))
}

fn namespace_of(logged: &LoggedObject) -> Option<&str> {
    logged.namespace.as_deref().filter(|namespace| !namespace.is_empty() && !logged.is_namespace())
}

/// The object of a write. If neither the server, our table nor a logged body names its kind, the plural stands in.
fn identity_of(write: &LoggedWrite, run: &Run) -> Identity {
    let LoggedObject { group, resource: plural, name, .. } = &write.object;
    let served = || {
        let catalog = run.store.live()?.cluster.catalog().ok()?;
        catalog.resources.iter().find(|one| one.group() == group && one.plural == *plural).cloned()
    };

    let (api_version, kind) = match served().or_else(|| built_in_resource(group, plural).cloned()) {
        Some(resource) => (resource.api_version, resource.kind),
        None => type_in_body(write).unwrap_or_else(|| {
            let api_version = if group.is_empty() { "v1".into() } else { format!("{group}/") };
            (api_version, plural.clone())
        }),
    };
    Identity { api_version, kind, namespace: namespace_of(&write.object).map(String::from), name: name.clone() }
}

/// The `apiVersion` and `kind` of the object, if the request or the response holds it.
fn type_in_body(write: &LoggedWrite) -> Option<(String, String)> {
    let mut bodies = [&write.response, &write.request].into_iter().filter_map(|body| body.parse());
    let body = bodies.find(|body| write.subresource.is_none() && body["metadata"]["name"] == *write.object.name)?;
    Some((body["apiVersion"].as_str()?.into(), body["kind"].as_str()?.into()))
}

struct ObjectIndexEntry<'a> {
    id: &'a Identity,
    /// `None` for a saved object, because files do not have it.
    plural: Option<String>,
}

/// A set of objects, by name and namespace, for picking their writes out of a log.
pub struct ObjectIndex<'a>(HashMap<&'a str, ObjectsByNamespace<'a>>);

/// Each object has its position among those that were indexed.
type ObjectsByNamespace<'a> = HashMap<&'a str, Vec<(usize, ObjectIndexEntry<'a>)>>;

impl<'a> ObjectIndex<'a> {
    pub fn new(objects: impl IntoIterator<Item = &'a Object>, run: &Run) -> Self {
        let mut index = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for (position, Object { id, .. }) in objects.into_iter().enumerate() {
            let same_name = index.entry(id.name.as_str()).or_default();
            let indexed = (position, ObjectIndexEntry::new(id, run));
            same_name.entry(id.namespace.as_deref().unwrap_or_default()).or_default().push(indexed);
        }
        Self(index)
    }

    /// An object with no namespace matches in any, because a Namespace is logged as being in itself.
    pub fn position(&self, logged: &LoggedObject) -> Option<usize> {
        let same_name = self.0.get(logged.name.as_str())?;
        let namespaces = logged.namespace.as_deref().filter(|name| !name.is_empty()).into_iter().chain([""]);
        let mut candidates = namespaces.filter_map(|namespace| same_name.get(namespace)).flatten();

        candidates.find(|(_, one)| one.is_of_type(logged)).map(|(position, _)| *position)
    }
}

impl<'a> ObjectIndexEntry<'a> {
    /// A live object's type is known already, so this sends no request.
    fn new(id: &'a Identity, run: &Run) -> Self {
        Self { id, plural: run.store.plural(id).ok() }
    }

    fn is_of_type(&self, logged: &LoggedObject) -> bool {
        let has_plural =
            self.plural.as_ref().map_or_else(|| self.id.has_plural(&logged.resource), |own| *own == logged.resource);
        has_plural && self.id.group() == logged.group
    }
}
