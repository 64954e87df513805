//! A field's trail: its steps, why it ends, and where a change lasts.
//!
//! The steps of a trail.
//!
//! How the things on a trail are named in a sentence.

use serde_json::Value;

use super::{Link, ObjectStep, Origin, OriginStep, ReleaseStep, TrailEnd, Unwritten, advice};
use crate::deployers::helm::chart::{self, ValuesKey};
use crate::deployers::source::SourceStep;
use crate::model::Named;
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::output::manager::Manager;
use crate::report::ReportBuilder;

pub struct OriginReport {
    pub steps: Vec<StepReport>,
    /// Why the trail ends, for programs.
    pub end: &'static str,
    /// The same for people, where the steps do not say it.
    pub ending: Option<String>,
    /// The rest of the answer has said what the ending says.
    pub is_ending_known: bool,
    pub remedy: String,
}

impl ReportBuilder<'_> {
    /// `is_credential` is about the field that was asked for. Further along the trail it can have any name.
    pub fn origin(&self, origin: &Origin, is_credential: bool) -> OriginReport {
        OriginReport {
            steps: self.steps(origin, is_credential),
            end: advice::code(origin),
            ending: self.ending(origin),
            is_ending_known: advice::is_at_start(origin, self.id),
            remedy: advice::sentence(origin, self.id, is_credential),
        }
    }
}

#[derive(Default)]
pub struct StepReport {
    pub via: &'static str,
    /// The step for people. Any further lines give details.
    pub lines: Vec<String>,
    pub object: Option<Identity>,
    pub path: Option<Path>,
    pub owners: Vec<Manager>,
    pub release: Option<String>,
    pub chart: Option<String>,
    pub template: Option<String>,
    /// The likeliest one to change first.
    pub values_keys: Vec<ValuesKeyReport>,
    pub repository: Option<String>,
    pub directory: Option<String>,
    pub file: Option<String>,
    /// A number for a rollout or a release, and a string for Git.
    pub revision: Option<Value>,
    pub cause: Option<&'static str>,
    pub webhook: Option<String>,
    pub is_guess: bool,
}

pub struct ValuesKeyReport {
    pub key: String,
    /// `user` or `chart`. `None` for a hidden value, which a chart's default would give away.
    pub set_by: Option<&'static str>,
}

impl ReportBuilder<'_> {
    pub(super) fn steps(&self, origin: &Origin, is_credential: bool) -> Vec<StepReport> {
        let mut steps: Vec<_> = origin.steps.iter().map(|step| self.step(step)).collect();
        if !matches!(origin.end, TrailEnd::Declared) {
            return steps;
        }

        let supply = &origin.supply;
        let is_secret = is_credential || self.redactor.keeps_values_of(&origin.holder);
        steps.extend(supply.release.iter().map(|release| of_release(release, is_secret)));
        steps.extend(supply.carrier.steps.iter().map(of_source));

        let mut of_values = supply.carrier_of_values.steps.iter().map(of_source);
        if let Some((mut first, holder)) = of_values.next().zip(supply.carrier.steps.first()) {
            first.lines.push(format!("which applies that {}", holder.object.kind));
            steps.push(first);
        }
        steps.extend(of_values);
        steps
    }

    fn step(&self, step: &OriginStep) -> StepReport {
        match step {
            OriginStep::Object(step) => self.of_object(step),
            OriginStep::Unwritten { cause, is_guess } => of_unwritten(cause, *is_guess),
            OriginStep::Autoscaler(id) => StepReport {
                via: "autoscaler",
                lines: vec![titled(id)],
                object: Some(id.clone()),
                ..StepReport::default()
            },
        }
    }

    fn of_object(&self, step: &ObjectStep) -> StepReport {
        let mut line = step.id.reference();
        line.extend(step.rollout.map(|number| format!(", rollout {number}")));
        if step.link == Link::Reference {
            line.extend(step.path.as_ref().and_then(|path| path.name_at(1)).map(|key| format!(", key {key}")));
        }
        if !step.owners.is_empty() && step.rollout.is_none() {
            line += &format!(", owned by {}", labels(&step.owners));
        }

        StepReport {
            via: "object",
            lines: vec![line],
            object: Some(step.id.clone()),
            path: step.path.as_ref().map(|path| self.redactor.path(path)),
            owners: Manager::all(&step.owners),
            revision: step.rollout.map(Value::from),
            ..StepReport::default()
        }
    }
}

