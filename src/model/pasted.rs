//! What a pasted conflict error is about.

use std::fmt;

use super::object::Identity;

#[derive(Clone, Debug)]
pub struct PastedPath {
    /// `None` where the error names none.
    pub object: Option<PastedObject>,
    /// As the server spelled it.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PastedObject {
    /// `None` where the error gives only the kind.
    pub group: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl PastedObject {
    pub fn is(&self, id: &Identity) -> bool {
        (&self.kind, &self.name) == (&id.kind, &id.name)
            && self.group.as_deref().is_none_or(|group| group == id.group())
            && (self.namespace.is_none() || id.namespace.is_none() || self.namespace == id.namespace)
    }

    /// Its type, as `kubectl get` takes it.
    pub fn term(&self) -> String {
        match self.group.as_deref() {
            None | Some("") => self.kind.to_lowercase(),
            Some(group) => format!("{}.{group}", self.kind.to_lowercase()),
        }
    }
}

impl fmt::Display for PastedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.term(), self.name)?;
        self.namespace.iter().try_for_each(|namespace| write!(formatter, " in {namespace}"))
    }
}
