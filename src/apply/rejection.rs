//! Why a write is refused: in the server's own words, or as our validation predicts. Both forms are sorted into a few
//! causes, because the cause decides which advice helps.

use serde_json::Value;

use super::validation::{self, Rule, ValidationError};
use super::{defaults, typed};
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;

/// The reason why a write is refused. All but `Server` are our own predictions.
#[derive(Clone, Debug)]
pub enum Rejection {
    Server(ServerRejection),
    /// The rules that the write breaks. Never empty.
    Predicted(Vec<ValidationError>),
    /// The manifest was saved from a cluster, managedFields and all.
    HasManagedFields,
    /// Pruning leaves null where a map or list loses all its contents, and a custom resource's schema forbids that.
    LeftNull(Path),
    /// The write is a creation, and the object is there.
    AlreadyExists,
    /// kubectl's code does not take `--force` together with `--server-side`.
    ForcedServerSide,
    /// It needs this new object, which the same deploy does not write first.
    WrittenLater(Identity),
    /// The same deploy first gives its node port to another Service.
    NodePortTaken {
        port: u64,
        by: Identity,
    },
}

/// A server's refusal of a dry run.
#[derive(Clone, Debug)]
pub struct ServerRejection {
    /// The HTTP status.
    pub code: u16,
    /// It may quote values.
    pub message: String,
    /// The invalid fields, in the server's syntax: `spec.containers[0].livenessProbe.tcpSocket`.
    pub fields: Vec<String>,
}

/// The kinds of rejection that each have their own remedy.
#[derive(Clone, Copy, PartialEq)]
pub enum RejectionCause {
    /// An entry names an API version that is gone.
    RemovedVersion,
    /// The manifest has fields that only the server sets.
    ServerFields,
    Immutable,
    /// Two fields are mutually exclusive.
    Exclusive,
    Other,
}

/// Phrases in the server's messages. The first that matches decides.
const CAUSES_BY_PHRASE: [(&str, RejectionCause); 8] = [
    ("invalid group/version", RejectionCause::RemovedVersion),
    ("managedFields must be nil", RejectionCause::ServerFields),
    ("the object has been modified", RejectionCause::ServerFields),
    ("immutable", RejectionCause::Immutable),
    ("updates", RejectionCause::Immutable),
    ("can not be less than", RejectionCause::Immutable),
    ("may not change", RejectionCause::Immutable),
    ("may not", RejectionCause::Exclusive),
];

impl ServerRejection {
    /// How a server-side apply is refused for a field that the kind lacks.
    pub fn is_for_unknown_field(&self) -> bool {
        self.message.contains("field not declared in schema")
    }

    pub fn cause(&self) -> RejectionCause {
        let known = CAUSES_BY_PHRASE.iter().find(|(phrase, _)| self.message.contains(phrase));
        known.map_or(RejectionCause::Other, |(_, cause)| *cause)
    }
}

impl From<ValidationError> for Rejection {
    fn from(error: ValidationError) -> Self {
        Self::Predicted(vec![error])
    }
}

impl Rejection {
    /// Checks a manifest for a server-side apply against the schema alone.
    pub fn of_manifest(manifest: &Value, ty: Type) -> Option<Self> {
        if manifest["metadata"].get("managedFields").is_some() {
            return Some(Self::HasManagedFields);
        }
        validation::validate_manifest(manifest, ty).map(Self::from)
    }

    /// Validates a new object.
    pub fn of_creation(request: &Object, ty: Type) -> Option<Self> {
        let mut created = request.clone();
        defaults::normalise(&mut created.body, ty);

        let errors = validation::validate_object(None, &created, ty);
        (!errors.is_empty()).then_some(Self::Predicted(errors))
    }

    /// Validates an update. `after` must have its defaults.
    pub fn of_update(before: &Object, after: &Object, ty: Type) -> Option<Self> {
        let errors = validation::validate_object(Some(before), after, ty);
        (!errors.is_empty()).then_some(Self::Predicted(errors))
    }

    /// Checks whether pruning has left a null that a custom resource's schema forbids.
    pub fn of_pruning(before: &Value, pruned: &Value, ty: Type) -> Option<Self> {
        let lookup = PathIndex::default();
        let is_forbidden_null = |path: &Path| {
            let ty = ty.at(path);
            !ty.is_native() && ty.is_typed_collection() && lookup.find(pruned, path).is_some_and(Value::is_null)
        };

        let removed = typed::compare(before, pruned, ty).into_iter().filter(|delta| delta.change.after.is_none());
        let mut parents = removed.filter_map(|delta| Some(Path(delta.change.path.split_last()?.1.to_vec())));
        parents.find(is_forbidden_null).map(Self::LeftNull)
    }

    pub fn cause(&self) -> RejectionCause {
        let forbids_change = |error: &ValidationError| matches!(error.rule, Rule::Immutable | Rule::OneWay(_));
        match self {
            Self::Server(rejection) => rejection.cause(),
            Self::HasManagedFields => RejectionCause::ServerFields,
            Self::Predicted(errors) if errors.iter().any(forbids_change) => RejectionCause::Immutable,
            Self::Predicted(_)
            | Self::LeftNull(_)
            | Self::AlreadyExists
            | Self::ForcedServerSide
            | Self::WrittenLater(_)
            | Self::NodePortTaken { .. } => RejectionCause::Other,
        }
    }
}

#[test]
fn a_servers_message_is_sorted_by_its_cause() {
    let table = [
        ("request to convert CR to an invalid group/version: example.com/v1alpha1", RejectionCause::RemovedVersion),
        ("metadata.managedFields must be nil", RejectionCause::ServerFields),
        ("spec.clusterIPs[0]: Invalid value: may not change once set", RejectionCause::Immutable),
        ("tcpSocket: Forbidden: may not specify more than 1 handler type", RejectionCause::Exclusive),
        ("spec.replicas: Invalid value: -1", RejectionCause::Other),
    ];
    for (message, cause) in table {
        let rejection = ServerRejection { code: 422, message: message.into(), fields: Vec::new() };
        assert!(rejection.cause() == cause, "{message}");
    }
}
