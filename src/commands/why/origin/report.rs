//! Puts the steps of a trail in words and in JSON: the objects, then the Helm release, then the Flux or Argo CD
//! resources as far as the repository.

use serde::Serialize;
use serde_json::Value;

use super::ending::EndingReport;
use super::helm_values::HelmSource;
use super::server_set::ServerCause;
use super::{Link, ObjectStep, Origin, OriginEnd, Step, join_names, kind_and_name};
use crate::deployers::helm::chart;
use crate::deployers::source::{Override, SourceStep};
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::output::json::is_false;
use crate::output::manager::Manager;
use crate::report::ReportBuilder;

/// A field's trail, and why it ends.
#[derive(Serialize)]
pub struct OriginReport {
    #[serde(rename = "origin")]
    pub steps: Vec<StepReport>,
    #[serde(rename = "originEnd")]
    pub ending: EndingReport,
}

/// One step of any kind. Each kind fills only the fields that apply to it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    /// The step in words. Any lines after the first give details.
    #[serde(skip)]
    pub lines: Vec<String>,
    via: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Identity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Path>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owners: Vec<Manager>,
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<String>,
    /// The first of `values_keys`.
    #[serde(skip_serializing_if = "Option::is_none")]
    values_key: Option<String>,
    /// The likeliest one to change comes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values_keys: Vec<ValuesKeyReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    directory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<OverrideReport>,
    /// A number for a rollout or a release, and a string for Git.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook: Option<String>,
    #[serde(rename = "guess", skip_serializing_if = "is_false")]
    is_guess: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ValuesKeyReport {
    key: String,
    /// `user` or `chart`. `None` for a hidden value, which a chart's default would give away.
    #[serde(skip_serializing_if = "Option::is_none")]
    set_by: Option<&'static str>,
    /// The items of a HelmRelease's `valuesFrom` that may set it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values_from: Vec<ValuesHolderReport>,
}

#[derive(Serialize)]
struct ValuesHolderReport {
    object: Identity,
    key: String,
}

#[derive(Serialize)]
struct OverrideReport {
    field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(rename = "guess", skip_serializing_if = "is_false")]
    is_guess: bool,
}

impl OriginReport {
    /// `is_credential` is set if the value is hidden in the field that was asked about. Further along the trail, its
    /// field can have any name.
    pub fn of(origin: &Origin, builder: &ReportBuilder, is_credential: bool) -> Self {
        Self { steps: steps(origin, builder, is_credential), ending: EndingReport::of(origin, builder) }
    }
}

fn steps(origin: &Origin, builder: &ReportBuilder, is_credential: bool) -> Vec<StepReport> {
    let mut steps: Vec<_> = origin.steps.iter().map(|step| cluster_step(step, builder)).collect();
    if !matches!(origin.end, OriginEnd::Declared) {
        return steps;
    }

    let source = &origin.source;
    let is_secret = is_credential || builder.redactor.hides_values_of(&origin.last_object);
    steps.extend(source.helm.iter().map(|helm| helm_step(helm, is_secret)));
    let mut of_manifest = source.gitops.steps.iter().map(gitops_step);
    steps.extend(of_manifest.next().map(|resource| with_overrides(resource, &source.overrides)));
    steps.extend(of_manifest);

    let mut of_values = source.gitops_of_values.steps.iter().map(gitops_step);
    if let Some((mut first, resource)) = of_values.next().zip(source.gitops.steps.first()) {
        first.lines.push(format!("which applies that {}", resource.object.kind));
        steps.push(first);
    }
    steps.extend(of_values);
    steps
}

fn with_overrides(mut resource: StepReport, overrides: &[Override]) -> StepReport {
    for Override { field, key, is_guess } in overrides.iter().cloned() {
        let entry = key.as_ref().map(|key| format!("{key} in ")).unwrap_or_default();
        resource.lines.push(format!("{}set by {entry}its {field}", if is_guess { "probably " } else { "" }));
        resource.overrides.push(OverrideReport { field, key, is_guess });
    }
    resource
}

fn cluster_step(step: &Step, builder: &ReportBuilder) -> StepReport {
    match step {
        Step::Object(step) => object_step(step, builder),
        Step::ServerSet { cause, is_guess } => server_step(cause, *is_guess),
        Step::Autoscaler { id, is_guess } => StepReport {
            via: "autoscaler",
            lines: vec![format!("{}{}", if *is_guess { "probably " } else { "" }, kind_and_name(id))],
            is_guess: *is_guess,
            object: Some(id.clone()),
            ..StepReport::default()
        },
    }
}

fn object_step(step: &ObjectStep, builder: &ReportBuilder) -> StepReport {
    let mut line = step.id.reference();
    line.extend(step.rollout.map(|number| format!(", rollout {number}")));
    if step.link != Link::Controller {
        line.extend(step.path.as_ref().and_then(|path| path.name_at(1)).map(|key| format!(", key {key}")));
    }
    if !step.owners.is_empty() && step.rollout.is_none() {
        line += &format!(", owned by {}", labels(&step.owners));
    }

    let is_guess = step.link == Link::EnvFrom { may_be_overridden: true };
    if is_guess {
        line += ", unless a later item of envFrom that was not read has it";
    }

    StepReport {
        via: "object",
        lines: vec![line],
        is_guess,
        object: Some(step.id.clone()),
        path: step.path.as_ref().map(|path| builder.redactor.path(path)),
        owners: Manager::all(&step.owners),
        revision: step.rollout.map(Value::from),
        ..StepReport::default()
    }
}

