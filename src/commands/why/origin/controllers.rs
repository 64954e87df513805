//! Knows the built-in controllers: which object one was made from, and where each of its fields is in the template
//! there.

use std::sync::Arc;

use super::reads;
use crate::model::object::{Identity, Object};
use crate::model::path::{Element, Path};
use crate::model::workload::TEMPLATE;
use crate::run::context::ObjectContext;
use crate::store::ReadError;

const REVISION_LABEL: &str = "controller-revision-hash";
const ROLLOUT_ANNOTATION: &str = "deployment.kubernetes.io/revision";

/// What controllers add to the labels and annotations of a template.
const GENERATED_KEYS: [&str; 3] =
    ["pod-template-hash", "batch.kubernetes.io/cronjob-scheduled-timestamp", "cronjob.kubernetes.io/instantiate"];

/// What made an object.
pub enum CreatedBy {
    None,
    BuiltIn(Parent),
    /// A controller whose templates we do not know.
    Other(Identity),
    /// The object with the template could not be read.
    Unread(Identity, ReadError),
    /// The owner was deleted, and another object has its name.
    Replaced(Identity),
}

/// The object with the template that another was made from.
pub struct Parent {
    pub object: Arc<Object>,
    relation: ChildParentKinds,
}

/// The kinds of the child and the parent, which decide where the template is.
#[derive(Clone, Copy)]
enum ChildParentKinds {
    PodOfTemplate,
    PodOfRevision,
    ReplicaSetOfDeployment,
    RevisionOfWorkload,
    JobOfCronJob,
    ClaimOfPod,
    /// With the template's position.
    ClaimOfStatefulSet(i64),
}

/// Where a child's field is in the parent.
pub struct TemplateField {
    pub path: Path,
    /// Whether the parent can have changed it since, while the child keeps what it was given.
    pub can_be_outdated: bool,
}

/// The number under which `kubectl rollout history` lists it.
pub fn rollout_of(object: &Object) -> Option<u64> {
    match group_and_kind(&object.id) {
        ("apps", "ReplicaSet") => object.annotation(ROLLOUT_ANNOTATION)?.parse().ok(),
        ("apps", "ControllerRevision") => object.body["revision"].as_u64(),
        _ => None,
    }
}

/// Whether it is a label or annotation that a controller adds to those of the template.
pub fn is_generated_key(path: &Path) -> bool {
    path.last().and_then(Element::name).is_some_and(|key| GENERATED_KEYS.contains(&key))
}

fn group_and_kind(id: &Identity) -> (&str, &str) {
    (id.group(), &id.kind)
}

impl CreatedBy {
    pub fn of(object: &Object, context: &ObjectContext) -> Self {
        let Some(owner) = object.controller_id() else { return Self::of_claim(object, context) };

        let relation = match (group_and_kind(&object.id), group_and_kind(&owner)) {
            (("", "Pod"), ("apps", "StatefulSet" | "DaemonSet")) => {
                return Self::of_revision(object, owner, context);
            }
            (("", "Pod"), ("apps", "ReplicaSet") | ("batch", "Job") | ("", "ReplicationController")) => {
                ChildParentKinds::PodOfTemplate
            }
            (("apps", "ReplicaSet"), ("apps", "Deployment")) => ChildParentKinds::ReplicaSetOfDeployment,
            (("apps", "ControllerRevision"), ("apps", "StatefulSet" | "DaemonSet")) => {
                ChildParentKinds::RevisionOfWorkload
            }
            (("batch", "Job"), ("batch", "CronJob")) => ChildParentKinds::JobOfCronJob,
            (("", "PersistentVolumeClaim"), ("", "Pod")) => ChildParentKinds::ClaimOfPod,
            (("", "PersistentVolumeClaim"), ("apps", "StatefulSet")) => {
                return Self::of_claim(object, context).or_other(owner);
            }
            _ => return Self::Other(owner),
        };

        match reads::get(context, &owner) {
            Ok(parent) if is_replaced(&parent, object) => Self::Replaced(owner),
            Ok(parent) => Self::BuiltIn(Parent { object: parent, relation }),
            Err(error) => Self::Unread(owner, error),
        }
    }

    fn or_other(self, owner: Identity) -> Self {
        if matches!(self, Self::None) { Self::Other(owner) } else { self }
    }

    /// A StatefulSet's Pod has its revision's whole name, and a DaemonSet's only the end of it.
    fn of_revision(pod: &Object, owner: Identity, context: &ObjectContext) -> Self {
        let Some(label) = pod.label(REVISION_LABEL) else { return Self::Other(owner) };
        let name = if owner.kind == "DaemonSet" { format!("{}-{label}", owner.name) } else { label.into() };
        let id = Identity { api_version: "apps/v1".into(), kind: "ControllerRevision".into(), name, ..owner };

        match reads::get(context, &id) {
            Ok(revision) => Self::BuiltIn(Parent { object: revision, relation: ChildParentKinds::PodOfRevision }),
            Err(error) => Self::Unread(id, error),
        }
    }

    /// A StatefulSet's claims usually have no ownerReference. They are named `TEMPLATE-SET-ORDINAL` and have its labels.
    fn of_claim(claim: &Object, context: &ObjectContext) -> Self {
        let numbered = claim.id.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let Some((stem, _)) = numbered.filter(|_| claim.id.is_core("PersistentVolumeClaim")) else { return Self::None };
        let Ok(sets) = reads::list(context, "apps/v1", "StatefulSet") else { return Self::None };

        let candidates: Vec<_> =
            sets.iter().filter_map(|set| Some((set, claim_template_position(set, stem, claim)?))).collect();
        match candidates[..] {
            [(set, position)] => Self::BuiltIn(Parent {
                object: set.clone().into(),
                relation: ChildParentKinds::ClaimOfStatefulSet(position),
            }),
            _ => Self::None,
        }
    }
}

