//! Reads the audit logs that the user names, once for all objects of a run, and indexes the writes by the object that
//! they were made to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;

use super::Run;
use crate::audit::write::{LogSpan, LoggedObject, LoggedWrite};
use crate::audit::{AuditLog, LogCoverage, WriteFilter, read};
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
    /// Leaves out the writes from before `since`. It shows its progress, and reports the files that failed. The caller
    /// reports damaged lines in its notes.
    pub fn read(logs: &[PathBuf], run: &Run, since: Option<Timestamp>, is_wanted: WriteFilter) -> Self {
        if logs.is_empty() {
            return Self::default();
        }

        let show_progress = |bytes| run.reporter.progress(Some(Notice::ReadingAuditLog { bytes }));
        let log = read::read(logs, &|write| Some(write.received) >= since && is_wanted(write), &show_progress);
        run.reporter.progress(None);

        log.failures.iter().for_each(|problem| run.problem(problem.clone()));
        if !log.other_files.is_empty() {
            run.reporter.notice(Notice::NotAuditLogs { files: log.other_files.clone() });
        }
        Self::of(log, since)
    }

    /// Reads the writes to these objects, and to Helm's records.
    pub fn read_for(objects: &[Object], logs: &[PathBuf], run: &Run) -> Self {
        if logs.is_empty() || objects.is_empty() {
            return Self::default();
        }
        let index = ObjectIndex::new(objects, run);
        Self::read(logs, run, None, &|write| index.contains(write.object) || is_record_name(&write.object.name))
    }

    pub fn span(&self) -> Option<LogSpan> {
        self.coverage.as_ref().map(|coverage| coverage.span)
    }

    fn of(log: AuditLog, since: Option<Timestamp>) -> Self {
        let mut writes = WritesByName::new();
        for write in log.writes {
            let by_namespace = writes.entry(write.object.name.clone()).or_default();
            by_namespace.entry(namespace_of(&write.object).unwrap_or_default().into()).or_default().push(write);
        }
        let span =
            log.span.map(|span| LogSpan { first: since.map_or(span.first, |from| from.max(span.first)), ..span });
        let coverage = span.map(|span| LogCoverage::new(span, &log.minutes, log.damaged_lines > 0));
        Self { writes, coverage, damaged_lines: log.damaged_lines }
    }

    /// Oldest first. A saved object can lack its namespace, and is then looked for in all.
    pub fn writes_to(&self, id: &Identity, run: &Run) -> Vec<&LoggedWrite> {
        let Some(by_namespace) = self.writes.get(&id.name) else { return Vec::new() };
        let by_place: Vec<_> = match &id.namespace {
            Some(namespace) => by_namespace.get(namespace).into_iter().collect(),
            None => by_namespace.values().collect(),
        };

        let indexed = ObjectIndexEntry::new(id, run);
        let is_named_by_kind = |logged: &LoggedObject| logged.group == id.group() && logged.resource == id.kind;
        let has_type = |logged: &LoggedObject| indexed.is_of_type(logged) || is_named_by_kind(logged);

        let mut writes: Vec<_> = by_place.into_iter().flatten().filter(|write| has_type(&write.object)).collect();
        writes.sort_by_key(|write| write.received);
        writes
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
            if type_in_body(write).is_some() {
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
    let is_namespace = logged.group.is_empty() && logged.resource == "namespaces";
    logged.namespace.as_deref().filter(|namespace| !namespace.is_empty() && !is_namespace)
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
    let mut bodies = write.response.iter().chain(&write.request).filter(|_| write.subresource.is_none());
    let body = bodies.find(|body| body["metadata"]["name"] == *write.object.name)?;
    Some((body["apiVersion"].as_str()?.into(), body["kind"].as_str()?.into()))
}

struct ObjectIndexEntry<'a> {
    id: &'a Identity,
    /// `None` for a saved object, because files do not have it.
    plural: Option<String>,
}

/// A set of objects, by name and namespace, for picking their writes out of a log.
struct ObjectIndex<'a>(HashMap<&'a str, HashMap<&'a str, Vec<ObjectIndexEntry<'a>>>>);

impl<'a> ObjectIndex<'a> {
    fn new(objects: &'a [Object], run: &Run) -> Self {
        let mut index = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for Object { id, .. } in objects {
            let same_name = index.entry(id.name.as_str()).or_default();
            let indexed = ObjectIndexEntry::new(id, run);
            same_name.entry(id.namespace.as_deref().unwrap_or_default()).or_default().push(indexed);
        }
        Self(index)
    }

    /// An object with no namespace matches in any, because a Namespace is logged as being in itself.
    fn contains(&self, logged: &LoggedObject) -> bool {
        let same_name = self.0.get(logged.name.as_str());
        let namespaces = logged.namespace.as_deref().filter(|name| !name.is_empty()).into_iter().chain([""]);
        let mut candidates = namespaces.filter_map(move |namespace| same_name?.get(namespace)).flatten();

        candidates.any(|one| one.is_of_type(logged))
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