fn server_step(cause: &ServerCause, is_guess: bool) -> StepReport {
    let (via, code, words) = match cause {
        ServerCause::Default => ("default", "default", "the API server's default".into()),
        ServerCause::Allocated => ("default", "allocated", "the API server, which allocated it".into()),
        ServerCause::Scheduled => ("default", "scheduled", "the scheduler's binding".into()),
        ServerCause::LimitRange(Some(id)) => ("admission", "limit-range", kind_and_name(id)),
        ServerCause::LimitRange(None) => ("admission", "limit-range", "a LimitRange".into()),
        ServerCause::TokenVolume => {
            ("admission", "token-volume", "admission: the service account's token volume".into())
        }
        ServerCause::ServiceAccount => {
            ("admission", "service-account", "admission: the default service account".into())
        }
        ServerCause::PullSecrets(account) => {
            ("admission", "service-account", format!("admission: {}", kind_and_name(&account.id)))
        }
        ServerCause::RuntimeClass(class) => {
            ("admission", "runtime-class", format!("admission: {}", kind_and_name(&class.id)))
        }
        ServerCause::ExtendedResourceTolerations => {
            ("admission", "extended-resource-tolerations", "admission: a toleration for each extended resource".into())
        }
        ServerCause::DefaultIngressClass => {
            ("admission", "ingress-class", "admission: the default IngressClass".into())
        }
        ServerCause::DefaultTolerations => {
            ("admission", "default-tolerations", "admission: the default tolerations of failing nodes".into())
        }
        ServerCause::Priority => ("admission", "priority", "admission: the Pod's PriorityClass, or none".into()),
        ServerCause::DefaultStorageClass => {
            ("admission", "storage-class", "admission: the default StorageClass".into())
        }
        ServerCause::StorageProtection => {
            ("admission", "storage-protection", "admission: protection of storage in use".into())
        }
        ServerCause::Webhook(webhook) => (
            "admission",
            "webhook",
            format!("webhook {}, which the audit log shows changing this object", webhook.name),
        ),
        ServerCause::UnknownAdmission => ("admission", "unknown", "admission, which changed what was sent".into()),
    };

    let mut step = StepReport { via, cause: Some(code), is_guess, ..StepReport::default() };
    step.lines.push(if is_guess { format!("probably {words}") } else { words });
    match cause {
        ServerCause::LimitRange(id) => step.object.clone_from(id),
        ServerCause::PullSecrets(source) | ServerCause::RuntimeClass(source) => step.object = Some(source.id.clone()),
        ServerCause::Webhook(webhook) => {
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

fn helm_step(helm: &HelmSource, is_secret: bool) -> StepReport {
    let mut line = format!("Helm release {}", helm.release);
    if helm.lacks_object {
        return StepReport {
            via: chart::TOOL_NAME,
            lines: vec![line],
            release: Some(helm.release.clone()),
            ..StepReport::default()
        };
    }
    line.extend(helm.revision.iter().map(|revision| format!(", revision {revision}")));
    line.extend(helm.chart.iter().map(|chart| format!(", chart {chart}")));
    line.extend(helm.template.iter().map(|template| format!(": {template}")));

    let values_keys: Vec<_> = helm
        .likeliest_keys_first(is_secret)
        .into_iter()
        .map(|key| ValuesKeyReport {
            key: key.name.clone(),
            set_by: (!is_secret).then_some(if key.is_given { "user" } else { "chart" }),
            values_from: (helm.places_of(key).iter().flatten())
                .map(|holder| ValuesHolderReport { object: holder.object.clone(), key: holder.key.clone() })
                .collect(),
        })
        .collect();

    StepReport {
        via: chart::TOOL_NAME,
        lines: [line].into_iter().chain(describe_keys(&values_keys)).collect(),
        release: Some(helm.release.clone()),
        revision: helm.revision.as_ref().ok().map(|revision| Value::from(*revision)),
        chart: helm.chart.clone(),
        template: helm.template.clone(),
        is_guess: !values_keys.is_empty(),
        values_key: values_keys.first().map(|first| first.key.clone()),
        values_keys,
        ..StepReport::default()
    }
}

fn describe_keys(keys: &[ValuesKeyReport]) -> Option<String> {
    let described = keys.iter().map(|ValuesKeyReport { key, set_by, .. }| match *set_by {
        Some("user") => format!("{key} (set for this release)"),
        Some(_) => format!("{key} (the chart's default)"),
        None => key.clone(),
    });
    let noun = if keys.len() == 1 { "value" } else { "values" };
    (!keys.is_empty()).then(|| format!("probably the {noun} {}", join_names(&described.collect::<Vec<_>>(), "and")))
}

fn gitops_step(step: &SourceStep) -> StepReport {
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
    let qualifier = if step.is_guess { "perhaps " } else { "" };

    StepReport {
        via: step.tool.name,
        lines: vec![format!("{}{colon}{qualifier}{}", kind_and_name(&step.object), details.join(", "))],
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
