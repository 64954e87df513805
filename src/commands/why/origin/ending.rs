//! Says why a trail goes no further: as a code for programs, and as a sentence for people.

use serde::Serialize;

use super::source::Source;
use super::{Declaration, Origin, OriginEnd, UndeclaredValue, kind_and_name};
use crate::commands::drift::Cause;
use crate::model::entry::labels;
use crate::model::object::Identity;
use crate::redact::credentials::HIDDEN;
use crate::report::ReportBuilder;
use crate::store::ReadError;

/// Why a trail ends.
#[derive(Serialize)]
pub struct EndingReport {
    code: &'static str,
    /// `None` if the steps say it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The message only repeats the object's owners and baseline, which the text view prints anyway.
    #[serde(skip)]
    pub is_redundant: bool,
}

impl EndingReport {
    pub fn of(origin: &Origin, builder: &ReportBuilder) -> Self {
        Self { code: code(origin), message: message(origin, builder), is_redundant: is_redundant(origin, builder.id) }
    }
}

fn code(origin: &Origin) -> &'static str {
    match &origin.end {
        OriginEnd::Declared if has_left_release(origin) => "missing",
        OriginEnd::Declared => unread_source(&origin.source).map_or("declared", |(_, error)| error_code(error)),
        OriginEnd::HandEdit(_) => "hand-edit",
        OriginEnd::OtherWriter(_) => "other-writer",
        OriginEnd::Unexplained(_) | OriginEnd::Untracked => "unknown",
        OriginEnd::CreatedByHand(_) => "created-by-hand",
        OriginEnd::ServerSet(_) => "unwritten",
        OriginEnd::Autoscaled(_) => "autoscaled",
        OriginEnd::DeployerMetadata | OriginEnd::Generated(_) => "generated",
        OriginEnd::Status => "status",
        OriginEnd::Outdated(_) => "outdated",
        OriginEnd::OtherController(_) => "other-controller",
        OriginEnd::Cycle(_) => "cycle",
        OriginEnd::Unread(_, error) => error_code(error),
        OriginEnd::OwnerReplaced(_) | OriginEnd::MissingKey(_) => "missing",
    }
}

fn is_redundant(origin: &Origin, asked: &Identity) -> bool {
    let undeclared = match &origin.end {
        OriginEnd::HandEdit(undeclared) | OriginEnd::OtherWriter(undeclared) | OriginEnd::Unexplained(undeclared) => {
            undeclared
        }
        _ => return false,
    };
    let cause = undeclared.change.as_ref().and_then(|change| change.cause);
    let names_a_cause = matches!(cause, Some(Cause::FailedRevision | Cause::LeftBehind));
    origin.last_object == *asked && !names_a_cause && !matches!(undeclared.declaration, Declaration::Template { .. })
}

fn has_left_release(origin: &Origin) -> bool {
    origin.source.helm.as_ref().is_some_and(|helm| helm.lacks_object)
}

fn error_code(error: &ReadError) -> &'static str {
    match error {
        ReadError::Absent => "missing",
        ReadError::Unavailable => "out-of-reach",
        ReadError::Forbidden(_) => "forbidden",
        ReadError::Failed(_) => "failed",
    }
}

/// The outermost part of a source that could not be read: its name, and the error.
fn unread_source(source: &Source) -> Option<(String, &ReadError)> {
    let mut chains = [&source.gitops_of_values, &source.gitops].into_iter();
    let in_chain = chains.find_map(|chain| Some((kind_and_name(&chain.steps.last()?.object), chain.error.as_ref()?)));

    in_chain.or_else(|| {
        let helm = source.helm.as_ref()?;
        Some((format!("Helm release {}", helm.release), helm.revision.as_ref().err()?))
    })
}

