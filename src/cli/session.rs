//! Fetches what an analysis needs beyond the object: other versions, schemas and Helm releases.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::flags::Common;
use super::output::complain;
use crate::analysis::autoscaler;
use crate::analysis::commands::Commands;
use crate::analysis::drift::{self, Baseline, Drift, HelmManifest, ReleaseName};
use crate::analysis::ownership::Ownership;
use crate::analysis::subject::Subject;
use crate::cluster::{Cluster, Query, ServerRemark, Settings};
use crate::input::files;
use crate::input::helm::{self, Release};
use crate::model::manager::{Class, Globs};
use crate::model::object::{Identity, Object};
use crate::model::problem::Problem;

type Releases = HashMap<ReleaseName, Arc<OnceLock<Result<Release, Problem>>>>;

pub struct Session {
    /// `None` when reading saved objects.
    pub cluster: Option<Cluster>,
    pub commands: Commands,
    classes: Vec<(Globs, Class)>,
    /// By namespace.
    autoscalers: Mutex<HashMap<String, Vec<Object>>>,
    releases: Mutex<Releases>,
}

/// How an object is to be compared.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub file: Option<&'a Object>,
    pub baseline: Option<drift::Source>,
    pub options: &'a drift::Options,
}

pub struct Study<'a> {
    pub subject: &'a Subject,
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: Drift,
}

impl Session {
    pub fn open(Common { connection, classes, .. }: Common, is_offline: bool) -> Result<Self, Problem> {
        let logs_requests = connection.verbosity.is_some_and(|level| level > 0);
        let remark = move |remark| match remark {
            ServerRemark::Warning(text) => complain(&format!("Warning: {text}")),
            ServerRemark::Request(line) if logs_requests => complain(&line),
            ServerRemark::Request(_) => {}
        };
        let cluster = if is_offline {
            None
        } else {
            Some(Cluster::new(Settings::load(connection.into(), files::read_value)?, remark)?)
        };
        let flags = cluster.as_ref().map(|cluster| &cluster.settings().flags);
        let kubeconfig = flags.and_then(|flags| Some(format!("--kubeconfig={}", flags.kubeconfig.as_ref()?.display())));
        let context = flags.and_then(|flags| Some(format!("--context={}", flags.context.as_ref()?)));
        let commands = Commands { connection: kubeconfig.into_iter().chain(context).collect() };
        Ok(Self { cluster, commands, classes, autoscalers: Mutex::default(), releases: Mutex::default() })
    }

    pub fn classified(&self, mut object: Object) -> Object {
        object.reclassify(&self.classes);
        object
    }

    /// The object, also read in each other version that its entries name, unless one of `known` is in it.
    pub fn subject(&self, object: Object, known: &[&Object]) -> Subject {
        let mut subject = Subject::new(object);
        for version in &mut subject.versions {
            let known = known.iter().find(|copy| copy.id.api_version == version.api_version);
            version.object = known.copied().cloned().or_else(|| self.read_as(&subject.object, &version.api_version));
        }
        subject
    }

    /// A subject with a schema for every field that it or `manifest` has, if the server has one.
    pub fn typed_subject(&self, object: Object, manifest: Option<&Object>) -> Subject {
        let mut subject = self.subject(object, &[]);
        if ![&subject.object].into_iter().chain(manifest).all(|object| subject.ty.covers(&object.body)) {
            self.load_schemas(&mut subject);
        }
        subject
    }

    pub fn read_as(&self, object: &Object, api_version: &str) -> Option<Object> {
        let (cluster, id) = (self.cluster.as_ref()?, &object.id);
        let resource = cluster.resource_of(api_version, &id.kind).ok()??;
        let other = cluster.get(&resource, id.namespace.as_deref(), &id.name).ok()?;
        (other.metadata("uid") == object.metadata("uid")).then(|| self.classified(other))
    }

    /// Replaces the built-in schemas with the server's, where it has them.
    fn load_schemas(&self, subject: &mut Subject) {
        let id = &subject.object.id;
        let others = subject.versions.iter_mut().map(|version| (&version.api_version, &mut version.ty));
        for (api_version, ty) in others.chain([(&id.api_version, &mut subject.ty)]) {
            *ty = self.cluster.as_ref().and_then(|cluster| cluster.schema(api_version, &id.kind).ok()?).unwrap_or(*ty);
        }
    }