fn of_unwritten(cause: &Unwritten, is_guess: bool) -> StepReport {
    let (via, code, words) = match cause {
        Unwritten::Default => ("default", "default", "the API server's default".into()),
        Unwritten::Allocated => ("default", "allocated", "the API server, which allocated it".into()),
        Unwritten::Scheduled => ("default", "scheduled", "the scheduler's binding".into()),
        Unwritten::LimitRange(Some(id)) => ("admission", "limit-range", titled(id)),
        Unwritten::LimitRange(None) => ("admission", "limit-range", "a LimitRange".into()),
        Unwritten::TokenVolume => ("admission", "token-volume", "admission: the service account's token volume".into()),
        Unwritten::ServiceAccount => ("admission", "service-account", "admission: the default service account".into()),
        Unwritten::PullSecrets(account) => {
            ("admission", "service-account", format!("admission: {}", titled(&account.id)))
        }
        Unwritten::RuntimeClass(class) => ("admission", "runtime-class", format!("admission: {}", titled(&class.id))),
        Unwritten::ExtendedResourceTolerations => {
            ("admission", "extended-resource-tolerations", "admission: a toleration for each extended resource".into())
        }
        Unwritten::DefaultIngressClass => ("admission", "ingress-class", "admission: the default IngressClass".into()),
        Unwritten::DefaultTolerations => {
            ("admission", "default-tolerations", "admission: the default tolerations of failing nodes".into())
        }
        Unwritten::Priority => ("admission", "priority", "admission: the Pod's PriorityClass, or none".into()),
        Unwritten::DefaultStorageClass => ("admission", "storage-class", "admission: the default StorageClass".into()),
        Unwritten::StorageProtection => {
            ("admission", "storage-protection", "admission: protection of storage in use".into())
        }
        Unwritten::Webhook(webhook) => (
            "admission",
            "webhook",
            format!("webhook {}, which the audit log shows changing this object", webhook.name),
        ),
        Unwritten::Admission => ("admission", "unknown", "admission, which changed what was sent".into()),
    };

    let mut step = StepReport { via, cause: Some(code), is_guess, ..StepReport::default() };
    step.lines.push(if is_guess { format!("probably {words}") } else { words });
    match cause {
        Unwritten::LimitRange(id) => step.object.clone_from(id),
        Unwritten::PullSecrets(source) | Unwritten::RuntimeClass(source) => step.object = Some(source.id.clone()),
        Unwritten::Webhook(webhook) => {
            step.webhook = Some(webhook.name.clone());
            step.object = Some(Identity {
                api_version: "admissionregistration.k8s.io/v1".into(),
                kind: "MutatingWebhookConfiguration".into(),
                namespace: None,
                name: webhook.configuration.clone(),
            });
        }
        _ => {}
    }
    step
}

fn of_release(release: &ReleaseStep, is_secret: bool) -> StepReport {
    let mut line = format!("Helm release {}", release.name);
    if release.lacks_object {
        return StepReport {
            via: chart::TOOL_NAME,
            lines: vec![line],
            release: Some(release.name.clone()),
            ..StepReport::default()
        };
    }
    line.extend(release.revision.iter().map(|revision| format!(", revision {revision}")));
    line.extend(release.chart.iter().map(|chart| format!(", chart {chart}")));
    line.extend(release.template.iter().map(|template| format!(": {template}")));

    let values_keys: Vec<_> = likeliest_first(&release.keys, is_secret)
        .into_iter()
        .map(|key| ValuesKeyReport {
            key: key.name.clone(),
            set_by: (!is_secret).then_some(if key.is_given { "user" } else { "chart" }),
        })
        .collect();

    StepReport {
        via: chart::TOOL_NAME,
        lines: [line].into_iter().chain(on_keys(&values_keys)).collect(),
        release: Some(release.name.clone()),
        revision: release.revision.as_ref().ok().map(|revision| Value::from(*revision)),
        chart: release.chart.clone(),
        template: release.template.clone(),
        is_guess: !values_keys.is_empty(),
        values_keys,
        ..StepReport::default()
    }
}

fn on_keys(keys: &[ValuesKeyReport]) -> Option<String> {
    let described = keys.iter().map(|ValuesKeyReport { key, set_by }| match *set_by {
        Some("user") => format!("{key} (set for this release)"),
        Some(_) => format!("{key} (the chart's default)"),
        None => key.clone(),
    });
    let noun = if keys.len() == 1 { "value" } else { "values" };
    (!keys.is_empty()).then(|| format!("probably the {noun} {}", listed(&described.collect::<Vec<_>>(), "and")))
}

fn of_source(step: &SourceStep) -> StepReport {
    let repository = step.repository.as_ref().map(ToString::to_string);
    let file = step.file.as_ref().map(|file| match &file.repository {
        Some(other) => format!("{other}//{}", file.path),
        None => file.path.clone(),
    });

    let parts = [
        ("", &repository),
        ("path ", &step.directory),
        ("file ", &file),
        ("chart ", &step.chart),
        ("revision ", &step.revision),
    ];
    let details: Vec<_> = parts.iter().filter_map(|(word, text)| Some(format!("{word}{}", text.as_ref()?))).collect();
    let colon = if details.is_empty() { "" } else { ": " };
    let doubt = if step.is_guess { "perhaps " } else { "" };

    StepReport {
        via: step.tool.name(),
        lines: vec![format!("{}{colon}{doubt}{}", titled(&step.object), details.join(", "))],
        object: Some(step.object.clone()),
        repository,
        directory: step.directory.clone(),
        file,
        chart: step.chart.clone(),
        revision: step.revision.clone().map(Value::from),
        is_guess: step.is_guess,
        ..StepReport::default()
    }
}

/// `Kustomization flux-system/apps`, as the tools themselves name their resources.
pub fn titled(id: &Identity) -> String {
    match &id.namespace {
        Some(namespace) => format!("{} {namespace}/{}", id.kind, id.name),
        None => format!("{} {}", id.kind, id.name),
    }
}

/// The first few names, and a count of the rest.
pub fn listed(names: &[String], conjunction: &str) -> String {
    const MOST: usize = 4;
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > MOST => format!("{} {conjunction} {} more", names[..MOST].join(", "), names.len() - MOST),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// The keys that the user set come first, unless that would tell which part of a secret is the chart's default.
pub fn likeliest_first(keys: &[ValuesKey], is_secret: bool) -> Vec<&ValuesKey> {
    let mut keys: Vec<_> = keys.iter().collect();
    keys.sort_by_key(|key| is_secret || !key.is_given);
    keys
}