fn message(origin: &Origin, builder: &ReportBuilder) -> Option<String> {
    let object = origin.last_object.reference();
    Some(match &origin.end {
        OriginEnd::ServerSet(_) | OriginEnd::Autoscaled(_) | OriginEnd::Status | OriginEnd::DeployerMetadata => {
            return None;
        }
        OriginEnd::Declared if has_left_release(origin) => format!("The deployed revision does not have {object}."),
        OriginEnd::Declared => match unread_source(&origin.source)? {
            (name, ReadError::Absent | ReadError::Unavailable) if !builder.is_saved => {
                format!("{name} is not in this cluster. It may be in another, or have been deleted.")
            }
            (name, error) => describe_read_error(builder, &name, error),
        },

        OriginEnd::HandEdit(undeclared) => {
            let owners = labels(&undeclared.owners);
            format!("It was set by hand on {object}, as {owners}.{}", describe_declaration(builder, undeclared))
        }
        OriginEnd::OtherWriter(undeclared) => {
            format!(
                "It was set on {object} by {}.{}",
                labels(&undeclared.owners),
                describe_declaration(builder, undeclared)
            )
        }
        OriginEnd::Unexplained(undeclared) => {
            let reason = match undeclared.change.as_ref().and_then(|change| change.cause) {
                Some(Cause::FailedRevision) => "A deploy that did not finish wrote it",
                Some(Cause::LeftBehind) => "An earlier manifest left it behind",
                _ => "Ownership does not tell how it came to be so",
            };
            format!("{reason} on {object}.{}", describe_declaration(builder, undeclared))
        }
        OriginEnd::CreatedByHand(owners) => format!("{object} was created by hand, as {}.", labels(owners)),
        OriginEnd::Untracked => format!("Nothing records who wrote it on {object}."),

        OriginEnd::Generated(id) => format!("The controller of {} set it, and no template has it.", id.reference()),
        OriginEnd::Outdated(id) => {
            format!("{} has changed since {object} was made from it, and no longer has this value.", id.reference())
        }
        OriginEnd::OtherController(id) => {
            format!("{} controls {object}, and only its controller knows where the value is from.", id.reference())
        }
        OriginEnd::Cycle(id) => format!("The owners form a cycle: {object} leads back to {}.", id.reference()),
        OriginEnd::Unread(id, error) => describe_read_error(builder, &id.reference(), error),
        OriginEnd::OwnerReplaced(id) => format!("Its owner is gone: {} is a new one of that name.", id.reference()),
        OriginEnd::MissingKey(id) => format!("{} has no such key.", id.reference()),
    })
}

fn describe_read_error(builder: &ReportBuilder, name: &str, error: &ReadError) -> String {
    match error {
        ReadError::Absent => format!("{name} does not exist."),
        ReadError::Unavailable if builder.is_saved => format!("{name} is not in the input."),
        ReadError::Unavailable => format!("The cluster does not serve the kind of {name}."),
        ReadError::Forbidden(_) if builder.is_saved => format!("{name} could not be looked for."),
        ReadError::Forbidden(_) => format!("You may not read {name}."),
        ReadError::Failed(_) => format!("{name} could not be read."),
    }
}

/// Says what the manifest or template declares, and what the next apply does. It starts with a space, or is empty.
fn describe_declaration(builder: &ReportBuilder, undeclared: &UndeclaredValue) -> String {
    let declared =
        undeclared.declared.as_ref().map(|(path, value)| match builder.redactor.value(path, value).value() {
            Some(shown) if shown == HIDDEN && shown != value => HIDDEN.into(),
            Some(shown) => shown.to_string(),
            None => HIDDEN.into(),
        });

    let statement = match (&undeclared.declaration, declared) {
        (Declaration::None, _) => return String::new(),
        (Declaration::Template { parent, has_field }, declared) => {
            return describe_template(parent, *has_field, declared);
        }
        (Declaration::Manifest { has_field: None, .. }, _) => "The cluster does not keep its manifest".into(),
        (Declaration::Manifest { source, has_field: Some(false) }, _) => {
            format!("It is not declared in {}", source.title())
        }
        (Declaration::Manifest { source, .. }, Some(value)) => {
            format!("It is declared as {value} in {}", source.title())
        }
        (Declaration::Manifest { source, .. }, None) => format!("It is declared in {}", source.title()),
    };
    let next_apply =
        undeclared.change.as_ref().map(|change| format!("; {}", change.describe_next_apply())).unwrap_or_default();
    format!(" {statement}{next_apply}.")
}

fn describe_template(id: &Identity, has_field: bool, declared: Option<String>) -> String {
    let has = if has_field { format!("has {}", declared.as_deref().unwrap_or("it")) } else { "lacks it".into() };
    format!(" The template in {} {has}, and a replacement is made from that.", id.reference())
}
