//! Why a write is refused.

use serde_json::Value;

use super::validation::{self, Rule, ValidationError};
use super::{defaults, typed};
use crate::model::lookup::Lookup;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::model::schema::Type;

#[derive(Clone, Debug)]
pub enum Rejection {
    Server(ServerRejection),
    /// Never empty.
    Predicted(Vec<ValidationError>),
    /// The manifest was saved from a cluster, managedFields and all.
    HasManagedFields,
    /// Pruning leaves null where a map or list loses all its contents, and a custom resource's schema forbids that.
    LeftNull(Path),
    /// The write is a creation, and the object is there.
    AlreadyExists,
}

#[derive(Clone, Debug)]
pub struct ServerRejection {
    /// It may quote values.
    pub message: String,
    /// As validation writes them: `spec.containers[0].livenessProbe.tcpSocket`.
    pub fields: Vec<String>,
}

/// What a rejection is about, as far as that decides the way out.
#[derive(Clone, Copy, PartialEq)]
pub enum RejectionCause {
    /// An entry names an API version that is gone.
    RemovedVersion,
    /// The manifest has fields that only the server sets.
    ServerFields,
    Immutable,
    /// A field may not stand beside another.
    Exclusive,
    Other,
}

const SERVERS_WORDS: [(&str, RejectionCause); 8] = [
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
    pub fn cause(&self) -> RejectionCause {
        let known = SERVERS_WORDS.iter().find(|(words, _)| self.message.contains(words));
        known.map_or(RejectionCause::Other, |(_, cause)| *cause)
    }
}

impl From<ValidationError> for Rejection {
    fn from(fault: ValidationError) -> Self {
        Self::Predicted(vec![fault])
    }
}

impl Rejection {
    /// What the schema alone can tell is wrong with a manifest for a server-side apply.
    pub fn of_manifest(manifest: &Value, ty: Type) -> Option<Self> {
        if manifest["metadata"].get("managedFields").is_some() {
            return Some(Self::HasManagedFields);
        }
        validation::in_manifest(manifest, ty).map(Self::from)
    }

    /// What is wrong with a new object, which has to be valid by itself.
    pub fn of_creation(request: &Object, ty: Type) -> Option<Self> {
        let mut created = request.clone();
        defaults::normalise(&mut created.body, ty);

        let faults = validation::in_result(None, &created, ty);
        (!faults.is_empty()).then_some(Self::Predicted(faults))
    }

    pub fn of_result(before: &Object, after: &Object, ty: Type) -> Option<Self> {
        let faults = validation::in_result(Some(before), after, ty);
        (!faults.is_empty()).then_some(Self::Predicted(faults))
    }

    pub fn of_pruning(before: &Value, pruned: &Value, ty: Type) -> Option<Self> {
        let lookup = Lookup::default();
        let is_forbidden_null = |path: &Path| {
            let ty = ty.at(path);
            !ty.is_native() && ty.is_typed_collection() && lookup.find(pruned, path).is_some_and(Value::is_null)
        };

        let removed = typed::compare(before, pruned, ty).into_iter().filter(|delta| delta.after.is_none());
        let mut parents = removed.filter_map(|delta| Some(Path(delta.path.split_last()?.1.to_vec())));
        parents.find(is_forbidden_null).map(Self::LeftNull)
    }

    pub fn cause(&self) -> RejectionCause {
        let forbids_change = |fault: &ValidationError| matches!(fault.rule, Rule::Immutable | Rule::OneWay(_));
        match self {
            Self::Server(rejection) => rejection.cause(),
            Self::HasManagedFields => RejectionCause::ServerFields,
            Self::Predicted(faults) if faults.iter().any(forbids_change) => RejectionCause::Immutable,
            Self::Predicted(_) | Self::LeftNull(_) | Self::AlreadyExists => RejectionCause::Other,
        }
    }
}
