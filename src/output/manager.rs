//! [`Manager`], the form in which a report holds the owner of a field.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner};

/// An owner, with the class and the description of its manager.
#[derive(Clone, PartialEq)]
pub struct Manager {
    owner: Arc<Owner>,
    pub class: Class,
    pub description: Cow<'static, str>,
}

impl Manager {
    pub fn of(owner: &Arc<Owner>) -> Self {
        Self { owner: owner.clone(), class: owner.class(), description: owner.description() }
    }

    pub fn all(owners: &[Arc<Owner>]) -> Vec<Self> {
        owners.iter().map(Self::of).collect()
    }

    /// The same manager under its bare name.
    pub fn without_subresource(&self) -> Self {
        Self { owner: Owner { subresource: None, ..(*self.owner).clone() }.into(), ..self.clone() }
    }
}

/// In JSON it is only the owner: `manager`, `operation`, `apiVersion`, `subresource` and `time`.
impl Serialize for Manager {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.owner.serialize(serializer)
    }
}

impl Deref for Manager {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}
