//! The logged writes that a history needs, by the object that they were made to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;

use crate::audit::LogCoverage;
use crate::engine::Run;
use crate::engine::audit::ObjectIndex;
use crate::engine::logs::read_logs;
use crate::input::audit::{AuditLog, WriteFilter};
use crate::model::audit::{LogSpan, LoggedObject, LoggedWrite};
use crate::model::catalog::built_in_resource;
use crate::model::object::{Identity, Object};
use crate::model::revision::ReleaseRevision;
use crate::tools::writers::is_release_record;

/// By name, then by namespace, which is empty for an object with none.
type WritesByName = HashMap<String, HashMap<String, Vec<LoggedWrite>>>;

#[derive(Default)]
pub struct Ledger {
    writes: WritesByName,
    /// The time for which it has every wanted write. `None` without a log.
    pub coverage: Option<LogCoverage>,
    pub damaged_lines: usize,
}

impl Ledger {
    /// Writes from before `horizon` are left out.
    pub fn read(logs: &[PathBuf], run: &Run, horizon: Option<Timestamp>, is_wanted: WriteFilter) -> Self {
        if logs.is_empty() {
            return Self::default();
        }
        let log = read_logs(logs, run, &|write| Some(write.received) >= horizon && is_wanted(write));
        Self::of(log, horizon)
    }

    /// The writes to these objects, and to Helm's records.
    pub fn read_for(objects: &[Object], logs: &[PathBuf], run: &Run) -> Self {
        if logs.is_empty() || objects.is_empty() {
            return Self::default();
        }
        let index = ObjectIndex::new(objects, run);
        Self::read(logs, run, None, &|write| index.contains(write.object) || is_release_record(&write.object.name))
    }

    pub fn span(&self) -> Option<LogSpan> {
        self.coverage.as_ref().map(|coverage| coverage.span)
    }

    fn of(log: AuditLog, horizon: Option<Timestamp>) -> Self {
        let mut writes = WritesByName::new();
        for write in log.writes {
            let by_namespace = writes.entry(write.object.name.clone()).or_default();
            by_namespace.entry(namespace_of(&write.object).unwrap_or_default().into()).or_default().push(write);
        }
        let span =
            log.span.map(|span| LogSpan { first: horizon.map_or(span.first, |from| from.max(span.first)), ..span });
        let coverage = span.map(|span| LogCoverage::new(span, &log.minutes, log.damaged_lines > 0));
        Self { writes, coverage, damaged_lines: log.damaged_lines }
    }

    /// Oldest first. A saved object can lack its namespace, and is then looked for in all.
    pub fn writes_to(&self, id: &Identity, run: &Run) -> Vec<&LoggedWrite> {
        let Some(by_namespace) = self.writes.get(&id.name) else { return Vec::new() };
        let places: Vec<_> = match &id.namespace {
            Some(namespace) => by_namespace.get(namespace).into_iter().collect(),
            None => by_namespace.values().collect(),
        };

        // A live object's type is known already, so this sends no request.
        let plural = run.source.plural(id).ok();
        let has_type = |logged: &LoggedObject| {
            let has_plural =
                plural.as_ref().map_or_else(|| id.has_plural(&logged.resource), |own| *own == logged.resource);
            logged.group == id.group() && (has_plural || id.kind == logged.resource)
        };

        let mut writes: Vec<_> = places.into_iter().flatten().filter(|write| has_type(&write.object)).collect();
        writes.sort_by_key(|write| write.received);
        writes
    }

    /// A release that was installed again has had several records of one name, so the time has to fit too.
    pub fn creation_of(&self, revision: &ReleaseRevision) -> Option<&LoggedWrite> {
        let record = &revision.record;
        let writes = self.writes.get(&record.name)?.get(record.namespace.as_deref()?)?;
        let start = revision.started.as_second();

        let is_then = |write: &LoggedWrite| write.seconds().any(|second| (start - 1..=start + 1).contains(&second));
        writes
            .iter()
            .rfind(|write| write.verb == "create" && record.has_plural(&write.object.resource) && is_then(write))
    }

    /// Every object that was written to, in order.
    pub fn objects(&self, run: &Run) -> Vec<Identity> {
        let mut last_writes = BTreeMap::new();
        for write in self.writes.values().flat_map(HashMap::values).flatten() {
            let LoggedObject { group, resource, namespace, name } = &write.object;
            let last = last_writes.entry((namespace, group, resource, name)).or_insert(write);
            if typed_body(write).is_some() {
                *last = write;
            }
        }
        last_writes.into_values().map(|write| identity_of(write, run)).collect()
    }
}

/// Status is no change that anyone declares, and most other subresources, such as `exec`, store nothing.
pub fn changes_object(subresource: Option<&str>) -> bool {
    matches!(subresource, None | Some("scale" | "ephemeralcontainers" | "resize" | "eviction"))
}

fn namespace_of(logged: &LoggedObject) -> Option<&str> {
    let lies_in_itself = logged.group.is_empty() && logged.resource == "namespaces";
    logged.namespace.as_deref().filter(|namespace| !namespace.is_empty() && !lies_in_itself)
}

/// A type that neither we, the server nor a body can name goes by its plural.
fn identity_of(write: &LoggedWrite, run: &Run) -> Identity {
    let LoggedObject { group, resource: plural, name, .. } = &write.object;
    let served = || {
        let catalog = run.source.live()?.cluster.catalog().ok()?;
        catalog.resources.iter().find(|one| one.group() == group && one.plural == *plural).cloned()
    };

    let known = served().or_else(|| built_in_resource(group, plural).cloned());
    let unknown = || (if group.is_empty() { "v1".into() } else { format!("{group}/") }, plural.clone());
    let (api_version, kind) =
        known.map(|known| (known.api_version, known.kind)).or_else(|| typed_body(write)).unwrap_or_else(unknown);
    Identity { api_version, kind, namespace: namespace_of(&write.object).map(String::from), name: name.clone() }
}

fn typed_body(write: &LoggedWrite) -> Option<(String, String)> {
    let mut bodies = write.response.iter().chain(&write.request).filter(|_| write.subresource.is_none());
    let body = bodies.find(|body| body["metadata"]["name"] == *write.object.name)?;
    Some((body["apiVersion"].as_str()?.into(), body["kind"].as_str()?.into()))
}