/// Whether the child's ownerReference has another uid than `parent`.
fn is_replaced(parent: &Object, child: &Object) -> bool {
    let named = child.controller_reference().and_then(|reference| reference["uid"].as_str());
    named.zip(parent.metadata("uid")).is_some_and(|(named, found)| named != found)
}

fn claim_template_position(set: &Object, stem: &str, claim: &Object) -> Option<i64> {
    let name = stem.strip_suffix(&set.id.name)?.strip_suffix('-')?;
    let mut labels = set.body["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    if !labels.all(|(key, value)| claim.label(key) == value.as_str()) {
        return None;
    }

    let templates = set.body["spec"]["volumeClaimTemplates"].as_array()?;
    templates.iter().position(|template| template["metadata"]["name"] == name)?.try_into().ok()
}

impl Parent {
    /// `None` for a field that no template has.
    pub fn template_field(&self, child: &Identity, path: &Path) -> Option<TemplateField> {
        let names = (path.name_at(0)?, path.name_at(1).unwrap_or_default());
        let is_in_template = matches!(names, ("spec", _) | ("metadata", "labels" | "annotations" | "finalizers"));

        // The template's path in the parent, the field's path in the template, and whether it can change there.
        let (prefix, rest, can_be_outdated) = match self.relation {
            ChildParentKinds::RevisionOfWorkload if names.0 == "data" => (Path::default(), &path[1..], true),
            ChildParentKinds::RevisionOfWorkload => return None,
            _ if !is_in_template => return None,

            ChildParentKinds::PodOfTemplate => (Path::of(&TEMPLATE), &path[..], self.is_edited_directly()),
            ChildParentKinds::PodOfRevision => (Path::of(&["data", "spec", "template"]), &path[..], false),
            ChildParentKinds::JobOfCronJob => (Path::of(&["spec", "jobTemplate"]), &path[..], names.1 != "finalizers"),
            ChildParentKinds::ReplicaSetOfDeployment if names.1 == "labels" => (Path::of(&TEMPLATE), &path[..], true),
            ChildParentKinds::ReplicaSetOfDeployment => (Path::default(), &path[..], names.1 == "template"),
            ChildParentKinds::ClaimOfPod => (self.ephemeral_template(child)?, &path[..], false),
            ChildParentKinds::ClaimOfStatefulSet(position) => {
                let mut prefix = Path::of(&["spec", "volumeClaimTemplates"]);
                prefix.push(Element::Index(position));
                (prefix, &path[..], false)
            }
        };
        Some(TemplateField { path: Path([&prefix[..], rest].concat()), can_be_outdated })
    }

    /// Whether the parent's Pod template can change. A Job's cannot, and a Deployment makes a new ReplicaSet instead.
    fn is_edited_directly(&self) -> bool {
        self.object.id.kind != "Job" && self.object.controller_reference().is_none()
    }

    fn ephemeral_template(&self, claim: &Identity) -> Option<Path> {
        let volume = claim.name.strip_prefix(&self.object.id.name)?.strip_prefix('-')?;
        let mut path = Path::of(&["spec", "volumes"]);
        path.push(Element::key([("name".into(), volume.into())]));
        path.extend(["ephemeral", "volumeClaimTemplate"].map(Element::field));
        Some(path)
    }

    /// The parent, or for a ControllerRevision the StatefulSet or DaemonSet that it belongs to.
    pub fn workload(&self) -> Identity {
        let behind_revision =
            self.object.controller_id().filter(|_| matches!(self.relation, ChildParentKinds::PodOfRevision));
        behind_revision.unwrap_or_else(|| self.object.id.clone())
    }
}

#[test]
fn a_field_is_looked_up_in_the_template_of_its_kind() {
    let parent = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}});
    let parent = Arc::new(Object::new(parent, None).unwrap());
    let child = Identity { name: "web-cache".into(), ..parent.id.clone() };

    let table = [
        (ChildParentKinds::PodOfTemplate, "spec.hostname", Some(".spec.template.spec.hostname")),
        (ChildParentKinds::PodOfTemplate, "metadata.ownerReferences", None),
        (ChildParentKinds::PodOfRevision, "metadata.labels.a", Some(".data.spec.template.metadata.labels.a")),
        (ChildParentKinds::RevisionOfWorkload, "data.spec.template", Some(".spec.template")),
        (ChildParentKinds::ReplicaSetOfDeployment, "spec.replicas", Some(".spec.replicas")),
        (ChildParentKinds::ReplicaSetOfDeployment, "metadata.labels.a", Some(".spec.template.metadata.labels.a")),
        (ChildParentKinds::JobOfCronJob, "spec.suspend", Some(".spec.jobTemplate.spec.suspend")),
        (
            ChildParentKinds::ClaimOfStatefulSet(1),
            "spec.resources",
            Some(".spec.volumeClaimTemplates[1].spec.resources"),
        ),
        (
            ChildParentKinds::ClaimOfPod,
            "spec.a",
            Some(r#".spec.volumes[name="cache"].ephemeral.volumeClaimTemplate.spec.a"#),
        ),
    ];
    for (relation, path, expected) in table {
        let names: Vec<_> = path.split('.').collect();
        let found = Parent { object: parent.clone(), relation }.template_field(&child, &Path::of(&names));
        assert_eq!(found.map(|field| field.path.to_string()).as_deref(), expected, "{path}");
    }
}