    /// Gives `finish` the object's ownership and its drift. The server is asked for a schema only if
    /// one of the two depends on it.
    pub fn study<R>(&self, object: Object, comparison: Comparison, finish: impl FnOnce(Study) -> R) -> R {
        let (baseline, notes) =
            drift::choose(&object, comparison.file, comparison.baseline, &|name| self.helm_manifest(name, &object));
        // A baseline is compared in its own version.
        let version =
            baseline.as_ref().and_then(|baseline| baseline.api_version()).filter(|v| *v != object.id.api_version);
        let converted = version.and_then(|version| self.read_as(&object, version));
        let mut converted = converted.map(|converted| self.subject(converted, &[&object]));
        let mut subject =
            self.subject(object, &converted.iter().map(|converted| &converted.object).collect::<Vec<_>>());
        let compare = |tree: &Ownership, converted: &Option<Subject>| {
            let mut drift = match (&baseline, converted) {
                (None, _) => Drift::default(),
                (Some(baseline), None) => Drift::of(tree, baseline, comparison.options),
                (Some(baseline), Some(converted)) => Drift::of(&Ownership::of(converted), baseline, comparison.options),
            };
            drift.notes.splice(..0, notes.iter().cloned());
            drift
        };
        let tree = Ownership::of(&subject);
        let drift = compare(&tree, &converted);
        if self.cluster.is_none() || !(tree.wants_schema || drift.wants_schema) {
            return finish(Study { subject: &subject, tree: &tree, baseline: baseline.as_ref(), drift });
        }
        drop(tree);
        converted.iter_mut().chain([&mut subject]).for_each(|subject| self.load_schemas(subject));
        let tree = Ownership::of(&subject);
        finish(Study { subject: &subject, tree: &tree, baseline: baseline.as_ref(), drift: compare(&tree, &converted) })
    }

    pub fn served_versions(&self, id: &Identity) -> Option<Vec<String>> {
        self.cluster.as_ref()?.served_versions(id.group(), &id.kind).ok()?
    }

    /// The name of the HPA that targets an object, if there is one that we may see.
    pub fn autoscaler_of(&self, id: &Identity) -> Option<String> {
        let (cluster, namespace) = (self.cluster.as_ref()?, id.namespace.as_ref()?);
        let list = || {
            let resource = cluster.resource_of("autoscaling/v1", "HorizontalPodAutoscaler").ok()??;
            Some(cluster.list_all(&resource, &Query { namespace: Some(namespace.clone()), ..Query::default() }).ok()?.0)
        };
        let mut known = self.autoscalers.lock().ok()?;
        autoscaler::targeting(id, known.entry(namespace.clone()).or_insert_with(|| list().unwrap_or_default()))
    }

    fn helm_manifest(&self, name: &ReleaseName, object: &Object) -> Result<HelmManifest, Problem> {
        let cluster = self.cluster.as_ref().ok_or_else(|| Problem::new("its release Secret is only in the cluster"))?;
        let slot = self
            .releases
            .lock()
            .map(|mut releases| releases.entry(name.clone()).or_default().clone())
            .unwrap_or_default();
        let release = slot.get_or_init(|| deployed_release(cluster, name)).as_ref().map_err(Problem::clone)?;
        let declared = release.objects.iter().rfind(|declared| declared.id.declares(&object.id));
        let declared =
            declared.ok_or_else(|| Problem::new(format!("revision {} does not have this object", release.revision)))?;
        Ok(HelmManifest { revision: release.revision, body: declared.body.clone() })
    }
}

fn deployed_release(cluster: &Cluster, name: &ReleaseName) -> Result<Release, Problem> {
    let labels = format!("owner=helm,status=deployed,name={}", name.name);
    let query = Query { namespace: Some(name.namespace.clone()), labels, ..Query::default() };
    for storage in ["Secret", "ConfigMap"] {
        let Some(resource) = cluster.resource_of("v1", storage)? else { continue };
        let (records, _) = cluster.list_all(&resource, &query).map_err(|failure| match failure.code() {
            Some(403) => {
                Problem::new(format!("you may not list {} in {}, where Helm keeps it", resource.plural, name.namespace))
            }
            _ => failure.into(),
        })?;
        let revision = |record: &&Object| record.body["metadata"]["labels"]["version"].as_str()?.parse::<u64>().ok();
        if let Some(record) = records.iter().max_by_key(revision) {
            return helm::release(record);
        }
    }
    Err(Problem::new("it has no deployed revision"))
}
