//! A reason for the server to refuse a write. It holds paths and names, and never a value that could be secret.

use crate::model::path::{Element, Path};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The map, item or list that holds the clashing fields, or the one field that is at fault.
    pub path: Path,
    pub rule: Rule,
}

/// A field's name is that of a field of [`Fault::path`]. A [`Path`] starts at the object's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// The kind has no such field.
    NotAField,
    /// A manifest has this item twice, which server-side apply refuses.
    DuplicateKey,
    /// An item of this list lacks the field by which a strategic patch merges it.
    MissingMergeKey { key: String },
    /// Items of this list that share a merge key stand apart, so the patch contradicts its own order.
    AmbiguousOrder,
    /// The patch removes something from this part, which the live object no longer has.
    StrayDirective,
    /// These fields are set, and only one of them may be.
    OneOf { fields: Vec<&'static str> },
    /// None of these fields is set, and one must be.
    Required { fields: Vec<&'static str> },
    /// The value at `by` does not allow the one at `field`, as `Recreate` does not allow `rollingUpdate`.
    RuledOut { field: Path, by: Path },
    /// Several items have this name, at `fields`.
    DuplicateName { name: String, fields: Vec<Path> },
    /// Several items have the same value at `fields`, such as a mount path or a node port.
    DuplicateValue { fields: Vec<Path> },
    /// The Service has several ports, and these have no name.
    UnnamedPorts { ports: Vec<Path> },
    /// This mount names a volume that is not at `volume`.
    MissingVolume { name: String, volume: Path },
    /// The selector does not select the template, because of these labels.
    SelectorMismatch { labels: Vec<Path> },
    /// The value at `field` is above that at `limit`.
    AboveLimit { field: Path, limit: Path },
    /// The field cannot be changed once the object exists.
    Immutable,
    /// The field can change, but not in this direction.
    OneWay(Refused),
}

/// The direction in which a field may not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refused {
    Decrease,
    Increase,
    Addition,
    Removal,
}

impl Fault {
    /// A fault at the value in hand. The callers above it complete the path with [`Self::under`].
    pub fn here(rule: Rule) -> Self {
        Self { path: Path::default(), rule }
    }

    pub fn under(mut self, parent: Element) -> Self {
        self.path.insert(0, parent);
        self
    }

    /// The fields that take part in the clash. Some are at fault by being absent.
    pub fn involved(&self) -> Vec<Path> {
        match &self.rule {
            Rule::OneOf { fields } | Rule::Required { fields } => {
                fields.iter().map(|name| below(&self.path, &[name])).collect()
            }
            Rule::RuledOut { field, by: other } | Rule::AboveLimit { field, limit: other } => {
                vec![field.clone(), other.clone()]
            }
            Rule::DuplicateName { fields, .. } | Rule::DuplicateValue { fields } => fields.clone(),
            Rule::UnnamedPorts { ports } => ports.clone(),
            Rule::MissingVolume { volume, .. } => vec![self.path.clone(), volume.clone()],
            Rule::SelectorMismatch { labels } => [&[below(&self.path, &["selector"])], &labels[..]].concat(),
            Rule::NotAField
            | Rule::DuplicateKey
            | Rule::MissingMergeKey { .. }
            | Rule::AmbiguousOrder
            | Rule::StrayDirective
            | Rule::Immutable
            | Rule::OneWay(_) => vec![self.path.clone()],
        }
    }
}

pub fn below(path: &Path, names: &[&str]) -> Path {
    Path(path.iter().cloned().chain(names.iter().copied().map(Element::field)).collect())
}
